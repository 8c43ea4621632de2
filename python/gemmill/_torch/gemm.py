"""The GEMM of activations and weights, in any pair of formats that has a kernel."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .. import _contexts
from .formats import BYTE_SCALED, FORMATS, has_fast_accum, wide_name
from .gradients import refuse_gradient
from .launch import Operand, Request, aligned_input, row_operand, run
from .quantized import Quantized, as_quantized
from .registry import register
from .unpacking import scale_key


def bias_operand(bias: Tensor, n: int) -> Operand:
    return row_operand("bias", "bias", bias, n)


def scales_by_row(scale: Tensor, rows: int) -> Tensor:
    """128x128 scales as the 1x128 ones that kernels take for A, column-major as they like them."""
    return scale.t().repeat_interleave(128, dim=1)[:, :rows].t()


def gemm_keys(
    a: Tensor, b: Tensor, k: int, bias: Tensor | None, out_dtype: torch.dtype | None, fast: bool
) -> dict[str, object]:
    """Those that do not depend on the formats. Both matrices have K along their rows."""
    return {
        "op": "gemm",
        "m": a.shape[0],
        "n": b.shape[0],
        "k": k,
        "out": wide_name("out_dtype", out_dtype),
        "bias": bias is not None,
        "accum": "fast" if fast else None,
        "batch_invariant": _contexts.is_batch_invariant or None,
    }


def describe_gemm(
    a: Tensor,
    a_scale: Tensor | None,
    b: Tensor,
    b_scale: Tensor | None,
    b_scale_2: Tensor | None,
    b_indices: Tensor | None,
    b_zero: Tensor | None,
    bias: Tensor | None,
    k: int,
    a_format: str,
    b_format: str,
    layout: str,
    b_tag: str,
    scale_tag: str,
    indices_tag: str,
    fast: bool,
    out_dtype: torch.dtype,
) -> Request:
    given = [
        ("a", "input", a, ""),
        ("a.scale", "input.scale", a_scale, ""),
        ("b", "weight", b, b_tag),
        ("b.scale", "weight.scale", b_scale, scale_tag),
        ("b.scale_2", "weight.scale_2", b_scale_2, ""),
        ("b.indices", "weight.indices", b_indices, indices_tag),
        ("b.zero", "weight.zero", b_zero, ""),
    ]
    operands = [
        Operand(name, argument, matrix, tag)
        for name, argument, matrix, tag in given
        if matrix is not None
    ]
    if bias is not None:
        operands.append(bias_operand(bias, b.shape[0]))
    folded = b_tag.startswith("folded")
    keys = {
        **gemm_keys(a, b, k, bias, out_dtype, fast and has_fast_accum(a_format, folded)),
        "a": a_format,
        "b": b_format,
        "sparse": b_indices is not None,
        "packed": bool(scale_tag) or None,
        "mx": "folded" if folded else None,
        "scale_layout": None if layout == "plain" else layout,
    }
    if b_scale is not None:
        keys["scale_dtype"] = scale_key("weight.scale", b_format, b_scale, scale_tag)
    return Request(keys, operands, "m")


# The parameters of describe_gemm, as an op's schema has them.
GEMM_TENSORS = (
    "Tensor input, Tensor? input_scale, Tensor weight, Tensor? weight_scale, "
    "Tensor? weight_scale_2, Tensor? weight_indices, Tensor? weight_zero, Tensor? bias"
)
GEMM_OPTIONS = (
    "SymInt k, str input_format, str weight_format, str scale_layout, str weight_tag, "
    "str scale_tag, str indices_tag, bool fast, ScalarType out_dtype"
)

_linear_op = register(
    f"linear({GEMM_TENSORS}, {GEMM_OPTIONS}) -> Tensor",
    lambda a, *rest: run(describe_gemm, (aligned_input(a), *rest[:7]), *rest[7:])[0],
    lambda a, _, b, *rest: a.new_empty(a.shape[0], b.shape[0], dtype=rest[-1]),
)


def has_layout(q: Quantized) -> bool:
    """Only scales of one byte have a choice, and none once they are packed or folded."""
    return q.format in BYTE_SCALED and not q.tag


def _with_scales_by_row(a: Quantized) -> Quantized:
    rows = a.codes.shape[0]
    shape = FORMATS[a.format].scale_shape(rows, a.shape[-1])
    if a.stacked:
        raise ValueError(f"input is a stack in {a.format}, which only weights may be; use 1x128")
    if a.scale is None or a.scale.shape != shape:
        raise ValueError(f"input is {a.format}, so input.scale must have the shape {shape}")
    return replace(
        a, format=a.format.replace("128x128", "1x128"), scale=scales_by_row(a.scale, rows)
    )


def _check_packing(a: Quantized, b: Quantized) -> None:
    """MXFP4 has a layout for FP8 inputs alone, and they take no other."""
    if b.format != "mxfp4" or b.is_folded or b.codes.is_meta:
        return
    if a.format.startswith("fp8") != b.packed_for.startswith("fp8"):
        state = f"packed for {b.packed_for} activations" if b.packed_for else "not packed"
        raise ValueError(
            f"weight is mxfp4 that is {state}, but input is {a.format}; give a "
            f"{b.packed_for or 'bf16'} input, or use gemmill.pack(weight, activations={a.format!r})"
        )


def gemm_arguments(
    a: Quantized, b: Quantized, bias: Tensor | None, out_dtype: torch.dtype, fast: bool
) -> tuple[tuple[Tensor | None, ...], tuple[Any, ...]]:
    """GEMM_TENSORS and GEMM_OPTIONS, for an input and a weight that go together."""
    # With !=, dynamic shapes would merge the two symbols, and Inductor then uses the lost one.
    if len(b.shape) != 2 or not b.shape[1] <= a.shape[-1] <= b.shape[1]:
        raise ValueError(f"weight has the shape {b.shape}, but must have (N, {a.shape[-1]})")
    if a.tag:
        raise ValueError(f"input is packed as {a.tag}, which only weights may be")
    if a.offs is not None or b.offs is not None:
        name = "weight" if a.offs is None else "input"
        raise ValueError(f"{name} has padded groups, which only a grouped_mm that cuts K reads")
    if a.scaled_across_rows and _contexts.is_batch_invariant:
        raise ValueError(
            f"input was cast to {a.format} with a scale that depends on the batch, which "
            "batch_invariant forbids; cast it to fp8-row or fp8-1x128, or give fp8-tensor a fixed "
            "scale (a Linear's input_scale)"
        )
    if a.scale_layout != b.scale_layout and has_layout(a) and has_layout(b):
        raise ValueError(
            f"input has {a.scale_layout} scales, but weight has {b.scale_layout} ones; cast input "
            f"with scale_layout={b.scale_layout!r}"
        )
    _check_packing(a, b)
    if "128x128" in a.format and b.format.startswith("fp8"):
        a = _with_scales_by_row(a)
    layout = b.scale_layout if has_layout(b) else a.scale_layout
    return (
        (a.codes, a.scale, b.codes, b.scale, b.scale_2, b.indices, b.zero, bias),
        (
            b.shape[1],
            a.format,
            b.format,
            layout,
            b.tag,
            b.scale_tag,
            b.indices_tag,
            fast,
            out_dtype,
        ),
    )


def plain_linear(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    fast: bool,
) -> list[Tensor]:
    a, b = as_quantized("input", input), as_quantized("weight", weight)
    tensors, options = gemm_arguments(a, b, bias, out_dtype or torch.bfloat16, fast)
    result = _linear_op(*tensors, *options)
    if len(a.shape) != 2:
        result = result.view(*a.shape[:-1], b.shape[0])
    return [refuse_gradient(result, *tensors)]
