"""Casts to the scaled formats, and back."""

import functools

import torch
from torch import Tensor

from .formats import (
    FORMATS,
    HALF,
    TensorSpec,
    find_format,
    is_int4,
    is_tensorwise,
    scale_type,
    tensors_of,
    wide_name,
)
from .launch import Operand, Request, run, scalar_operand
from .quantized import Quantized, as_matrix, as_quantized, require_unquantized
from .registry import refuse_gradient, register
from .shortcut import shortcut
from .unpacking import unpack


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


@functools.cache
def cast_results(
    format: str, layout: str, orientation: str, given_scale: bool, scale_dtype: str | None = None
) -> list[TensorSpec]:
    """Each orientation's codes, scales of blocks and zero points, as far as the format has them;
    then any new scale of the tensor."""
    keys = {"scale_layout": layout, "given_scale": given_scale, "scale_dtype": scale_dtype}
    flags = {} if orientation == "rowwise" else {orientation: True}
    tensors = tensors_of(op="cast", format=format, **keys, **flags)
    return [each for name, each in tensors.items() if each.written and name != "amax"]


def _run_cast(x: Tensor, scale: Tensor | None, *options: str | bool | float | None) -> list[Tensor]:
    written = run(describe_cast, (x, scale), *options)
    return written[: len(cast_results(*options[:3], scale is not None))]


def _fake_cast(
    x: Tensor, scale: Tensor | None, *options: str | bool | float | None
) -> list[Tensor]:
    results = cast_results(*options[:3], scale is not None, options[-1])
    return [each.new_empty(x, *x.shape) for each in results]


_cast_op = register(
    "cast(Tensor x, Tensor? scale, str format, str scale_layout, str orientation, str? rounding, "
    "bool pow2, float? scale_ub, str? scale_dtype) -> Tensor[]",
    _run_cast,
    _fake_cast,
)


def check_orientation(x: Tensor, orientation: str) -> None:
    if orientation != "rowwise" and x.dim() != 2:
        raise ValueError(f"x has {x.dim()} dimensions, but only a matrix can be transposed")


def _cast(
    x: Tensor,
    scale: Tensor | None,
    format: str,
    layout: str,
    orientation: str,
    scale_dtype: torch.dtype | None,
    *options: str | bool | float | None,
) -> list[Tensor]:
    require_unquantized("x", x)
    if not find_format("format", format).scale:
        raise ValueError(f"format is {format!r}, which has no scale; use x.to() for that")
    check_orientation(x, orientation)
    if scale_dtype is not None and not is_int4(format):
        raise ValueError(f"scale_dtype is for the INT4 formats, not for {format}")
    usual = x.dtype if x.dtype in HALF else torch.bfloat16
    options = *options, scale_type("scale_dtype", format, scale_dtype or usual)
    parts: list[Tensor] = _cast_op(as_matrix("x", x), scale, format, layout, orientation, *options)
    return parts


def assemble(
    x: Tensor,
    scale: Tensor | None,
    format: str,
    layout: str,
    parts: list[Tensor],
    index: int,
    shape: tuple[int, ...],
) -> Quantized:
    """Of the orientations that `parts` has, the one with that index."""
    known, scale_2, zero = FORMATS[format], None, None
    if known.block == (0, 0):
        codes, scales = parts[index], parts[-1] if scale is None else scale.view(1, 1)
    elif known.has_zeros:
        codes, scales, zero = parts[3 * index : 3 * index + 3]
    else:
        codes, scales = parts[2 * index], parts[2 * index + 1]
        if known.is_two_level:
            scale_2 = parts[-1] if scale is None else scale.view(1, 1)
    across_rows = scale is None and (known.block[0] != 1 or known.is_two_level)
    scales = refuse_gradient(scales, x)
    return Quantized(
        format,
        shape,
        codes,
        scales,
        scale_2,
        scale_layout=layout,
        scaled_across_rows=across_rows,
        zero=zero,
    )


