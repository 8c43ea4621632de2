"""gemmill.linear, which takes the plain op unless it is given an epilogue."""

from typing import Any, overload

import torch
from torch import Tensor

from .epilogues import fused_linear
from .gemm import plain_linear
from .quantized import Quantized
from .shortcut import shortcut


@overload
def linear(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None = None,
    *,
    out_format: str,
    **keywords: Any,
) -> Quantized: ...


@overload
def linear(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None = None,
    **keywords: Any,
) -> Tensor: ...


def linear(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None = None,
    *,
    out_dtype: torch.dtype | None = None,
    use_fast_accum: bool = False,
    **fused: Any,  # Not spelt out, because each default would cost the plain call host time.
) -> Tensor | Quantized:
    """input @ weight.T + bias, with any leading dimensions. It casts no operand.

    These keywords are fused into the kernel, in this order. docs/python.md describes them.

        activation, swiglu_limit, swiglu_alpha, swiglu_beta    such as "gelu" or "swiglu"
        epilogue, epilogue_args    a C expression of x, and the tensors that it reads, by name
        add                        a tensor to add, which may be `out`
        out_format, out_scale      a cast, which makes the result a Quantized
        out                        the tensor to write

    `out_dtype` is by default that of `out` or `add`, or else bf16.
    """
    if fused:
        return fused_linear(input, weight, bias, out_dtype, use_fast_accum, **fused)
    return shortcut(plain_linear, input, weight, bias, out_dtype, use_fast_accum)[0]
