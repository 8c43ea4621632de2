"""The op of a cast: of a matrix, of a stack of matrices, or of groups of rows."""

import functools
from typing import Any

from torch import Tensor

from .formats import FORMATS, TensorSpec, stack_keys, tensors_of, wide_name
from .launch import LARGEST_EXTENT, Operand, Request, group_operand, run, scalar_operand
from .registry import register

# A transposed cast pads each group to a multiple of this, as a GEMM that cuts K needs.
GROUP_K = 128


def describe_cast(
    x: Tensor,
    scale: Tensor | None,
    format: str,
    layout: str,
    orientation: str,
    rounding: str | None,
    pow2: bool,
    scale_ub: float | None,
    scale_dtype: str | None = None,
) -> Request:
    operands = [Operand("x", "x", x)]
    if scale is not None:
        operands.append(scalar_operand("scale", "scale", scale))
    rows, columns = x.shape
    keys: dict[str, object] = {
        "op": "cast",
        "rows": rows,
        "cols": columns,
        "in": wide_name("the dtype of x", x.dtype),
        "format": format,
        "scale_layout": None if layout == "plain" else layout,
        "rounding": rounding,
        "pow2": pow2 or None,
        "scale_ub": scale_ub,
        "scale_dtype": scale_dtype,
        "given_scale": scale is not None or None,
    }
    if orientation == "rowwise":
        return Request(keys, operands, "rows")
    # The length of the transposed rows decides their alignment, so it is compiled in.
    return Request({**keys, orientation: True}, operands)


def with_offsets(request: Request, argument: str, offsets: Tensor) -> Request:
    """A cast's request, for groups of rows. Padding aligns the transposed rows, so their length is
    given at launch. It also lengthens them, and their ends must still fit in int32."""
    keys = request.keys | {"groups": len(offsets)}
    operands = [*request.operands, group_operand("offsets", argument, offsets)]
    padding = GROUP_K * len(offsets) if "transpose" in keys or "both" in keys else 0
    return Request(keys, operands, "rows", most=LARGEST_EXTENT - padding)


def _describe(
    x: Tensor, scale: Tensor | None, offs: Tensor | None, stack: int, *options: Any
) -> Request:
    """`stack` is the number of matrices in x, or 0 if it is not stacked."""
    request = describe_cast(x, None if stack else scale, *options)
    if offs is not None:
        return with_offsets(request, "offs", offs)
    if not stack:
        return request
    keys, operands, ranged, *_ = request
    if scale is not None:
        keys["given_scale"] = True
        operands.append(Operand("scale", "scale", scale.view(stack, 1)))
    keys |= {"rows": x.shape[0] // stack, **stack_keys(stack)}
    return Request(keys, operands, ranged, most=LARGEST_EXTENT // stack)


@functools.cache
def cast_results(
    format: str,
    layout: str,
    orientation: str,
    given_scale: bool,
    scale_dtype: str | None = None,
    **groups: object,
) -> list[TensorSpec]:
    """Each orientation's codes, scales of blocks and zero points, as far as the format has them;
    then any new scale of the tensor; then any padded offsets."""
    keys = {"scale_layout": layout, "given_scale": given_scale, "scale_dtype": scale_dtype}
    flags = {} if orientation == "rowwise" else {orientation: True}
    wide = {} if FORMATS[format].scale else {"in": format}
    tensors = tensors_of(op="cast", format=format, **keys, **flags, **wide, **groups)
    return [each for name, each in tensors.items() if each.written and name != "amax"]


def _results(
    scale: Tensor | None, offs: Tensor | None, stack: int, *options: Any
) -> list[TensorSpec]:
    groups = stack_keys(stack) if offs is None else {"groups": len(offs)}
    return cast_results(*options[:3], scale is not None, options[-1], **groups)


def _run(*arguments: Any) -> list[Tensor]:
    return run(_describe, arguments[:3], *arguments[3:])[: len(_results(*arguments[1:]))]


def _fake(x: Tensor, *rest: Any) -> list[Tensor]:
    rows = x.shape[0] // (rest[2] or 1)
    return [each.new_empty(x, rows, x.shape[1]) for each in _results(*rest)]


cast_op = register(
    "cast(Tensor x, Tensor? scale, Tensor? offs, int stack, str format, str scale_layout, "
    "str orientation, str? rounding, bool pow2, float? scale_ub, str? scale_dtype) -> Tensor[]",
    _run,
    _fake,
)
