"""A norm or SwiGLU, forward or backward, that hands its result to a recipe's products as casts."""

from typing import Any, NamedTuple

from torch import Tensor

from ... import _contexts
from ..cast_op import cast_results
from ..formats import FORMATS, HALF, WIDE, is_tensorwise
from ..launch import Request, run
from ..prologue_op import cast_shape, describe_prologue, has_byproduct, new_uncast
from ..quantized import Quantized
from ..registry import register
from ..shortcut import shortcut
from .operands import as_operand, for_any_rows, new_padded

# A multiple of this many tokens is compiled in. With no edges, a kernel needs fewer registers.
_ROUND_COUNT = 2048


class Wanted(NamedTuple):
    """The forms in which a stage's result is needed."""

    format: str = ""
    pow2: bool = False
    rowwise: bool = False
    transposed: bool = False
    uncast: bool = False


UNCAST = Wanted(uncast=True)


class Forms(NamedTuple):
    """A matrix in those forms."""

    rowwise: Quantized | None
    transposed: Quantized | None
    uncast: Tensor | None


def _describe(*arguments: Any) -> Request:
    x, up, residual, weight, bias, dy, prologue, eps, keep, format, orientation, pow2 = arguments
    options = prologue, eps, keep, format, "plain", orientation, None, pow2, None
    request = for_any_rows(describe_prologue(x, None, up, residual, weight, bias, dy, *options))
    is_round = len(x) and len(x) % _ROUND_COUNT == 0 and not _contexts.is_batch_invariant
    return request._replace(ranged=None) if is_round else request


def _split(x: Tensor, prologue: str) -> tuple[Tensor, Tensor | None]:
    if prologue != "swiglu":
        return x, None
    gate, up = x.chunk(2, dim=1)
    return gate, up


def _run(x: Tensor, *rest: Any) -> list[Tensor]:
    residual, weight, _, dy, prologue, _, keep, format, orientation, _ = rest
    others = [None if each is None else each.contiguous() for each in rest[:4]]
    written = run(_describe, (*_split(x.contiguous(), prologue), *others), *rest[4:])
    parts = cast_results(format, "plain", orientation, False) if FORMATS[format].scale else []
    return written[: has_byproduct(residual, weight, dy) + keep + len(parts)]


def _fake(x: Tensor, *rest: Any) -> list[Tensor]:
    residual, weight, _, dy, prologue, _, keep, format, orientation, _ = rest
    x, up = _split(x, prologue)
    results, (rows, columns) = new_uncast(x, up, residual, weight, dy, keep), cast_shape(x, up, dy)
    for each in cast_results(format, "plain", orientation, False) if FORMATS[format].scale else []:
        is_codes = each.element == FORMATS[format].element
        results.append(
            new_padded(each, x, rows, columns) if is_codes else each.new_empty(x, rows, columns)
        )
    return results


_op = register(
    "training_stage(Tensor x, Tensor? residual, Tensor? weight, Tensor? bias, Tensor? dy, "
    "str prologue, float? eps, bool keep, str format, str orientation, bool pow2) -> Tensor[]",
    _run,
    _fake,
)


def _call_op(*arguments: Any) -> list[Tensor]:
    results: list[Tensor] = _op(*arguments)
    return results


def run_stage(
    wanted: Wanted,
    prologue: str,
    x: Tensor,
    *,
    eps: float | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    dy: Tensor | None = None,
) -> tuple[Forms, Tensor | None]:
    """The result, as docs/prologues.md defines it; and any sum or, backward, weight's gradient.

    For SwiGLU, x has the gate's columns and then up's.
    """
    format, pow2, rowwise, transposed, keep = wanted
    if not rowwise and not transposed:
        # No format leaves fp32 uncast, so that is kept beside a cast which nobody reads.
        format, pow2, keep = WIDE[x.dtype] if x.dtype in HALF else "fp8-row", False, True
    keep = keep or (dy is not None and prologue != "swiglu")
    orientation = "rowwise" if not transposed else "both" if rowwise else "transpose"
    weight, bias = (None if each is None else each.to(x.dtype) for each in (weight, bias))
    options = prologue, eps, keep, format, orientation, pow2
    results = shortcut(_call_op, x, residual, weight, bias, dy, *options)

    count = has_byproduct(residual, weight, dy) + keep
    uncast, parts = results[:count], results[count:]
    first_scale = -1 if is_tensorwise(format) else 1  # Both orientations share a tensor's.
    forms = Forms(
        as_operand(format, parts[0], parts[first_scale]) if rowwise else None,
        as_operand(format, parts[-2], parts[-1]) if transposed else None,
        uncast[-1] if keep else None,
    )
    return forms, uncast[0] if has_byproduct(residual, weight, dy) else None
