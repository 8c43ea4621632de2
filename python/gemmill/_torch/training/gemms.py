"""The three GEMMs of a linear layer y = x wᵀ, on operands that were cast for a recipe."""

import ctypes
from typing import Any

import torch
from torch import Tensor

from ..._library import TensorInfo, c_text, call, spell
from ..formats import has_fast_accum
from ..gemm import gemm_keys
from ..launch import FULL_ALIGNMENT, Operand, Request, dense_alignment, row_operand, run
from ..quantized import Quantized
from ..registry import register
from ..shortcut import shortcut
from .recipes import Recipe, gpu_for

# One kernel serves every token count up to this, and another every count up to 8 times as many.
_FIRST_BAND = 8192


def _most_tokens(tokens: int) -> int:
    """The end of a range of K. Its kernel is chosen for that end, so it should not be far off."""
    most = _FIRST_BAND
    while most < tokens:
        most *= 8
    return most


def _describe_fold(codes: Tensor, scale: Tensor, format: str, over_tokens: bool) -> Request:
    rows, columns = codes.shape
    keys = {"op": "pack", "rows": rows, "cols": columns, "b": format, "mx": "folded"}
    operands = [Operand("q", "b", codes), Operand("q.scale", "b.scale", scale)]
    ranged = "cols" if over_tokens else None
    return Request(keys | {"align": FULL_ALIGNMENT}, operands, ranged, False, padded=("b",))


def _folded_tag(format: str, place: torch.device) -> str:
    """That of the layout which folding writes on this GPU."""
    problem = c_text(spell({"op": "gemm", "m": 1, "n": 1, "k": 1, "b": format, "mx": "folded"}))
    infos, count = (TensorInfo * 8)(), ctypes.c_size_t()
    call("problem_tensors", problem, c_text(gpu_for(place)), infos, len(infos), ctypes.byref(count))
    return next(str(each.tag.decode()) for each in infos if each.name == b"b")


def _describe(
    a: Tensor,
    a_scale: Tensor,
    b: Tensor,
    b_scale: Tensor,
    bias: Tensor | None,
    a_format: str,
    b_format: str,
    folded: bool,
    fast: bool,
    over_tokens: bool,
    out_dtype: torch.dtype,
) -> Request:
    k, n = a.shape[1], b.shape[0]
    keys = gemm_keys(a, b, k, bias, out_dtype, fast)
    keys |= {"a": a_format, "b": b_format, "mx": "folded" if folded else None}
    operands = [
        Operand("a", "a", a),
        Operand("a.scale", "a.scale", a_scale),
        Operand("b", "b", b, _folded_tag(b_format, b.device) if folded else ""),
        Operand("b.scale", "b.scale", b_scale),
    ]
    if bias is not None:
        operands.append(row_operand("bias", "bias", bias, n))
    # The rows of both operands are padded, so those of the result decide the alignment.
    keys["align"] = dense_alignment(n, out_dtype)
    if over_tokens:
        return Request(keys | {"batch_invariant": None}, operands, "k", False, _most_tokens(k))
    return Request(keys, operands, "m")


def _run(a: Tensor, a_scale: Tensor, b: Tensor, b_scale: Tensor, *rest: Any) -> Tensor:
    bias, _, b_format, folded, _, over_tokens, out_dtype = rest
    if over_tokens and not a.shape[1]:
        return a.new_zeros(a.shape[0], b.shape[0], dtype=out_dtype)
    if folded:
        b, b_scale = run(_describe_fold, (b, b_scale), b_format, over_tokens)
    return run(_describe, (a, a_scale, b, b_scale, bias), *rest[1:])[0]


_op = register(
    "training_mm(Tensor a, Tensor a_scale, Tensor b, Tensor b_scale, Tensor? bias, str a_format, "
    "str b_format, bool folded, bool fast, bool over_tokens, ScalarType out_dtype) -> Tensor",
    _run,
    lambda a, _, b, *rest: a.new_empty(a.shape[0], b.shape[0], dtype=rest[-1]),
)


def _multiply(a: Quantized, b: Quantized, bias: Tensor | None, *options: Any) -> list[Tensor]:
    return [_op(a.codes, a.scale, b.codes, b.scale, bias, a.format, b.format, *options)]


def forward_gemm(
    recipe: Recipe, x: Quantized, w: Quantized, bias: Tensor | None, dtype: torch.dtype
) -> Tensor:
    """y, of that dtype, which the bias must have too. Only this GEMM accumulates fast."""
    fast = has_fast_accum(x.format, recipe.folded)
    return shortcut(_multiply, x, w, bias, recipe.folded, fast, False, dtype)[0]


def input_gradient(recipe: Recipe, dy: Quantized, w_t: Quantized, dtype: torch.dtype) -> Tensor:
    """dx = dy w. `w_t` is the transposed cast of w."""
    return shortcut(_multiply, dy, w_t, None, recipe.folded, False, False, dtype)[0]


def weight_gradient(recipe: Recipe, dy_t: Quantized, x_t: Quantized, dtype: torch.dtype) -> Tensor:
    """dw = dyᵀ x, from the transposed casts of both. It sums over the tokens."""
    return shortcut(_multiply, dy_t, x_t, None, recipe.folded, False, True, dtype)[0]
