"""Operands of a GEMM that cuts K. Its kernels need groups that are padded with zeros to whole
k-blocks. The offsets never leave the device, so there is room for the worst case."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from .cast_op import GROUP_K
from .casts import cast
from .formats import FORMATS, ceil_div
from .quantized import Quantized, as_quantized, require_offsets, require_shape, row_major


def _pad_codes(q: Quantized, places: Tensor, sources: Tensor, groups: int) -> Quantized:
    """`places` has each column's new place, and `sources` the block that each new one is from."""
    rows, columns = q.shape[0], sources.shape[0] * GROUP_K
    bits = q.codes if q.scale is None else q.codes.view(torch.uint8)
    codes = bits.new_zeros(rows, columns).index_copy_(1, places, bits).view(q.codes.dtype)
    scale = q.scale
    if scale is not None and FORMATS[q.format].block[1]:
        scale = functional.pad(scale, (0, 1)).t().index_select(0, sources).t()
    elif scale is not None and not q.stacked:
        scale = scale.repeat(groups, 1)
    return replace(q, shape=(rows, columns), codes=codes, scale=scale)


def _copy_apart(a: Quantized, b: Quantized, offs: Tensor) -> tuple[Quantized, Quantized, Tensor]:
    """A block in which a group ends is repeated, so each value keeps any scale of its block."""
    k, groups = a.shape[1], offs.shape[0]
    ends = offs.long().clamp(0, k).cummax(0).values
    repeats = functional.pad((ends % GROUP_K != 0).cumsum(0), (1, 0))  # before each group
    columns = torch.arange(k, device=offs.device)
    places = columns + GROUP_K * repeats[torch.searchsorted(ends, columns, right=True)]
    end_blocks = ends // GROUP_K + repeats[1:]
    blocks = torch.arange(ceil_div(k, GROUP_K) + groups, device=offs.device)
    sources = blocks - repeats[torch.searchsorted(end_blocks, blocks, right=True)]
    how = places, sources.clamp(max=ceil_div(k, GROUP_K)), groups
    return _pad_codes(a, *how), _pad_codes(b, *how), (GROUP_K * end_blocks).int()


def pad_groups(
    input: Tensor | Quantized, weights: Tensor | Quantized, offs: Tensor | None
) -> tuple[Quantized, Quantized, Tensor]:
    """Of [M, K] and [N, K]: both padded, and the ends of their groups.

    Here a `stacked` matrix is one whose scales of rows are stacked already.
    """
    a, b = as_quantized("input", input), as_quantized("mat2", weights)
    if (a.offs is None) != (b.offs is None):
        raise ValueError("only one of input and mat2 was cast with offs; cast both with the same")
    if a.offs is not None:
        if offs is not None:
            raise ValueError("offs is given, but input and mat2 have their own; leave it out")
        return replace(a, offs=None), replace(b, offs=None), a.offs
    if offs is None:
        raise ValueError("offs is None, but two matrices need the end of each group along K")
    require_offsets("offs", offs)
    for name, q in ("input", a), ("mat2", b):
        if q.tag or q.codes.shape != q.shape or FORMATS[q.format].scale not in (None, "fp32"):
            raise ValueError(f"{name} is {q.tag or q.format}, but K is cut only in 16 bits or FP8")
        if q.scale is not None and FORMATS[q.format].block[1]:
            require_shape(
                f"{name}.scale", q.scale, FORMATS[q.format].scale_shape(q.shape[0], q.shape[1])
            )
    if a.scale is not None or b.scale is not None:
        return _copy_apart(a, b, offs)
    a, b = [cast(row_major(q.codes.t()), q.format, transpose=True, offs=offs) for q in (a, b)]
    return pad_groups(a, b, None)
