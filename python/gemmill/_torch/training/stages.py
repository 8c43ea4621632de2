"""A norm or SwiGLU, forward or backward, that hands its result to a recipe's GEMMs as casts."""

from typing import Any

from torch import Tensor

from ... import _contexts
from ..formats import HALF, WIDE
from ..launch import Request, run
from ..prologue_op import cast_shape, describe_prologue, has_byproduct, new_uncast
from ..registry import register
from ..shortcut import shortcut
from .operands import Forms, Wanted, as_forms, for_any_rows, new_parts, orientation_of, part_specs

# A multiple of this many tokens is compiled in. With no edges, a kernel needs fewer registers.
_ROUND_COUNT = 2048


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
    count = has_byproduct(residual, weight, dy) + keep + len(part_specs(format, orientation))
    return written[:count]


def _fake(x: Tensor, *rest: Any) -> list[Tensor]:
    residual, weight, _, dy, prologue, _, keep, format, orientation, _ = rest
    x, up = _split(x, prologue)
    rows, columns = cast_shape(x, up, dy)
    parts = new_parts(x, rows, columns, format, orientation)
    return new_uncast(x, up, residual, weight, dy, keep) + parts


_op = register(
    "training_stage(Tensor x, Tensor? residual, Tensor? weight, Tensor? bias, Tensor? dy, "
    "str prologue, float? eps, bool keep, str format, str orientation, bool pow2) -> Tensor[]",
    _run,
    _fake,
)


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
    weight, bias = (None if each is None else each.to(x.dtype) for each in (weight, bias))
    options = prologue, eps, keep, format, orientation_of(rowwise, transposed), pow2
    results = [*shortcut(_op, x, residual, weight, bias, dy, *options)]
    byproduct = results.pop(0) if has_byproduct(residual, weight, dy) else None
    uncast = results.pop(0) if keep else None
    return as_forms(wanted, results, uncast), byproduct
