"""Integer weights as GPTQ, AWQ and compressed-tensors store them, in int32 words.

Nibble j of a word is its bits 4j to 4j + 3. In all three, a 4-bit weight is
(nibble - zero point) * scale, as in our INT4 formats, so reading them only moves bits.
A weight has N rows and K columns. A `group` of None is a whole row.
"""

import warnings

import torch
from torch import Tensor

from .checkpoint_tensors import Stored, fits, unreadable
from .formats import FORMATS, HALF, ceil_div
from .quantized import Quantized

SYMMETRIC_ZERO = 8
_FORMAT_BY_GROUP = {
    each.block[1]: name
    for name, each in FORMATS.items()
    if each.element == "int4" and not each.has_zeros
}
# The nibble that holds each of the eight columns of a word.
_AWQ_NIBBLES = [0, 4, 1, 5, 2, 6, 3, 7]


def _bytes(words: Tensor, count: int | None = None) -> Tensor:
    """The first `count` of each row."""
    flat = words.contiguous().flatten().view(torch.uint8)
    return flat.view(words.shape[0], 4 * words.shape[1])[:, :count].contiguous()


def _nibbles(words: Tensor, count: int | None = None) -> Tensor:
    pairs = _bytes(words)
    return torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)[:, :count]


def _awq_nibbles(words: Tensor) -> Tensor:
    return _nibbles(words).reshape(*words.shape, 8)[..., _AWQ_NIBBLES].flatten(1)


def _count_groups(columns: int, group: int | None) -> int:
    return ceil_div(columns, group) if group else 1


def _narrow(scale: Tensor) -> Tensor:
    """fp32 scales, as an fp32 model leaves them, take the 16-bit type that is nearest."""
    if scale.dtype in HALF:
        return scale
    nearest = min(
        (scale.to(dtype) for dtype in HALF),
        key=lambda each: (each / scale - 1).nan_to_num(0).abs().sum().item(),
    )
    if not torch.equal(nearest.float(), scale):
        warnings.warn(
            f"INT4 has no fp32 scales, so the checkpoint's are rounded to {nearest.dtype}",
            stacklevel=1,
        )
    return nearest


def _int4_weight(
    name: str, codes: Tensor, scale: Tensor, zero: Tensor | None, columns: int, group: int | None
) -> Quantized:
    """From our codes, and scales and zero points of [N, groups]. `name` is the scales'.

    A group that is a multiple of a format's is split, and each part has the whole one's scale.
    """
    ours = max(
        (each for each in _FORMAT_BY_GROUP if each and group and not group % each), default=0
    )
    if group and not ours and group < columns:
        raise unreadable(f"{name}, whose groups of {group} are not a multiple of 32")
    whole = torch.arange(_count_groups(columns, ours), device=codes.device) * ours // (group or 1)
    return Quantized(
        _FORMAT_BY_GROUP[ours] + ("" if zero is None else "-zp"),
        (codes.shape[0], columns),
        codes.contiguous(),
        _narrow(scale)[:, whole].contiguous(),
        zero=None if zero is None else zero[:, whole].contiguous(),
    )


def simplest(weight: Quantized) -> Quantized:
    """Drops zero points that are those of the symmetric format, whose kernels have less to do."""
    if weight.zero is None or (weight.zero != SYMMETRIC_ZERO).any():
        return weight
    return Quantized(weight.format.removesuffix("-zp"), weight.shape, weight.codes, weight.scale)


def check_order(layer: Stored, part: str, columns: int, group: int | None) -> None:
    """Takes any g_idx, which gives each column's group. Activation ordering shuffles it."""
    stored = layer.pop(part)
    if stored is None:
        return
    in_order = torch.arange(columns, device=stored.device) // (group or max(columns, 1))
    if not torch.equal(stored.long(), in_order):
        raise unreadable(
            f"{layer.prefix}{part}, which does not list groups of {group or columns} in order; "
            "quantize without desc_act or actorder, or with static groups"
        )


