"""Casts to the scaled formats."""

from dataclasses import replace

import torch
from torch import Tensor

from .cast_op import cast_op
from .formats import FORMATS, HALF, find_format, is_int4, is_tensorwise, scale_type
from .gradients import refuse_gradient
from .quantized import Quantized, as_matrix, require_offsets, require_unquantized
from .shortcut import shortcut


def check_orientation(x: Tensor, orientation: str) -> None:
    if orientation != "rowwise" and x.dim() != 2:
        raise ValueError(f"x has {x.dim()} dimensions, but only a matrix can be transposed")


def _check_stack(x: Tensor, scale: Tensor | None, offs: Tensor | None) -> None:
    if offs is not None:
        raise ValueError("offs cuts the rows of one matrix, so it does not go with stacked")
    if x.dim() != 3 or x.shape[0] == 0:
        raise ValueError(f"x has the shape {tuple(x.shape)}, but a stacked one must have (E, N, K)")
    if scale is not None and scale.numel() != x.shape[0]:
        raise ValueError(
            f"scale has the shape {tuple(scale.shape)}, but must have a value for each of the "
            f"{x.shape[0]} matrices"
        )


def _cast(
    x: Tensor,
    scale: Tensor | None,
    offs: Tensor | None,
    stacked: bool,
    format: str,
    layout: str,
    orientation: str,
    scale_dtype: torch.dtype | None,
    *options: str | bool | float | None,
) -> list[Tensor]:
    require_unquantized("x", x)
    only_pads = offs is not None and orientation == "transpose"
    if not find_format("format", format).scale and not only_pads:
        raise ValueError(f"format is {format!r}, which has no scale; use x.to() for that")
    if stacked:
        _check_stack(x, scale, offs)
    else:
        check_orientation(x, orientation)
    if offs is not None:
        require_offsets("offs", offs)
    if scale_dtype is not None and not is_int4(format):
        raise ValueError(f"scale_dtype is for the INT4 formats, not for {format}")
    usual = x.dtype if x.dtype in HALF else torch.bfloat16
    options = *options, scale_type("scale_dtype", format, scale_dtype or usual)
    groups = offs, x.shape[0] if stacked else 0
    matrix = as_matrix("x", x)
    parts: list[Tensor] = cast_op(matrix, scale, *groups, format, layout, orientation, *options)
    return parts


def assemble(
    x: Tensor,
    scale: Tensor | None,
    format: str,
    layout: str,
    parts: list[Tensor],
    index: int,
    shape: tuple[int, ...],
    stacked: bool = False,
) -> Quantized:
    """Of the orientations that `parts` has, the one with that index."""
    known, scale_2, zero = FORMATS[format], None, None
    if known.block == (0, 0):
        codes, scales = parts[index], parts[-1] if scale is None else scale.view(-1, 1)
    elif known.has_zeros:
        codes, scales, zero = parts[3 * index : 3 * index + 3]
    else:
        codes, scales = parts[2 * index], parts[2 * index + 1]
        if known.is_two_level:
            scale_2 = parts[-1] if scale is None else scale.view(-1, 1)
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
        stacked=stacked,
    )


def _padded(x: Tensor, format: str, parts: list[Tensor]) -> Quantized:
    """The transposed cast of groups, from its codes, any scales, and the padded ends."""
    codes, *scales, ends = parts
    q = Quantized(format, tuple(codes.shape), codes, offs=ends[0])
    if scales:
        return replace(q, scale=refuse_gradient(scales[0], x))
    return replace(q, codes=refuse_gradient(codes, x))


def _transposed_shape(x: Tensor) -> tuple[int, ...]:
    return *x.shape[:-2], x.shape[-1], x.shape[-2]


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
    stacked: bool = False,
    offs: Tensor | None = None,
) -> Quantized:
    """Casts bf16, fp16 or fp32 along its last dimension. docs/formats.md has the options.

    INT4's scales have `scale_dtype`, which is by default fp16 for fp16 and otherwise bf16.
    With `stacked`, each matrix of an [E, N, K] tensor is cast as if it were alone. `offs` has the
    ends of groups of rows. Transposed, each group has its own scales, and is padded for grouped_mm.
    """
    orientation = "transpose" if transpose else "rowwise"
    options = format, scale_layout, orientation, scale_dtype, rounding, pow2, scale_ub
    parts = shortcut(_cast, x, scale, offs, stacked, *options)
    if transpose and offs is not None:
        return _padded(x, format, parts)
    shape = _transposed_shape(x) if transpose else tuple(x.shape)
    return assemble(x, scale, format, scale_layout, parts, 0, shape, stacked)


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
    stacked: bool = False,
    offs: Tensor | None = None,
) -> tuple[Quantized, Quantized]:
    """The casts of a matrix and of its transpose, from one read where the format allows."""
    options = format, scale_layout, "both", scale_dtype, rounding, pow2, scale_ub
    parts = shortcut(_cast, x, scale, offs, stacked, *options)
    how = x, scale, format, scale_layout
    if offs is None:
        return (
            assemble(*how, parts, 0, tuple(x.shape), stacked),
            assemble(*how, parts, 1, _transposed_shape(x), stacked),
        )
    if is_tensorwise(format):  # The scale of a tensor follows those of blocks.
        parts = [parts[0], parts[3], parts[1], parts[2], parts[4]]
    return assemble(*how, parts[:2], 0, tuple(x.shape)), _padded(x, format, parts[2:])
