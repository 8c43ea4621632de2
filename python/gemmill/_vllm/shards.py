"""Cutting a rank's share out of quantized weights, and joining those of a fused layer.

Nothing here rounds a weight.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from .._torch.formats import FORMATS, ceil_div, is_4_bit, is_tensorwise
from .._torch.quantized import Quantized
from .._torch.schemes.experts import stack_matrices, with_row_scales, with_zero_points


class Partition(NamedTuple):
    """Some rows of a layer's weight, and how they take their input."""

    weight: Quantized
    activations: str | None = None
    input_scale: Tensor | None = None


def _block(q: Quantized) -> tuple[int, int]:
    return FORMATS[q.format].block if q.scale is not None else (0, 0)


def _cut_scales(q: Quantized, axis: int, start: int, stop: int) -> Quantized:
    side = _block(q)[axis]

    def cut(scales: Tensor | None) -> Tensor | None:
        if scales is None or not side:
            return scales
        return scales.narrow(axis, start // side, ceil_div(stop, side) - start // side)

    return replace(q, scale=cut(q.scale), zero=cut(q.zero))


def cut_rows(q: Quantized, start: int, stop: int) -> Quantized:
    if start % max(_block(q)[0], 1):
        q = with_row_scales(q)
    q = _cut_scales(q, 0, start, stop)
    return replace(q, shape=(stop - start, q.shape[1]), codes=q.codes[start:stop])


def column_unit(q: Quantized) -> int:
    """The columns that share a scale or a byte. A cut begins at a multiple of it."""
    return _block(q)[1] or (2 if is_4_bit(q.format) else 1)


def cut_columns(q: Quantized, start: int, stop: int) -> Quantized:
    assert start % column_unit(q) == 0
    stored = FORMATS[q.format].code_columns
    codes = q.codes[:, stored(start) : stored(stop)]
    return replace(_cut_scales(q, 1, start, stop), shape=(q.shape[0], stop - start), codes=codes)


def _are_equal(tensors: Sequence[Tensor | None]) -> bool:
    return len({None if each is None else each.item() for each in tensors}) == 1


def _scales_join(weights: Sequence[Quantized]) -> bool:
    if len({q.format for q in weights}) > 1:
        return False
    if is_tensorwise(weights[0].format):
        return _are_equal([q.scale for q in weights])
    return all(q.shape[0] % max(_block(q)[0], 1) == 0 for q in weights[:-1])


def _one_below_another(weights: Sequence[Quantized]) -> Quantized:
    """A copy, so the whole weights that these are views of can go."""
    q = stack_matrices([weights])
    return replace(q, shape=q.shape[1:], stacked=False)


def join(partitions: Sequence[Partition]) -> list[Partition]:
    """One partition if a single GEMM can multiply by them all, and otherwise a copy of each."""
    weights = [each.weight for each in partitions]
    for refine in with_row_scales, with_zero_points:
        if not _scales_join(weights):
            weights = [*map(refine, weights)]
    scale_types = {None if q.scale is None else q.scale.dtype for q in weights}
    if (
        _scales_join(weights)
        and len(scale_types) == len({each.activations for each in partitions}) == 1
        and _are_equal([q.scale_2 for q in weights])
        and _are_equal([each.input_scale for each in partitions])
    ):
        return [partitions[0]._replace(weight=_one_below_another(weights))]
    return [each._replace(weight=_one_below_another([each.weight])) for each in partitions]


def runs(index: Tensor) -> list[tuple[int, int]]:
    """The start and stop of each run of consecutive integers."""
    ends = (torch.nonzero(index.diff() != 1).flatten() + 1).tolist()
    return [(int(each[0]), int(each[-1]) + 1) for each in index.tensor_split(ends)]
