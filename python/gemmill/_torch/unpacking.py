"""The way back from `pack`. It is an op, because compiled code may read a layer's weight."""

import torch
from torch import Tensor

from .formats import DTYPES, FORMATS, scale_type, stack_keys, tensors_of
from .launch import Operand, Request, run
from .quantized import Quantized, as_quantized, stack_size
from .registry import register


def packing_keys(
    format: str, activations: str, layout: str, scale_dtype: torch.dtype
) -> dict[str, object]:
    """Those that op=pack and op=unpack share. `layout` and `scale_dtype` are of unpacked scales."""
    return {
        "a": activations,
        "b": format,
        "scale_layout": layout,
        "scale_dtype": scale_type("the dtype of weight.scale", format, scale_dtype),
    }


def _describe(
    codes: Tensor,
    scale: Tensor,
    row_scale: Tensor | None,
    columns: int,
    stack: int,
    format: str,
    activations: str,
    layout: str,
    scale_dtype: torch.dtype,
    tag: str,
    scale_tag: str,
) -> Request:
    operands = [
        Operand("b", "weight", codes, tag),
        Operand("b.scale", "weight.scale", scale, scale_tag),
    ]
    if row_scale is not None:
        operands.append(Operand("b.scale_2", "weight.scale_2", row_scale))
    keys = packing_keys(format, activations, layout, scale_dtype)
    size = {"rows": codes.shape[0] // (stack or 1), "cols": columns, "groups": stack or None}
    return Request({"op": "unpack", **size, **keys}, operands)


def _fake(
    codes: Tensor,
    scale: Tensor,
    row_scale: Tensor | None,
    columns: int,
    stack: int,
    format: str,
    activations: str,
    layout: str,
    scale_dtype: torch.dtype,
    *tags: str,
) -> list[Tensor]:
    """What the format's cast writes, but for a scale of the tensor."""
    specs = tensors_of(op="cast", format=format, scale_layout=layout, **stack_keys(stack))
    return [
        specs[name].new_empty(codes, codes.shape[0] // (stack or 1), columns).to(dtype)
        for name, dtype in (("q", codes.dtype), ("q.scale", scale_dtype), ("q.zero", torch.uint8))
        if name in specs
    ]


_op = register(
    "unpack(Tensor codes, Tensor scale, Tensor? row_scale, SymInt columns, int stack, "
    "str format, str activations, str scale_layout, ScalarType scale_dtype, str tag, "
    "str scale_tag) -> Tensor[]",
    lambda *arguments: run(_describe, arguments[:3], *arguments[3:]),
    _fake,
)


def _scale_dtype_of(format: str, scale_tag: str) -> torch.dtype:
    """Packed scales are bytes. Where a format has a choice of type, their tag begins with it."""
    return DTYPES["fp16" if scale_tag.startswith("fp16") else str(FORMATS[format].scale)]


def scale_key(argument: str, format: str, scale: Tensor, scale_tag: str) -> str | None:
    """The key scale-dtype, for weights that may be packed."""
    dtype = _scale_dtype_of(format, scale_tag) if scale_tag else scale.dtype
    return scale_type(f"the dtype of {argument}", format, dtype)


def unpack(weight: Quantized | Tensor) -> Quantized:
    """The codes and scales that `pack` was given, bit for bit. Other weights stay as they are."""
    q = as_quantized("weight", weight)
    if not q.packed_for:
        return q
    row_scale, scale_2 = (None, q.scale_2) if FORMATS[q.format].is_two_level else (q.scale_2, None)
    codes, scale, *zeros = _op(
        *(q.codes, q.scale, row_scale, q.shape[-1], stack_size(q)),
        *(q.format, q.packed_for, q.scale_layout),
        *(_scale_dtype_of(q.format, q.scale_tag), q.tag, q.scale_tag),
    )
    zero = zeros[0] if zeros else None
    return Quantized(
        q.format, q.shape, codes, scale, scale_2, None, q.scale_layout, zero=zero, stacked=q.stacked
    )
