"""The grouped GEMM, with the arguments of torch._grouped_mm."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .formats import DTYPES, HALF
from .gemm import GEMM_OPTIONS, GEMM_TENSORS, describe_gemm, gemm_arguments
from .gradients import refuse_gradient
from .launch import (
    LARGEST_EXTENT,
    Operand,
    Request,
    aligned_input,
    dense_alignment,
    group_operand,
    run,
)
from .padding import pad_groups
from .quantized import (
    Quantized,
    as_quantized,
    as_stacked,
    require_offsets,
    require_shape,
    require_unquantized,
    row_major,
)
from .registry import register
from .shortcut import shortcut


def _describe(*arguments: Any) -> Request:
    *tensors, bias, vector, options, groups, grouping, expected_m = arguments
    unbiased: tuple[Any, ...] = *tensors, None, *options
    keys, given, *_ = describe_gemm(*unbiased)
    operands = [each._replace(argument=each.argument.replace("weight", "mat2")) for each in given]
    if bias is not None:
        operands.append(Operand("bias", "bias", bias))
    if vector is not None:
        names = ("counts", "counts") if grouping == "masked" else ("offsets", "offs")
        operands.append(group_operand(*names, vector))
    keys |= {"bias": bias is not None, "groups": groups, "grouping": grouping}
    m, n = tensors[0].shape[0], tensors[2].shape[0]
    if grouping == "k":
        # K is a range, which promises nothing. But padded rows are aligned, so D's decide.
        keys["align"] = dense_alignment(n, DTYPES[str(keys["out"])])
        return Request(keys, operands, "k", banded=False)
    keys["n"] = n // groups
    if grouping == "offsets":
        return Request(keys, operands, "m")
    if expected_m is not None:  # Each value is a problem of its own, so they must be few.
        keys["expected_m"] = 1 << (max(expected_m, 1) - 1).bit_length()
    return Request(keys | {"m": m // groups}, operands, "m", most=LARGEST_EXTENT // groups)


def _run(a: Tensor, *rest: Any) -> Tensor:
    return run(_describe, (aligned_input(a), *rest[:8]), rest[8:17], *rest[17:])[0]


def _fake(a: Tensor, _: object, b: Tensor, *rest: Any) -> Tensor:
    out_dtype, groups, grouping = rest[-4:-1]
    if grouping == "k":
        return a.new_empty(groups * a.shape[0], b.shape[0], dtype=out_dtype)
    return a.new_empty(a.shape[0], b.shape[0] // groups, dtype=out_dtype)


_op = register(
    f"grouped_mm({GEMM_TENSORS}, Tensor? offs, {GEMM_OPTIONS}, int groups, str grouping, "
    "SymInt? expected_m) -> Tensor",
    _run,
    _fake,
)


def find_grouping(input: Tensor | Quantized, mat2: Tensor | Quantized, is_masked: bool) -> str:
    """The library's name for it, from the operands' dimensions."""
    for name, each in ("input", input), ("mat2", mat2):
        if not isinstance(each, Tensor | Quantized):
            raise TypeError(f"{name} is a {type(each).__name__}, but must be a tensor")
        if len(each.shape) not in (2, 3):
            raise ValueError(f"{name} has {len(each.shape)} dimensions, but must have 2 or 3")
    if len(input.shape) == 3 and len(mat2.shape) == 2:
        raise ValueError(
            "a 3-D input with a 2-D mat2 is the mode that cuts N, which gemmill lacks; for the "
            "transpose of that result, multiply mat2.t() by input.transpose(1, 2)"
        )
    if len(input.shape) == 3:
        return "masked" if is_masked else "batched"
    if is_masked:
        raise ValueError("counts is for a 3-D input, whose groups have equal room; give offs")
    return "offsets" if len(mat2.shape) == 3 else "k"


def _k_major(argument: str, operand: Tensor | Quantized) -> Quantized:
    q = as_quantized(argument, operand)
    return replace(q, codes=row_major(q.codes))


def _cut_rows(
    input: Tensor | Quantized, weights: Tensor | Quantized, argument: str, vector: Tensor | None
) -> tuple[Quantized, Quantized]:
    """The operands of any grouping but k. `vector` has its offsets or counts."""
    a, b = _k_major("input", input), as_stacked("mat2", _k_major("mat2", weights))
    if len(a.shape) == 3:
        a = as_stacked("input", a)
        if a.shape[0] != b.shape[0]:
            raise ValueError(f"input has {a.shape[0]} groups, but mat2 has {b.shape[0]}")
    if vector is not None:
        require_offsets(argument, vector)
        require_shape(argument, vector, b.shape[:1])
    return a, b


def multiply_groups(
    input: Tensor | Quantized,
    mat2: Tensor | Quantized,
    offs: Tensor | None,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    fast: bool,
    counts: Tensor | None,
    expected_m: int | None,
) -> list[Tensor]:
    grouping = find_grouping(input, mat2, counts is not None)
    weights = mat2.transpose(-2, -1) if isinstance(mat2, Tensor) else mat2
    # Not with !=, for the reason that gemm_arguments gives.
    if not weights.shape[-1] <= input.shape[-1] <= weights.shape[-1]:
        hint = "" if isinstance(mat2, Tensor) else "; a Quantized has K as its last dimension"
        raise ValueError(
            f"mat2 has {weights.shape[-1]} values along K, but input has {input.shape[-1]}{hint}"
        )
    if grouping == "offsets" and offs is None:
        raise ValueError("offs is None, but a 2-D input needs the end of each group's rows")
    if len(input.shape) == 3 and offs is not None:
        raise ValueError("offs is given, but the groups of a 3-D input are its first dimension")
    if expected_m is not None and counts is None:
        raise ValueError("expected_m is given, but applies only with counts")

    vector = offs if counts is None else counts
    if grouping == "k":
        a, b, vector = pad_groups(input, weights, offs)
        groups = vector.shape[0]
        shape = [groups, a.shape[0], b.shape[0]]
    else:
        a, b = _cut_rows(input, weights, "offs" if counts is None else "counts", vector)
        groups, shape = b.shape[0], [*a.shape[:-1], b.shape[1]]
    if bias is not None:
        require_unquantized("bias", bias)
        require_shape("bias", bias, (groups, shape[-1]))
    out_dtype = out_dtype or (a.codes.dtype if a.codes.dtype in HALF else torch.bfloat16)
    tensors, options = gemm_arguments(a, replace(b, shape=b.shape[-2:]), bias, out_dtype, fast)
    result = _op(*tensors, vector, *options, groups, grouping, expected_m)
    return [refuse_gradient(result.view(shape), *tensors)]


def grouped_mm(
    input: Tensor | Quantized,
    mat2: Tensor | Quantized,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    *,
    use_fast_accum: bool = False,
    counts: Tensor | None = None,
    expected_m: int | None = None,
) -> Tensor:
    """In place of torch._grouped_mm. `offs` has the end of each group, and `bias` is [E, N].

        [M, K] by [E, K, N]       offs cuts M, and the result is [M, N]
        [E, M, K] by [E, K, N]    the result is [E, M, N]; with `counts`, only so many rows of each
        [M, K] by [K, N]          offs cuts K, and the result is [E, M, N]

    A Quantized has K last, so as mat2 it is [E, N, K] or [N, K]. Rows of no group are not written.
    """
    options = out_dtype, use_fast_accum, counts, expected_m
    return shortcut(multiply_groups, input, mat2, offs, bias, *options)[0]
