"""The keywords of `linear` that make its epilogue: checking them, and calling the ops."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from .formats import FORMATS, find_format, is_tensorwise
from .fused_gemm import Fusion, fused_op, fused_op_into
from .gemm import gemm_arguments
from .gradients import refuse_gradient, refuse_gradient_now
from .internals import increment_versions
from .quantized import Quantized, as_matrix, as_quantized, require_shape, require_unquantized
from .shortcut import shortcut


def check_activation(activation: str | None, swiglu_beta: float | None) -> None:
    """The library checks the rest."""
    if not isinstance(activation, str | None):
        raise TypeError(f"activation is {activation!r}, but must be a name, such as 'gelu'")
    if activation in FORMATS:
        raise ValueError(
            f"activation is {activation!r}, but must be a function, such as 'gelu'; for that "
            f"format, cast the input, or pass activations={activation!r} to convert or Linear"
        )
    if swiglu_beta not in (None, 0, 1):
        raise ValueError(f"swiglu_beta is {swiglu_beta!r}, but must be 0 or 1")


def _check_out_format(format: str | None, scale: Tensor | None, out: Tensor | None) -> None:
    if format is not None and not find_format("out_format", format).scale:
        raise ValueError(f"out_format is {format!r}, which has no scale; use out_dtype for that")
    if format is not None and out is not None:
        raise ValueError("out is given, but with out_format the result is a new Quantized")
    takes_scale = format is not None and is_tensorwise(format)
    if takes_scale and scale is None:
        raise ValueError(
            f"out_format is {format!r}, whose scale cannot be found before the whole result is; "
            "give it as out_scale, or use 'fp8-1x128'"
        )
    if scale is not None and not takes_scale:
        raise ValueError(f"out_scale is for out_format='fp8-tensor', not for {format!r}")


def _declare(name: str, tensor: Tensor, leading: tuple[int, ...]) -> tuple[str, Tensor]:
    """A tensor that the expression reads has the kind as which it would broadcast."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise ValueError(f"epilogue_args has the key {name!r}, but must have names of C variables")
    argument = f"epilogue_args[{name!r}]"
    require_unquantized(argument, tensor)
    if leading and tuple(tensor.shape) == (*leading, 1):
        return f"{name}:row", as_matrix(argument, tensor)
    if tensor.numel() == 1:
        return f"{name}:scalar", tensor
    if tensor.dim() == 1 or (tensor.dim() == 2 and tensor.shape[0] == 1):
        return f"{name}:col", tensor
    raise ValueError(
        f"{argument} has the shape {tuple(tensor.shape)}, but must be one value, a vector with one "
        f"for each column, or {(*leading, 1)} with one for each row"
    )


def _write(
    out: Tensor, add: Tensor | None, accumulates: bool, shared: Sequence[Any], has_e8m0: bool
) -> None:
    if has_e8m0 and torch.compiler.is_compiling():
        # Inductor cannot lower an op that both takes E8M0 and writes to an argument.
        [result] = fused_op(*shared, add, None)
        if out.shape[-1] != result.shape[1] or out.dtype != result.dtype:
            raise ValueError("out must have the shape and dtype of the result")
        out.copy_(result.view(out.shape))
    else:
        fused_op_into(*shared, None if accumulates else add, out, accumulates)


def _call_op(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    fast: bool,
    add: Tensor | None,
    out: Tensor | None,
    out_scale: Tensor | None,
    activation: str | None,
    limit: float | None,
    alpha: float | None,
    beta: float | None,
    out_format: str | None,
    epilogue: str | None,
    names: tuple[str, ...],
    *read: Tensor,
) -> list[Tensor]:
    """Returns the result; or with `out_format`, its codes and any new scales; or with `out`, []."""
    a, b = as_quantized("input", input), as_quantized("weight", weight)
    leading = tuple(a.shape[:-1])
    check_activation(activation, beta)
    _check_out_format(out_format, out_scale, out)
    if not isinstance(epilogue, str | None):
        raise TypeError(f"epilogue is {epilogue!r}, but must be the text of a C expression")
    if out_scale is not None:
        require_unquantized("out_scale", out_scale)
    for name, each in ("out", out), ("add", add):
        if each is not None:
            require_unquantized(name, each)
            require_shape(name, each, (*leading, *each.shape[-1:]))
            out_dtype = out_dtype or each.dtype

    tensors, options = gemm_arguments(a, b, bias, out_dtype or torch.bfloat16, fast)
    declared = [_declare(name, each, leading) for name, each in zip(names, read, strict=True)]
    declarations = ",".join([text for text, _ in declared]) or None
    beta = None if beta is None else int(beta)
    fusion = Fusion(activation, limit, alpha, beta, out_format, epilogue, declarations)
    shared = *tensors, *options, *fusion, [each for _, each in declared]
    inputs = *tensors, *read, add, out_scale
    c = None if add is None else as_matrix("add", add)

    if out is not None:
        refuse_gradient_now(*inputs, out)
        has_e8m0 = any(each is not None and each.dtype == torch.float8_e8m0fnu for each in tensors)
        _write(out, c, add is out, shared, has_e8m0)
        return []
    *codes, last = fused_op(*shared, c, out_scale)
    if out_format is None:
        last = last.view(*leading, last.shape[1])
    return [*codes, refuse_gradient(last, *inputs)]


def fused_linear(
    input: Tensor | Quantized,
    weight: Tensor | Quantized,
    bias: Tensor | None,
    out_dtype: torch.dtype | None,
    fast: bool,
    *,
    activation: str | None = None,
    swiglu_limit: float | None = None,
    swiglu_alpha: float | None = None,
    swiglu_beta: float | None = None,
    epilogue: str | None = None,
    epilogue_args: Mapping[str, Tensor] | None = None,
    add: Tensor | None = None,
    out_format: str | None = None,
    out_scale: Tensor | None = None,
    out: Tensor | None = None,
    **unknown: object,
) -> Tensor | Quantized:
    if "activations" in unknown:
        raise TypeError(
            "linear takes no activations, because its input has a format already; for a function "
            "such as 'gelu', the keyword is activation"
        )
    if unknown:
        raise TypeError(f"linear() got an unexpected keyword argument {next(iter(unknown))!r}")
    read = {} if epilogue_args is None else epilogue_args
    if not isinstance(read, Mapping):
        raise TypeError(f"epilogue_args is a {type(read).__name__}, but must map names to tensors")
    results = shortcut(
        _call_op,
        *(input, weight, bias, out_dtype, fast, add, out, out_scale),
        *(activation, swiglu_limit, swiglu_alpha, swiglu_beta, out_format),
        *(epilogue, tuple(read), *read.values()),
    )
    if out is not None:
        if not is_dynamo_compiling():
            increment_versions((out,))  # So that a backward pass which saved its old values fails.
        return out
    if out_format is None:
        return results[0]
    codes, scale = results[0], results[-1] if out_scale is None else out_scale.view(1, 1)
    return Quantized(out_format, (*input.shape[:-1], codes.shape[1]), codes, scale)
