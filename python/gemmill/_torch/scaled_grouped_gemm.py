"""torch._scaled_grouped_mm's arguments, from which the formats are inferred."""

import math
from typing import Any

import torch
from torch import Tensor

from .formats import DTYPES, FORMATS, ceil_div
from .grouped_gemm import find_grouping, multiply_groups
from .quantized import Quantized, require_offsets, require_unquantized
from .scaled_gemm import BLOCK_PAIRS
from .shortcut import shortcut

# By the dtype of the codes, and by what one fp32 scale covers.
_FORMATS = {
    (DTYPES[each.element], each.block): name
    for name, each in FORMATS.items()
    if each.scale == "fp32"
}

_Shape = tuple[int, ...]
_Shapes = dict[tuple[int, int], list[_Shape]]


def _scale_shapes(shape: _Shape, groups: int) -> _Shapes:
    """By block, those that the scales of codes may have, if K is the last dimension of both.

    `groups` is the number of groups that cut K, or else 0.
    """
    *stack, rows, k = shape
    blocks = ceil_div(k, 128)
    by_row: list[_Shape] = [(groups * rows,)] if groups else [(*stack, rows), (*stack, rows, 1)]
    by_group: list[_Shape] = [(groups,)] if groups else [(*stack,), (*stack, 1, 1)]
    return {
        (1, 0): by_row,
        (0, 0): [*by_group, (), (1,), (1, 1)],
        (1, 128): [(*stack, rows, blocks)],
        (128, 128): [(*stack, ceil_div(rows, 128), blocks)],
    }


def _fits(codes: Tensor, scale: Tensor, block: tuple[int, int], shapes: _Shapes) -> bool:
    if (codes.dtype, block) not in _FORMATS:
        return False
    return any([scale.dim() == len(each) and scale.shape == each for each in shapes[block]])


def _quantized(codes: Tensor, scale: Tensor, block: tuple[int, int], groups: int) -> Quantized:
    count = groups or math.prod(codes.shape[:-2])
    if block[1]:
        scale = scale.flatten(0, -2)
    elif block[0] or scale.numel() == count:
        scale = scale.reshape(-1, 1)
    else:
        scale = scale.reshape(1, 1).repeat(count, 1)
    format, stacked = _FORMATS[codes.dtype, block], bool(groups) or codes.dim() == 3
    return Quantized(format, tuple(codes.shape), codes.flatten(0, -2), scale, stacked=stacked)


def _check_dtypes(names: tuple[str, str], codes: Tensor, scale: Tensor) -> None:
    require_unquantized(names[0], codes)
    require_unquantized(names[1], scale)
    if (codes.dtype, (1, 0)) not in _FORMATS:
        raise TypeError(
            f"{names[0]} has the dtype {codes.dtype}, but must have FP8 or int8; grouped_mm takes "
            "the other formats"
        )
    if scale.dtype != torch.float32:
        raise TypeError(f"{names[1]} has the dtype {scale.dtype}, but must have torch.float32")


def _infer(
    a: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, groups: int
) -> tuple[Quantized, Quantized]:
    b = mat2.transpose(-2, -1)
    b_scale = scale_b.transpose(-2, -1) if scale_b.dim() == b.dim() else scale_b
    of_a, of_b = _scale_shapes(tuple(a.shape), groups), _scale_shapes(tuple(b.shape), groups)
    for first, second in BLOCK_PAIRS:
        if _fits(a, scale_a, first, of_a) and _fits(b, b_scale, second, of_b):
            return _quantized(a, scale_a, first, groups), _quantized(b, b_scale, second, groups)
    *stack, rows, blocks = of_b[(1, 128) if groups else (128, 128)][0]
    raise ValueError(
        f"scale_a and scale_b have the shapes {tuple(scale_a.shape)} and {tuple(scale_b.shape)}, "
        f"but must have {of_a[1, 0][0]} and {of_b[1, 0][0]} for rows; or {of_a[0, 0][0]} and "
        f"{of_b[0, 0][0]} for tensors; or {of_a[1, 128][0]} and {(*stack, blocks, rows)} for blocks"
    )


def _multiply(
    input: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, offs: Tensor | None, *rest: Any
) -> list[Tensor]:
    _check_dtypes(("input", "scale_a"), input, scale_a)
    _check_dtypes(("mat2", "scale_b"), mat2, scale_b)
    groups = 0
    if find_grouping(input, mat2, False) == "k":
        require_offsets("offs", offs)
        groups = offs.shape[0]  # type: ignore[union-attr]
    if not mat2.shape[-2] <= input.shape[-1] <= mat2.shape[-2]:
        raise ValueError(
            f"mat2 has {mat2.shape[-2]} values along K, but input has {input.shape[-1]}"
        )
    return multiply_groups(*_infer(input, mat2, scale_a, scale_b, groups), offs, *rest)


def scaled_grouped_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    counts: Tensor | None = None,
    expected_m: int | None = None,
) -> Tensor:
    """In place of torch._scaled_grouped_mm, with the modes and keywords of `grouped_mm`."""
    if scale_result is not None:
        raise ValueError("scale_result is for an FP8 result, which gemmill does not make")
    options = out_dtype, use_fast_accum, counts, expected_m
    return shortcut(_multiply, input, mat2, scale_a, scale_b, offs, bias, *options)[0]
