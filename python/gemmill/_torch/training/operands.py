"""Casting the operands of a recipe's products.

A product sums along the rows of both operands. So each matrix is cast as it is for one product,
and transposed for another, whose rows are then as long as there are tokens. Rows of codes are
padded to be aligned, so that one kernel serves any token count.
"""

from typing import Any

from torch import Tensor

from ..cast_op import cast_results, describe_cast
from ..formats import DTYPES, TensorSpec, is_tensorwise
from ..launch import FULL_ALIGNMENT, Request, padded_strides, run
from ..quantized import Quantized, row_major
from ..registry import register
from ..shortcut import shortcut


def for_any_rows(request: Request) -> Request:
    """A cast's request, with its rows given at launch, and its codes padded."""
    keys = request.keys | {"align": FULL_ALIGNMENT}
    return request._replace(keys=keys, ranged="rows", banded=False, padded=("q", "qt"))


def new_padded(codes: TensorSpec, like: Tensor, rows: int, columns: int) -> Tensor:
    """As the launch of such a request allocates its codes."""
    shape = codes.shape(rows, columns)
    return like.new_empty_strided(shape, padded_strides(shape[1]), dtype=DTYPES[codes.element])


def _describe(x: Tensor, format: str, orientation: str, pow2: bool) -> Request:
    return for_any_rows(describe_cast(x, None, format, "plain", orientation, None, pow2, None))


def _run(x: Tensor, format: str, orientation: str, pow2: bool) -> list[Tensor]:
    count = len(cast_results(format, "plain", orientation, False))
    return run(_describe, (row_major(x),), format, orientation, pow2)[:count]


def _fake(x: Tensor, format: str, orientation: str, _: bool) -> list[Tensor]:
    specs = cast_results(format, "plain", orientation, False)
    return [
        new_padded(each, x, *x.shape)
        if each.element == specs[0].element
        else each.new_empty(x, *x.shape)
        for each in specs
    ]


_op = register(
    "training_cast(Tensor x, str format, str orientation, bool pow2) -> Tensor[]", _run, _fake
)


def _cast(x: Tensor, *options: Any) -> list[Tensor]:
    parts: list[Tensor] = _op(x, *options)
    return parts


def as_operand(format: str, codes: Tensor, scale: Tensor | None) -> Quantized:
    """From what `parts_of` gave."""
    return Quantized(format, tuple(codes.shape), codes, scale)


def parts_of(operand: Quantized | None) -> tuple[Tensor | None, Tensor | None]:
    """Its codes and scales, for save_for_backward."""
    return (None, None) if operand is None else (operand.codes, operand.scale)


def cast_operand(
    x: Tensor, format: str, pow2: bool, *, rowwise: bool = True, transposed: bool = False
) -> tuple[Quantized | None, Quantized | None]:
    """The casts of a matrix and of its transpose, as far as they are wanted, in one launch."""
    if not rowwise and not transposed:
        return None, None
    if x.stride(0) == 1 and x.stride(1) > 1:  # Its transpose can be read with no copy.
        return cast_operand(x.t(), format, pow2, rowwise=transposed, transposed=rowwise)[::-1]
    orientation = "rowwise" if not transposed else "both" if rowwise else "transpose"
    parts = shortcut(_cast, x, format, orientation, pow2)
    if is_tensorwise(format):  # The orientations share the last part.
        first, last = (parts[0], parts[-1]), (parts[-2], parts[-1])
    else:
        first, last = (parts[0], parts[1]), (parts[-2], parts[-1])
    return (
        as_operand(format, *first) if rowwise else None,
        as_operand(format, *last) if transposed else None,
    )
