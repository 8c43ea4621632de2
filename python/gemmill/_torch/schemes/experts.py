"""Between experts that are stored one by one, and the two stacks that Experts takes.

Nothing here rounds a weight. Where the matrices' formats differ, all take one with more scales.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from ..checkpoint_tensors import unreadable
from ..formats import FORMATS, is_int4, is_tensorwise
from ..integers import SYMMETRIC_ZERO
from ..quantized import Quantized

# An expert's matrices: its gate and up, or one that stands for both, and last its down.
Expert = Sequence[Quantized]

# What checkpoints call an expert's matrices.
EXPERT_NAMES = [
    ("gate_proj", "up_proj", "down_proj"),
    ("w1", "w3", "w2"),
    ("gate_up_proj", "down_proj"),
    ("up_proj", "down_proj"),
]

_FIELDS = ("codes", "scale", "scale_2", "zero")


def with_row_scales(q: Quantized) -> Quantized:
    """Each row gets a copy of the scales that it shared."""
    rows, height = q.shape[0], FORMATS[q.format].block[0]
    if q.scale is None or height == 1:
        return q
    format = q.format.replace("tensor", "row").replace("128x128", "1x128")
    return replace(q, format=format, scale=q.scale.repeat_interleave(height or rows, 0)[:rows])


def with_zero_points(q: Quantized) -> Quantized:
    if q.zero is not None or q.scale is None or not is_int4(q.format):
        return q
    zero = torch.full_like(q.scale, SYMMETRIC_ZERO, dtype=torch.uint8)
    return replace(q, format=f"{q.format}-zp", zero=zero)


def _scales_join(expert: Expert) -> bool:
    """Whether the gate's scales and the up's are also those of the two as one matrix."""
    *first, _ = expert
    gate, up = first[0], first[-1]
    if gate is up or gate.scale is None or up.scale is None:
        return True
    if is_tensorwise(gate.format):
        return torch.equal(gate.scale, up.scale)
    return gate.shape[0] % FORMATS[gate.format].block[0] == 0


def _in_one_format(name: str, experts: Sequence[Expert]) -> Sequence[Expert]:
    def formats() -> list[str]:
        return sorted({q.format for expert in experts for q in expert})

    for q in (q for expert in experts for q in expert):
        if q.tag or q.scale_layout != "plain":
            raise unreadable(f"{name}, whose experts have the layout {q.tag or q.scale_layout}")
    if len(formats()) > 1 or not all(map(_scales_join, experts)):
        experts = [[*map(with_row_scales, expert)] for expert in experts]
    if len(formats()) > 1:
        experts = [[*map(with_zero_points, expert)] for expert in experts]
    if len(formats()) > 1:
        raise unreadable(f"{name}, whose experts mix {' and '.join(formats())}")
    return experts


def _share_tensor_scale(name: str, expert: Expert, is_linear_in_up: bool) -> Expert:
    """NVFP4's up takes the gate's scale for the tensor, and down makes up for the difference."""
    if len(expert) != 3:
        return expert
    gate, up, down = expert
    if gate.scale_2 is None or up.scale_2 is None or down.scale_2 is None:
        return expert
    if not (is_linear_in_up or torch.equal(gate.scale_2, up.scale_2)):
        raise unreadable(f"{name}, whose gate and up differ in their global scale, before a clamp")
    ratio = torch.where(up.scale_2 == gate.scale_2, 1, up.scale_2.double() / gate.scale_2)
    return gate, up, replace(down, scale_2=(down.scale_2 * ratio).float())


def _concatenate(tensors: list[Tensor]) -> Tensor:
    """As bytes, which every device can copy."""
    dtype = tensors[0].dtype
    if any(each.dtype != dtype for each in tensors):
        raise ValueError("the scales of its experts differ in their dtype")
    return torch.cat(
        [each.view(torch.uint8) if dtype.itemsize == 1 else each for each in tensors]
    ).view(dtype)


def stack_matrices(groups: list[Expert]) -> Quantized:
    """Each group's matrices lie one below the other, and share any scale for the tensor."""
    first, parts = groups[0][0], dict[str, Any]()
    for field in (each for each in _FIELDS if getattr(first, each) is not None):
        is_shared = field == "scale_2" or (field == "scale" and is_tensorwise(first.format))
        matrices = [q for group in groups for q in (group[:1] if is_shared else group)]
        parts[field] = _concatenate([getattr(q, field) for q in matrices])
    shape = len(groups), sum(q.shape[0] for q in groups[0]), first.shape[1]
    return Quantized(first.format, shape, stacked=True, **parts)


def stack_experts(
    name: str, experts: Sequence[Expert], is_linear_in_up: bool
) -> tuple[Quantized, Quantized]:
    """gate_up and down. `is_linear_in_up` says that up has no bias, and meets no clamp."""
    shapes = {tuple(q.shape for q in expert) for expert in experts}
    if len(shapes) > 1 or len({q.shape for q in experts[0][:-1]}) > 1:
        raise ValueError(f"the experts of {name} differ in their shapes")
    experts = _in_one_format(name, experts)
    experts = [_share_tensor_scale(name, each, is_linear_in_up) for each in experts]
    return stack_matrices([each[:-1] for each in experts]), stack_matrices(
        [each[-1:] for each in experts]
    )


def split_stack(q: Quantized, count: int) -> list[Quantized]:
    """Views of a stack, as `count` matrices for each expert. No block may lie across two."""
    experts, rows, columns = q.shape
    parts: dict[str, Sequence[Tensor]] = {}
    for field in _FIELDS:
        tensor = getattr(q, field)
        if field == "scale_2" or (field == "scale" and is_tensorwise(q.format)):
            tensor = None if tensor is None else tensor.repeat_interleave(count, 0)
        if tensor is not None:
            parts[field] = tensor.chunk(experts * count)
    return [
        Quantized(
            q.format, (rows // count, columns), **dict[str, Any](zip(parts, each, strict=True))
        )
        for each in zip(*parts.values(), strict=True)
    ]
