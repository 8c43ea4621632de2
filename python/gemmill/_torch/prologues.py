"""Casts that first compute a norm or SwiGLU, whose result is called y. See docs/prologues.md."""

from dataclasses import replace
from typing import Any

from torch import Tensor

from .casts import assemble, check_orientation
from .formats import FORMATS, find_format
from .gradients import refuse_gradient
from .prologue_op import cast_shape, has_byproduct, prologue_op
from .quantized import Quantized, as_matrix, require_shape, require_unquantized
from .shortcut import shortcut


def _call_op(
    x: Tensor,
    scale: Tensor | None,
    up: Tensor | None,
    residual: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    dy: Tensor | None,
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
    others = {"up": up, "residual": residual, "weight": weight, "bias": bias, "dy": dy}
    for name, each in others.items():
        if each is not None:
            require_unquantized(name, each)

    def like_x(name: str, tensor: Tensor | None) -> Tensor | None:
        if tensor is None:
            return None
        require_shape(name, tensor, tuple(x.shape))
        return as_matrix(name, tensor)

    results = prologue_op(
        *(as_matrix(first, x), scale, like_x("up", up), like_x("residual", residual), weight, bias),
        *(like_x("dy", dy), prologue, eps, keep, format, layout, orientation, *options),
    )
    shapes = [cast_shape(x, up, dy)] if keep else []
    if has_byproduct(residual, weight, dy):
        shapes.insert(0, tuple(x.shape if dy is None else x.shape[-1:]))
    uncast = [each.view(shape) for each, shape in zip(results, shapes, strict=False)]
    return [*(refuse_gradient(y, x, *others.values()) for y in uncast), *results[len(uncast) :]]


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
    dy: Tensor | None = None,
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
    keep = bool(keep) or (dy is not None and up is None)  # A norm always writes its gradient.
    results = shortcut(
        _call_op,
        *(x, scale, up, residual, weight, bias, dy, prologue, eps, keep),
        *(format, scale_layout, orientation, rounding, pow2, scale_ub),
    )
    if FORMATS[format].scale:
        wide = has_byproduct(residual, weight, dy) + keep
        shape = cast_shape(x, up, dy)
        shapes = [] if transpose else [shape]
        if transpose or both:
            shapes.append(shape[::-1])
        casts = [
            assemble(x, scale, format, scale_layout, results[wide:], index, each)
            for index, each in enumerate(shapes)
        ]
        inputs = up, residual, weight, bias, dy
        ordered = *[_depending_on(q, *inputs) for q in casts], *results[:wide]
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

    With `dy`, y is the gradient of x, plus any residual, and is always kept. The weight's gradient
    then takes the place of x + residual.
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
    """Casts y = silu(gate) * up, with the options and results of `cast_rmsnorm`.

    With `dy`, y is the gradient of the gate and, to its right, that of up.
    """
    require_unquantized("up", up)
    return _fused_cast("swiglu", format, gate, up, None, None, None, None, **options)