def from_gptq(layer: Stored, group: int | None, version: int) -> Quantized:
    """qweight is [K/8, N], qzeros [groups, N/8] and scales [groups, N]."""
    words, rows = layer.matrix_shape("qweight")
    columns = layer["g_idx"].numel() if "g_idx" in layer else 8 * words
    groups = _count_groups(columns, group)
    codes = layer.take_words("qweight", (ceil_div(columns, 8), rows))
    zeros = layer.take_words("qzeros", (groups, ceil_div(rows, 8)))
    scale = layer.take_floats("scales", (groups, rows))
    check_order(layer, "g_idx", columns, group)
    if version == 1:
        # It stores each zero point less 1, by one subtraction from the word: a 0 borrows from the
        # next nibble, and the carry here pays that back.
        zeros = zeros + 0x11111111
    codes = _bytes(codes.t(), ceil_div(columns, 2))
    zero = _nibbles(zeros, rows)
    return _int4_weight(f"{layer.prefix}scales", codes, scale.t(), zero.t(), columns, group)


def from_awq(layer: Stored, group: int | None) -> Quantized:
    """In the GEMM layout, qweight is [K, N/8], qzeros [groups, N/8] and scales [groups, N]."""
    columns, words = layer.matrix_shape("qweight")
    groups = _count_groups(columns, group)
    values = _awq_nibbles(layer.take_words("qweight", (columns, words)))
    zero = _awq_nibbles(layer.take_words("qzeros", (groups, words)))
    scale = layer.take_floats("scales", (groups, 8 * words))
    codes = values[0::2].clone()
    codes[: columns // 2] |= values[1::2] << 4
    return _int4_weight(f"{layer.prefix}scales", codes.t(), scale.t(), zero.t(), columns, group)


def _logical_shape(weight: Stored) -> tuple[int, int]:
    if weight["_shape"].shape != (2,) or weight["_shape"].is_floating_point():
        raise ValueError(f"{weight.prefix}_shape must be two integers")
    rows, columns = weight["_shape"].tolist()
    return rows, columns


def is_pack_quantized(weight: Stored, bits: int, group: int | None, symmetric: bool) -> bool:
    """Whether the tensors have that scheme's shapes."""
    if "_packed" not in weight or weight["_packed"].dtype != torch.int32:
        return False
    rows, columns = _logical_shape(weight)
    has_zeros = "_zero_point" in weight and weight["_zero_point"].dtype == torch.int32
    return (
        weight["_packed"].shape == (rows, ceil_div(columns * bits, 32))
        and fits(weight["_scale"], (rows, _count_groups(columns, group)))
        and not (has_zeros and symmetric)
    )


def _take_packed(weight: Stored, bits: int) -> tuple[Tensor, int]:
    """The bytes of a pack-quantized weight, and its K."""
    rows, columns = _logical_shape(weight)
    words = weight.take_words("_packed", (rows, ceil_div(columns * bits, 32)))
    weight.pop("_shape")
    return _bytes(words, ceil_div(columns * bits, 8)), columns


def from_pack_quantized(weight: Stored, group: int | None, symmetric: bool) -> Quantized:
    """After the weight's name, _packed is [N, K/8], _scale [N, groups], _zero_point [N/8, groups].

    Codes and zero points are signed values plus 8, which cancels.
    """
    codes, columns = _take_packed(weight, 4)
    rows, groups = codes.shape[0], _count_groups(columns, group)
    scale, zero = weight.take_floats("_scale", (rows, groups)), None
    if not symmetric:
        zeros = weight.take_words("_zero_point", (ceil_div(rows, 8), groups))
        zero = _nibbles(zeros.t(), rows).t()
    check_order(weight, "_g_idx", columns, group)
    return _int4_weight(f"{weight.prefix}_scale", codes, scale, zero, columns, group)


def to_pack_quantized(weight: Quantized) -> dict[str, Tensor]:
    """The inverse of from_pack_quantized, by the names' endings. K must be a multiple of 8."""
    assert weight.scale is not None
    tensors = {
        "_packed": weight.codes.clone().view(torch.int32),
        "_scale": weight.scale,
        "_shape": torch.tensor(weight.shape),
    }
    if weight.zero is not None:
        zero = torch.nn.functional.pad(weight.zero.t(), (0, -weight.shape[0] % 8))
        pairs = (zero[:, ::2] | zero[:, 1::2] << 4).flatten()
        tensors["_zero_point"] = pairs.view(torch.int32).view(zero.shape[0], -1).t()
    return tensors


def int8_from_pack_quantized(weight: Stored) -> Quantized:
    """Each byte is a signed value plus 128."""
    codes, columns = _take_packed(weight, 8)
    scale = weight.take("_scale", "fp32", (codes.shape[0], 1))
    return Quantized("int8-row", (codes.shape[0], columns), (codes ^ 128).view(torch.int8), scale)
