"""Casting the operands of a recipe's GEMMs.

A GEMM sums along the rows of both operands. So each matrix is cast as it is for one GEMM,
and transposed for another, whose rows are then as long as there are tokens. Rows of codes are
padded to be aligned, so that one kernel serves any token count.
"""

from typing import NamedTuple

from torch import Tensor

from ..cast_op import cast_results, describe_cast
from ..formats import DTYPES, FORMATS, TensorSpec, is_tensorwise
from ..launch import FULL_ALIGNMENT, Request, padded_strides, run
from ..quantized import Quantized, row_major
from ..registry import register
from ..shortcut import shortcut


class Wanted(NamedTuple):
    """The forms in which a matrix is needed."""

    format: str = ""
    pow2: bool = False
    rowwise: bool = False
    transposed: bool = False
    uncast: bool = False


class Forms(NamedTuple):
    """A matrix in those forms."""

    rowwise: Quantized | None
    transposed: Quantized | None
    uncast: Tensor | None


def orientation_of(rowwise: bool, transposed: bool) -> str:
    return "rowwise" if not transposed else "both" if rowwise else "transpose"


def for_any_rows(request: Request) -> Request:
    """A cast's request, with its rows given at launch, and its codes padded."""
    keys = request.keys | {"align": FULL_ALIGNMENT}
    return request._replace(keys=keys, ranged="rows", banded=False, padded=("q", "qt"))


def part_specs(format: str, orientation: str) -> list[TensorSpec]:
    """Those of a cast's codes and scales. A format of 16 bits casts nothing."""
    return cast_results(format, "plain", orientation, False) if FORMATS[format].scale else []


def new_parts(like: Tensor, rows: int, columns: int, format: str, orientation: str) -> list[Tensor]:
    """As the launch of such a request allocates them."""
    parts = []
    for spec in part_specs(format, orientation):
        if spec.element == FORMATS[format].element:
            shape, dtype = spec.shape(rows, columns), DTYPES[spec.element]
            parts.append(like.new_empty_strided(shape, padded_strides(shape[1]), dtype=dtype))
        else:
            parts.append(spec.new_empty(like, rows, columns))
    return parts


def _describe(x: Tensor, format: str, orientation: str, pow2: bool) -> Request:
    return for_any_rows(describe_cast(x, None, format, "plain", orientation, None, pow2, None))


def _run(x: Tensor, format: str, orientation: str, pow2: bool) -> list[Tensor]:
    written = run(_describe, (row_major(x),), format, orientation, pow2)
    return written[: len(part_specs(format, orientation))]


_op = register(
    "training_cast(Tensor x, str format, str orientation, bool pow2) -> Tensor[]",
    _run,
    lambda x, format, orientation, _: new_parts(x, x.shape[0], x.shape[1], format, orientation),
)


def as_operand(format: str, codes: Tensor, scale: Tensor | None) -> Quantized:
    """From what `parts_of` gave."""
    return Quantized(format, tuple(codes.shape), codes, scale)


def parts_of(operand: Quantized | None) -> tuple[Tensor | None, Tensor | None]:
    """Its codes and scales, for save_for_backward."""
    return (None, None) if operand is None else (operand.codes, operand.scale)


def as_forms(wanted: Wanted, parts: list[Tensor], uncast: Tensor | None) -> Forms:
    """From the codes and scales of each orientation in turn. A tensor's one scale comes last."""
    format, _, rowwise, transposed, _ = wanted
    return Forms(
        as_operand(format, parts[0], parts[-1 if is_tensorwise(format) else 1])
        if rowwise
        else None,
        as_operand(format, parts[-2], parts[-1]) if transposed else None,
        uncast,
    )


def cast_operand(wanted: Wanted, x: Tensor) -> Forms:
    """One launch makes both casts."""
    format, pow2, rowwise, transposed, uncast = wanted
    parts = []
    if rowwise or transposed:
        parts = shortcut(_op, x, format, orientation_of(rowwise, transposed), pow2)
    return as_forms(wanted, parts, x if uncast else None)
