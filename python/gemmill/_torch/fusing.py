"""Several Linear layers in fewer kernels: those that take one input, and a gated MLP."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from .formats import FORMATS
from .functional import linear
from .modules import Linear, cast_input, multiply
from .shortcut import shortcut
from .stored import from_buffers

# For each format of FP8 activations with scales by rows, the one that an epilogue can write.
_EPILOGUE_FORMATS = {
    name: name.replace("row", "1x128")
    for name in FORMATS
    if name.startswith(("fp8-row", "fp8-1x128"))
}


def epilogue_format(activations: str, weights: str) -> str | None:
    """What the epilogue before a GEMM of such dense weights can write in place of that cast."""
    return _EPILOGUE_FORMATS.get(activations) if weights.startswith("fp8") else None


def merged_arguments(layers: Sequence[Linear]) -> tuple[Any, ...] | None:
    merger = layers[0]._merger
    return None if merger is None else merger.arguments(layers)


def _each_on_one_cast(input: Tensor, count: int, *arguments: Any) -> list[Tensor]:
    """`arguments` are those of each layer in turn."""
    size = len(arguments) // count
    layers = [arguments[start : start + size] for start in range(0, len(arguments), size)]
    _, activations, input_scale, layout, _, (_, columns), *_ = layers[0]
    a = cast_input(input, columns, activations, input_scale, layout)
    return [multiply(a, from_buffers(*each[4:]), each[0], input.dtype) for each in layers]


def project(layers: Sequence[Linear], input: Tensor) -> Sequence[Tensor]:
    """Each layer's result: from one GEMM if they are merged, and else from one cast if they agree.

    The results of one GEMM are slices of its columns.
    """
    merged = merged_arguments(layers)
    if merged is not None:
        [whole] = shortcut(_each_on_one_cast, input, 1, *merged)
        return whole.split_with_sizes([each.out_features for each in layers], -1)
    first = layers[0]._input_format, layers[0]._input_layout
    if any(
        e.input_scale is not None or (e._input_format, e._input_layout) != first for e in layers
    ):
        return [each.forward(input) for each in layers]
    arguments = [argument for each in layers for argument in each._arguments()]
    return shortcut(_each_on_one_cast, input, len(layers), *arguments)


def _gated_mlp(input: Tensor, activation: str, *arguments: Any) -> list[Tensor]:
    """`arguments` are those of the merged gate and up, and then those of down."""
    half = len(arguments) // 2
    gate_up_bias, activations, _, layout, *stored = arguments[:half]
    gate_up = from_buffers(*stored)
    a = cast_input(input, gate_up.shape[1], activations, None, layout)
    down_bias, activations, input_scale, layout, *stored = arguments[half:]
    down = from_buffers(*stored)

    out_format = epilogue_format(activations, down.format) if down.indices is None else None
    bias = None if gate_up_bias is None else gate_up_bias.to(input.dtype)
    dtype = input.dtype
    hidden: Any
    hidden = linear(a, gate_up, bias, out_dtype=dtype, activation=activation, out_format=out_format)
    if out_format is None:
        hidden = cast_input(hidden, down.shape[1], activations, input_scale, layout)
    return [multiply(hidden, down, down_bias, dtype)]


def gated_mlp(input: Tensor, activation: str, gate_up: tuple[Any, ...], down: Linear) -> Tensor:
    """The first GEMM applies the activation. If `down` takes FP8, it also casts, to 1x128.

    `gate_up` is from `merged_arguments`.
    """
    return shortcut(_gated_mlp, input, activation, *gate_up, *down._arguments())[0]
