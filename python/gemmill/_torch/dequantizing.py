"""From codes and scales back to values."""

import torch
from torch import Tensor

from .formats import is_tensorwise, scale_type, stack_keys, wide_name
from .gradients import refuse_gradient
from .launch import LARGEST_EXTENT, Operand, Request, run
from .quantized import Quantized, as_quantized, stack_size
from .registry import register
from .shortcut import shortcut
from .unpacking import unpack


def _describe_inverse(
    codes: Tensor,
    scale: Tensor | None,
    scale_2: Tensor | None,
    zero: Tensor | None,
    columns: int,
    stack: int,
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
        "rows": codes.shape[0] // (stack or 1),
        "cols": columns,
        "out": wide_name("dtype", dtype),
        "format": format,
        "scale_layout": None if layout == "plain" else layout,
        "inverse": True,
        **stack_keys(stack),
    }
    if scale is not None:
        keys["scale_dtype"] = scale_type("the dtype of q.scale", format, scale.dtype)
    return Request(keys, operands, "rows", most=LARGEST_EXTENT // (stack or 1))


_dequantize_op = register(
    "dequantize(Tensor codes, Tensor? scale, Tensor? scale_2, Tensor? zero, SymInt columns, "
    "int stack, str format, str scale_layout, ScalarType dtype) -> Tensor",
    lambda *arguments: run(_describe_inverse, arguments[:4], *arguments[4:])[0],
    lambda codes, *rest: codes.new_empty(codes.shape[0], rest[3], dtype=rest[-1]),
)


def _dequantize(q: Quantized | Tensor, dtype: torch.dtype) -> list[Tensor]:
    q = unpack(as_quantized("q", q))
    if q.tag:
        raise ValueError(f"q is packed as {q.tag}, which only a GEMM reads")
    if q.offs is not None:
        raise ValueError("q has padded groups, which only grouped_mm reads")
    options = q.shape[-1], stack_size(q), q.format, q.scale_layout, dtype
    values = _dequantize_op(q.codes, q.scale, q.scale_2, q.zero, *options)
    return [refuse_gradient(values.view(q.shape), q.codes, q.scale, q.scale_2)]


def dequantize(q: Quantized | Tensor, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    """The values of what `cast`, `pack` or torchao made."""
    return shortcut(_dequantize, q, dtype)[0]
