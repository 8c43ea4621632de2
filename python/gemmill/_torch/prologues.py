"""Casts that first compute a norm or SwiGLU, whose result is called y. See docs/prologues.md."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from .. import _contexts
from .cast_op import cast_results, describe_cast
from .casts import assemble, check_orientation
from .formats import FORMATS, find_format
from .launch import Operand, Request, aligned_input, row_operand, run
from .quantized import Quantized, as_matrix, require_shape, require_unquantized
from .registry import refuse_gradient, register
from .shortcut import shortcut


def _describe(
    x: Tensor,
    scale: Tensor | None,
    up: Tensor | None,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    prologue: str,
    eps: float | None,
    keep: bool,
    *options: Any,
) -> Request:
    keys, operands, ranged, *_ = describe_cast(x, scale, *options)
    keys |= {"prologue": prologue, "eps": eps, "keep": keep or None}
    if up is not None:
        operands[0] = Operand("x", "gate", x)
        operands.append(Operand("up", "up", up))
    if residual is not None:
        keys["residual"] = True
        operands.append(Operand("residual", "residual", residual))
    for name, vector in ("weight", weight), ("bias", bias):
        if vector is not None:
            keys[name] = True
            operands.append(row_operand(name, name, vector, x.shape[1]))
    # The plans of two bands may sum a row in different orders.
    needs_one_plan = _contexts.is_batch_invariant and prologue != "swiglu"
    if needs_one_plan and not ranged:
        raise ValueError(
            "a norm with transpose or both has a kernel for each number of rows, which "
            "batch_invariant forbids; pass keep=True, and cast that result's transpose"
        )
    return Request(keys, operands, ranged, banded=not needs_one_plan)


def _fake(
    x: Tensor, scale: Tensor | None, up: Tensor | None, residual: Tensor | None, *rest: Any
) -> list[Tensor]:
    """The sum, y and the parts of the cast, as far as the plan has them."""
    keep, format, layout, orientation = rest[4:8]
    results = [x.new_empty(x.shape) for _ in range((residual is not None) + keep)]
    if FORMATS[format].scale:
        for each in cast_results(format, layout, orientation, scale is not None):
            results.append(each.new_empty(x, *x.shape))
    return results


def _run(
    x: Tensor, scale: Tensor | None, up: Tensor | None, residual: Tensor | None, *rest: Any
) -> list[Tensor]:
    weight, bias, prologue, eps, keep, format, layout, orientation = rest[:8]
    tensors = aligned_input(x), scale, aligned_input(up), aligned_input(residual), weight, bias
    written = run(_describe, tensors, prologue, eps, keep, *rest[5:])
    count = (residual is not None) + keep
    if FORMATS[format].scale:
        count += len(cast_results(format, layout, orientation, scale is not None))
    return written[:count]


_op = register(
    "fused_cast(Tensor x, Tensor? scale, Tensor? up, Tensor? residual, Tensor? weight, "
    "Tensor? bias, str prologue, float? eps, bool keep, str format, str scale_layout, "
    "str orientation, str? rounding, bool pow2, float? scale_ub) -> Tensor[]",
    _run,
    _fake,
)


def _call_op(
    x: Tensor,
    scale: Tensor | None,
    up: Tensor | None,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    prologue: str,
    eps: float | None,
    keep: bool,
    format: str,
    layout: str,
    orientation: str,
    *options: str | bool | float | None,
) -> list[Tensor]:
    first = "gate" if prologue == "swiglu" else "x"
    require_unquantized(first, x)
    check_orientation(x, orientation)
    keep = bool(keep) or not find_format("format", format).scale
    for name, each in ("up", up), ("residual", residual), ("weight", weight), ("bias", bias):
        if each is not None:
            require_unquantized(name, each)

    def like_x(name: str, tensor: Tensor | None) -> Tensor | None:
        if tensor is None:
            return None
        require_shape(name, tensor, tuple(x.shape))
        return as_matrix(name, tensor)

    results = _op(
        *(as_matrix(first, x), scale, like_x("up", up), like_x("residual", residual), weight, bias),
        *(prologue, eps, keep, format, layout, orientation, *options),
    )
    wide = (residual is not None) + keep
    return [
        *(refuse_gradient(y.view(x.shape), x, up, residual, weight, bias) for y in results[:wide]),
        *results[wide:],
    ]


def _depending_on(q: Quantized, *inputs: Tensor | None) -> Quantized:
    """A backward pass through q to one of these fails, as it does to x."""
    assert q.scale is not None
    scale = refuse_gradient(q.scale, *inputs)
    return q if scale is q.scale else replace(q, scale=scale)


def _fused_cast(
    prologue: str,
    format: str,
    x: Tensor,
    up: Tensor | None,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float | None,
    *,
    keep: bool = False,
    scale: Tensor | None = None,
    scale_layout: str = "plain",
    rounding: str | None = None,
    pow2: bool = False,
    scale_ub: float | None = None,
    transpose: bool = False,
    both: bool = False,
) -> Any:
    if transpose and both:
        raise ValueError("transpose and both are given, but both includes the transpose")
    orientation = "both" if both else "transpose" if transpose else "rowwise"
    results = shortcut(
        _call_op,
        *(x, scale, up, residual, weight, bias, prologue, eps, keep),
        *(format, scale_layout, orientation, rounding, pow2, scale_ub),
    )
    if FORMATS[format].scale:
        wide = (residual is not None) + bool(keep)
        shapes = [] if transpose else [tuple(x.shape)]
        if transpose or both:
            shapes.append((x.shape[1], x.shape[0]))
        casts = [
            assemble(x, scale, format, scale_layout, results[wide:], index, shape)
            for index, shape in enumerate(shapes)
        ]
        ordered = *[_depending_on(q, up, residual, weight, bias) for q in casts], *results[:wide]
    else:
        ordered = results[-1], *results[:-1]
    return ordered if len(ordered) > 1 else ordered[0]


def cast_rmsnorm(
    x: Tensor,
    format: str = "fp8-row",
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = None,
    residual: Tensor | None = None,
    **options: Any,
) -> Any:
    """Casts y = rms_norm(x + residual) * weight + bias. `eps` is 1e-6 by default.

    The options are those of `cast`, `both` and `keep`. It returns the cast, and after it, in a
    tuple: the transpose's with `both`, x + residual with `residual`, and y with `keep`.
    """
    return _fused_cast("rmsnorm", format, x, None, residual, weight, bias, eps, **options)


def cast_layernorm(
    x: Tensor,
    format: str = "fp8-row",
    *,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = None,
    residual: Tensor | None = None,
    **options: Any,
) -> Any:
    """As `cast_rmsnorm`, but the mean is subtracted first, and `eps` is 1e-5 by default."""
    return _fused_cast("layernorm", format, x, None, residual, weight, bias, eps, **options)


def cast_swiglu(gate: Tensor, up: Tensor, format: str = "fp8-row", **options: Any) -> Any:
    """Casts y = silu(gate) * up, with the options and results of `cast_rmsnorm`."""
    require_unquantized("up", up)
    return _fused_cast("swiglu", format, gate, up, None, None, None, None, **options)
