"""The ops of a GEMM with an epilogue. One returns its results, and one writes to `out`."""

from typing import Any, NamedTuple

from torch import Tensor

from .formats import FORMATS, TensorSpec, tensors_of, wide_name
from .gemm import GEMM_OPTIONS, GEMM_TENSORS, describe_gemm
from .launch import Operand, Request, aligned_input, row_operand, run, scalar_operand
from .quantized import as_matrix
from .registry import register


class Fusion(NamedTuple):
    """The keys of the problem that the epilogue's tensors do not imply."""

    activation: str | None
    swiglu_limit: float | None
    swiglu_alpha: float | None
    swiglu_beta: int | None
    out_format: str | None
    epilogue: str | None
    epilogue_args: str | None  # such as "alpha:scalar,g:col"


_FUSION = (
    "str? activation, float? swiglu_limit, float? swiglu_alpha, int? swiglu_beta, "
    "str? out_format, str? epilogue, str? epilogue_args"
)


def _result_specs(fusion: Fusion, out: str) -> list[TensorSpec]:
    """D, and any scales that the kernel finds for it."""
    tensors = tensors_of(
        op="gemm", out=out, activation=fusion.activation, out_format=fusion.out_format
    )
    return [each for each in tensors.values() if each.written]


def _expression_operand(declaration: str, tensor: Tensor, columns: int) -> Operand:
    name, kind = declaration.split(":")
    argument = f"epilogue_args[{name!r}]"
    if kind == "scalar":
        return scalar_operand(name, argument, tensor)
    if kind == "col":
        return row_operand(name, argument, tensor, columns)
    return Operand(name, argument, tensor)


def _describe(*arguments: Any) -> Request:
    *tensors, options, fusion = arguments
    add, out, out_scale, *read = tensors[8:]
    keys, operands, ranged, *_ = describe_gemm(*tensors[:8], *options)
    keys |= {**fusion._asdict(), "add": add is not None or None}
    if add is not None:
        operands.append(Operand("c", "add", add))
    if out is not None:
        operands.append(Operand("d", "out", out))
    if out_scale is not None:
        operands.append(scalar_operand("d.scale", "out_scale", out_scale))
    if read:
        _, columns = _result_specs(fusion, "bf16")[0].shape(1, tensors[2].shape[0])
        for declaration, tensor in zip(fusion.epilogue_args.split(","), read, strict=True):
            operands.append(_expression_operand(declaration, tensor, columns))
    return Request(keys, operands, ranged)


def _parse(arguments: tuple[Any, ...]) -> tuple[tuple[Any, ...], tuple[Any, ...], Fusion]:
    """What both ops begin with: GEMM_TENSORS, GEMM_OPTIONS and _FUSION."""
    return arguments[:8], arguments[8:17], Fusion(*arguments[17:24])


def _launch(
    arguments: tuple[Any, ...], add: Tensor | None, out: Tensor | None, out_scale: Tensor | None
) -> list[Tensor]:
    (a, *operands), options, fusion = _parse(arguments)
    tensors = aligned_input(a), *operands, add, out, out_scale, *arguments[24]
    return run(_describe, tensors, options, fusion)


def _run(*arguments: Any) -> list[Tensor]:
    add, out_scale = arguments[-2:]
    format = _parse(arguments)[2].out_format
    finds_scales = format is not None and FORMATS[format].block != (0, 0)
    return _launch(arguments, aligned_input(add), None, out_scale)[: 1 + finds_scales]


def _fake(*arguments: Any) -> list[Tensor]:
    (a, _, b, *_), (*_, out_dtype), fusion = _parse(arguments)
    return [
        each.new_empty(a, a.shape[0], b.shape[0])
        for each in _result_specs(fusion, wide_name("out_dtype", out_dtype))
    ]


def _run_into(*arguments: Any) -> None:
    add, out, accumulates = arguments[-3:]
    for name, operand in ("input", arguments[0]), ("weight", arguments[2]):
        if out.numel() and out.data_ptr() == operand.data_ptr():
            raise ValueError(f"out is also the {name}, which the kernel reads while it writes")
    matrix = aligned_input(as_matrix("out", out))
    _launch(arguments, matrix if accumulates else aligned_input(add), matrix, None)
    if matrix.data_ptr() != out.data_ptr():
        out.copy_(matrix.view(out.shape))


_SHARED = f"{GEMM_TENSORS}, {GEMM_OPTIONS}, {_FUSION}, Tensor[] epilogue_tensors, Tensor? add"

fused_op = register(f"fused_linear({_SHARED}, Tensor? out_scale) -> Tensor[]", _run, _fake)

# `accumulates` stands for add=out. Given both, torch.compile would copy the one to keep the other.
fused_op_into = register(
    f"fused_linear_into({_SHARED}, Tensor(a!) out, bool accumulates) -> ()",
    _run_into,
    lambda *_: None,
)
