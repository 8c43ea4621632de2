"""torch._scaled_mm's arguments, from which the formats are inferred."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .formats import FORMATS, ceil_div, has_fast_accum, holds, is_mx
from .gemm import bias_operand, gemm_keys, scales_by_row
from .gradients import refuse_gradient, refuse_gradient_now
from .internals import increment_versions
from .launch import Operand, Request, aligned_input, breaks_invariance, run
from .registry import register
from .shortcut import shortcut

# What one fp32 scale covers in input and in mat2, in the order in which they are tried.
BLOCK_PAIRS = [
    ((0, 0), (0, 0)),
    ((1, 0), (1, 0)),
    ((0, 0), (1, 0)),
    ((1, 0), (0, 0)),
    ((1, 128), (128, 128)),
    ((1, 128), (1, 128)),
    ((1, 128), (1, 0)),
    ((1, 128), (0, 0)),
    ((1, 32), (1, 32)),
]

_Reading = tuple[str, Tensor]  # a format, and the scales as a matrix in that format


def _padded(blocks: int) -> int:
    """PyTorch lets 128x128 scales be padded along K, for cuBLAS."""
    return 4 * ceil_div(blocks, 4)


def _readings(
    names: tuple[str, str], codes: Tensor, scale: Tensor, k: int
) -> dict[tuple[int, int], _Reading]:
    """By block, each way in which row-major codes and their scales make sense."""
    formats = {
        name: each
        for name, each in FORMATS.items()
        if each.scale and not each.is_two_level and codes.dtype != torch.uint8
        if holds(codes.dtype, each.element)
    }
    if not formats:
        raise TypeError(f"{names[0]} has the dtype {codes.dtype}, but must have FP8, FP4 or int8")
    if scale.dtype not in (torch.float32, torch.float8_e8m0fnu):
        raise TypeError(
            f"{names[1]} has the dtype {scale.dtype}, but must have torch.float32, or for MX "
            "float8_e8m0fnu"
        )
    readings = {}
    for name, each in formats.items():
        mx = each.scale == "e8m0"
        shape = each.scale_shape(codes.shape[0], k, "blocked" if mx else "plain")
        if mx != (scale.dtype == torch.float8_e8m0fnu):
            continue
        if mx or each.block == (0, 0):
            if scale.numel() == shape[1] and scale.is_contiguous():
                readings[each.block] = name, scale.view(shape)
            continue
        matrix = scale.t() if names[0] == "mat2" and scale.dim() == 2 else scale
        padded = (shape[0], _padded(shape[1])) if each.block[0] > 1 else shape
        if matrix.shape in (shape, padded):
            readings[each.block] = name, matrix[:, : shape[1]]
    return readings


def _infer(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, k: int) -> list[_Reading]:
    of_a = _readings(("input", "scale_a"), a, scale_a, k)
    of_b = _readings(("mat2", "scale_b"), b, scale_b, k)
    for first, second in BLOCK_PAIRS:
        if first in of_a and second in of_b:
            return [of_a[first], of_b[second]]
    m, n, blocks = a.shape[0], b.shape[0], ceil_div(k, 128)
    mx_sizes = [FORMATS["mxfp8"].scale_shape(rows, k, "blocked")[1] for rows in (m, n)]
    raise ValueError(
        f"scale_a and scale_b have the shapes {tuple(scale_a.shape)} and {tuple(scale_b.shape)}, "
        f"but must have one value each; or {m, 1} and {1, n}; or {m, blocks} and "
        f"{blocks, ceil_div(n, 128)}, {blocks, n}, {1, n} or one value; or "
        f"{ceil_div(m, 128), blocks} and {blocks, n}; or for MX, {mx_sizes[0]} and {mx_sizes[1]} "
        "contiguous values in the blocked layout"
    )


def _describe(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None,
    out: Tensor | None,
    out_dtype: torch.dtype | None,
    fast: bool,
) -> Request:
    given = {"input": input, "mat2": mat2, "scale_a": scale_a, "scale_b": scale_b}
    for name, each in given.items():
        if each is None:  # The dispatcher lets that through.
            raise TypeError(f"{name} is None, but must be a tensor")
    for name, matrix in (("input", input), ("mat2", mat2)):
        if matrix.dim() != 2:
            raise ValueError(f"{name} has {matrix.dim()} dimensions, but must be a matrix")
    a, b = input, mat2.t()
    k, b_k = (each.shape[1] * (2 if each.dtype == torch.float4_e2m1fn_x2 else 1) for each in (a, b))
    if b_k != k:
        raise ValueError(f"mat2 has {b_k} values along K, but input has {k}")
    if b.shape[0] and b.shape[1] > 1 and b.stride(1) != 1:
        raise ValueError(
            f"mat2 has the strides {mat2.stride()}, but must be column-major, as weight.t() is"
        )
    (a_format, a_scale), (b_format, b_scale) = _infer(a, b, scale_a, scale_b, k)
    operands = [
        Operand("a", "input", a),
        Operand("b", "mat2", b),
        Operand("a.scale", "scale_a", a_scale),
        Operand("b.scale", "scale_b", b_scale),
    ]
    if bias is not None:
        flat = bias.numel() == b.shape[0] and bias.is_contiguous()  # PyTorch takes any shape.
        operands.append(bias_operand(bias.view(b.shape[0]) if flat else bias, b.shape[0]))
    if out is not None:
        operands.append(Operand("d", "out", out))
    keys = {
        **gemm_keys(a, b, k, bias, out_dtype, fast and has_fast_accum(a_format, False)),
        "a": a_format,
        "b": b_format,
        "scale_layout": "blocked" if is_mx(a_format) else None,
    }
    return Request(keys, operands, "m")


def _repeat_scale_a(a: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor) -> Tensor:
    """128x128 scales become 1x128 ones. Any others stay as they are, for _infer to check."""
    if not all(each is not None and each.dim() == 2 for each in (a, mat2, scale_a, scale_b)):
        return scale_a
    (m, k), (down, across) = a.shape, scale_a.shape
    if down == m or down * across == 1 or scale_a.dtype != torch.float32:
        return scale_a
    blocks = ceil_div(k, 128)
    fits = down == ceil_div(m, 128) and across in (blocks, _padded(blocks))
    if fits and scale_b.shape == (blocks, mat2.shape[1]):
        return scales_by_row(scale_a[:, :blocks], m)
    return scale_a


def _run(a: Tensor, mat2: Tensor, scale_a: Tensor, scale_b: Tensor, *rest: Any) -> list[Tensor]:
    bias, out, out_dtype, fast = rest
    scale_a = _repeat_scale_a(a, mat2, scale_a, scale_b)
    return run(_describe, (aligned_input(a), mat2, scale_a, scale_b, bias, out), out_dtype, fast)


def _run_into(*arguments: Any) -> None:
    *operands, out, out_dtype, fast = arguments
    aligned = out.new_empty(out.shape) if breaks_invariance(out) else out
    _run(*operands, aligned, out_dtype, fast)
    if aligned is not out:
        out.copy_(aligned)


_OPERANDS = "Tensor input, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias"
_OPTIONS = "ScalarType? out_dtype, bool use_fast_accum"

_op = register(
    f"scaled_mm({_OPERANDS}, {_OPTIONS}) -> Tensor",
    lambda *arguments: _run(*arguments[:5], None, *arguments[5:])[0],
    lambda a, b, *rest: a.new_empty(a.shape[0], b.shape[1], dtype=rest[-2]),
)
_op_into = register(
    f"scaled_mm_into({_OPERANDS}, Tensor(a!) out, {_OPTIONS}) -> ()", _run_into, lambda *_: None
)


def _multiply(*arguments: Any) -> list[Tensor]:
    return [refuse_gradient(_op(*arguments), *arguments[:5])]


def _multiply_into(*arguments: Any) -> list[Tensor]:
    *operands, out, out_dtype, fast = arguments
    refuse_gradient_now(*[each for each in arguments if isinstance(each, Tensor)])
    if torch.compiler.is_compiling() and operands[2].dtype == torch.float8_e8m0fnu:
        # Inductor cannot lower an op that both takes E8M0 and writes to an argument.
        result = _op(*operands, out_dtype or out.dtype, fast)
        if out.shape != result.shape or out.dtype != result.dtype:
            raise ValueError("out must have the shape and dtype of the result")
        out.copy_(result)
    else:
        _op_into(*operands, out, out_dtype or out.dtype, fast)
    return []


def scaled_mm(
    input: Tensor,
    mat2: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    scale_result: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    *,
    out: Tensor | None = None,
) -> Tensor:
    """In place of torch._scaled_mm, for results of bf16, fp16 or fp32."""
    if scale_result is not None:
        raise ValueError("scale_result is for an FP8 result, which gemmill does not make")
    if out is None:
        return shortcut(_multiply, input, mat2, scale_a, scale_b, bias, out_dtype, use_fast_accum)[
            0
        ]
    shortcut(_multiply_into, input, mat2, scale_a, scale_b, bias, out, out_dtype, use_fast_accum)
    if not is_dynamo_compiling():
        increment_versions((out,))  # So that a backward pass which saved its old values fails.
    return out
