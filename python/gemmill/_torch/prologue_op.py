"""The op of a cast with a prologue, forward or backward."""

from typing import Any

import torch
from torch import Tensor

from .. import _contexts
from .cast_op import cast_results, describe_cast
from .formats import FORMATS
from .launch import Operand, Request, aligned_input, row_operand, run
from .registry import register

WIDEST_NORM = 32768  # that the kernel takes


def cast_shape(x: Tensor, up: Tensor | None, dy: Tensor | None) -> tuple[int, ...]:
    """That of y. SwiGLU's gradient is the gate's beside up's."""
    return *x.shape[:-1], x.shape[-1] * (1 if up is None or dy is None else 2)


def describe_prologue(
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
    *options: Any,
) -> Request:
    """The options are those of describe_cast."""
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
    if dy is not None:
        keys |= {"backward": True, "cols": cast_shape(x, up, dy)[1]}
        operands.append(Operand("dy", "dy", dy))
    return Request(keys, operands, ranged)


def has_byproduct(residual: Tensor | None, weight: Tensor | None, dy: Tensor | None) -> bool:
    """Whether the results begin with the sum or, backward, with the weight's gradient."""
    return (residual if dy is None else weight) is not None


def new_uncast(
    x: Tensor,
    up: Tensor | None,
    residual: Tensor | None,
    weight: Tensor | None,
    dy: Tensor | None,
    keep: bool,
) -> list[Tensor]:
    """The results that come before the parts of the cast: any byproduct, and then any y."""
    results = [x.new_empty(cast_shape(x, up, dy))] if keep else []
    if not has_byproduct(residual, weight, dy):
        return results
    if dy is None:
        return [x.new_empty(x.shape), *results]
    return [x.new_empty(1, x.shape[1], dtype=torch.float32), *results]


def _describe(*arguments: Any) -> Request:
    request = describe_prologue(*arguments)
    # The plans of two bands may sum a row in different orders.
    needs_one_plan = _contexts.is_batch_invariant and request.keys["prologue"] != "swiglu"
    if needs_one_plan and not request.ranged:
        raise ValueError(
            "a norm with transpose or both has a kernel for each number of rows, which "
            "batch_invariant forbids; pass keep=True, and cast that result's transpose"
        )
    return request._replace(banded=not needs_one_plan)


def _fake(x: Tensor, scale: Tensor | None, *rest: Any) -> list[Tensor]:
    up, residual, weight, _, dy, _, _, keep, format, layout, orientation = rest[:11]
    results = new_uncast(x, up, residual, weight, dy, keep)
    if FORMATS[format].scale:
        for each in cast_results(format, layout, orientation, scale is not None):
            results.append(each.new_empty(x, *cast_shape(x, up, dy)))
    return results


def _run(x: Tensor, scale: Tensor | None, *rest: Any) -> list[Tensor]:
    up, residual, weight, bias, dy, _, _, keep, format, layout, orientation = rest[:11]
    x, up, residual, dy = map(aligned_input, (x, up, residual, dy))
    written = run(_describe, (x, scale, up, residual, weight, bias, dy), *rest[5:])
    count = has_byproduct(residual, weight, dy) + keep
    if FORMATS[format].scale:
        count += len(cast_results(format, layout, orientation, scale is not None))
    return written[:count]


prologue_op = register(
    "fused_cast(Tensor x, Tensor? scale, Tensor? up, Tensor? residual, Tensor? weight, "
    "Tensor? bias, Tensor? dy, str prologue, float? eps, bool keep, str format, "
    "str scale_layout, str orientation, str? rounding, bool pow2, float? scale_ub) -> Tensor[]",
    _run,
    _fake,
)