def cast(
    x: Tensor,
    format: str = "fp8-row",
    *,
    scale: Tensor | None = None,
    scale_layout: str = "plain",
    rounding: str | None = None,
    pow2: bool = False,
    scale_ub: float | None = None,
    scale_dtype: torch.dtype | None = None,
    transpose: bool = False,
) -> Quantized:
    """Casts bf16, fp16 or fp32 along its last dimension. docs/formats.md has the options.

    INT4's scales have `scale_dtype`, which is by default fp16 for fp16 and otherwise bf16.
    """
    orientation = "transpose" if transpose else "rowwise"
    parts = shortcut(
        _cast, x, scale, format, scale_layout, orientation, scale_dtype, rounding, pow2, scale_ub
    )
    shape = (x.shape[1], x.shape[0]) if transpose else tuple(x.shape)
    return assemble(x, scale, format, scale_layout, parts, 0, shape)


def cast_both(
    x: Tensor,
    format: str = "fp8-row",
    *,
    scale: Tensor | None = None,
    scale_layout: str = "plain",
    rounding: str | None = None,
    pow2: bool = False,
    scale_ub: float | None = None,
    scale_dtype: torch.dtype | None = None,
) -> tuple[Quantized, Quantized]:
    """The casts of a matrix and of its transpose, from one read where the format allows."""
    parts = shortcut(
        _cast, x, scale, format, scale_layout, "both", scale_dtype, rounding, pow2, scale_ub
    )
    rows, columns = x.shape
    return (
        assemble(x, scale, format, scale_layout, parts, 0, (rows, columns)),
        assemble(x, scale, format, scale_layout, parts, 1, (columns, rows)),
    )


def _describe_inverse(
    codes: Tensor,
    scale: Tensor | None,
    scale_2: Tensor | None,
    zero: Tensor | None,
    columns: int,
    format: str,
    layout: str,
    dtype: torch.dtype,
) -> Request:
    operands = [Operand("q", "q.codes", codes)]
    if scale is not None:
        buffer = "scale" if is_tensorwise(format) else "q.scale"
        operands.append(Operand(buffer, "q.scale", scale))
    if scale_2 is not None:
        operands.append(Operand("scale", "q.scale_2", scale_2))
    if zero is not None:
        operands.append(Operand("q.zero", "q.zero", zero))
    keys: dict[str, object] = {
        "op": "cast",
        "rows": codes.shape[0],
        "cols": columns,
        "out": wide_name("dtype", dtype),
        "format": format,
        "scale_layout": None if layout == "plain" else layout,
        "inverse": True,
    }
    if scale is not None:
        keys["scale_dtype"] = scale_type("the dtype of q.scale", format, scale.dtype)
    return Request(keys, operands, "rows")


_dequantize_op = register(
    "dequantize(Tensor codes, Tensor? scale, Tensor? scale_2, Tensor? zero, SymInt columns, "
    "str format, str scale_layout, ScalarType dtype) -> Tensor",
    lambda *arguments: run(_describe_inverse, arguments[:4], *arguments[4:])[0],
    lambda codes, *rest: codes.new_empty(codes.shape[0], rest[3], dtype=rest[-1]),
)


def _dequantize(q: Quantized | Tensor, dtype: torch.dtype) -> list[Tensor]:
    q = unpack(as_quantized("q", q))
    if q.tag:
        raise ValueError(f"q is packed as {q.tag}, which only a GEMM reads")
    values = _dequantize_op(
        q.codes, q.scale, q.scale_2, q.zero, q.shape[-1], q.format, q.scale_layout, dtype
    )
    return [refuse_gradient(values.view(q.shape), q.codes, q.scale, q.scale_2)]


def dequantize(q: Quantized | Tensor, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    """The values of what `cast`, `pack` or torchao made."""
    return shortcut(_dequantize, q, dtype)[0]
