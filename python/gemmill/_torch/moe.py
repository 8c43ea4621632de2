"""The operation moe: a whole layer of experts, from the router's choices to the weighted sum."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _contexts
from .epilogues import check_activation
from .formats import DTYPES, FORMATS, HALF, has_fast_accum, tensors_of, wide_name
from .gradients import refuse_gradient
from .launch import LARGEST_EXTENT, Operand, Request, is_misaligned, run
from .quantized import Quantized, as_matrix, require_shape, require_unquantized, row_major
from .registry import register
from .unpacking import scale_key

_INDEX_TYPES = {torch.int32: "int32", torch.int64: "int64"}
_WEIGHTS = ("gate_up", "down")
_PARTS = ("", ".scale", ".scale_2", ".zero", ".bias")  # of each of those


class Settings(NamedTuple):
    """The keys of the problem that no tensor implies."""

    activation: str
    swiglu_limit: float | None = None
    swiglu_alpha: float | None = None
    swiglu_beta: int | None = None
    interleaved: bool = False
    weight_input: bool = False
    first_expert: int = 0


def make_settings(
    activation: str | None, limit: float | None, alpha: float | None, beta: float | None, *rest: Any
) -> Settings:
    """From a layer's keywords, which are in the order of its fields."""
    check_activation(activation, beta)
    return Settings(activation or "none", limit, alpha, None if beta is None else int(beta), *rest)


def gate_up_shape(down: Sequence[int], settings: Settings, **formats: object) -> tuple[int, ...]:
    """That which goes with a down of that shape. The library refuses what has no kernel."""
    experts, hidden, width = down
    keys = {"hidden": hidden, "width": width, "experts": experts, "top_k": 1, **settings._asdict()}
    rows, _ = tensors_of(op="moe", **keys, **formats)["gate_up"].shape(1, hidden, width)
    return experts, rows // experts, hidden


_SETTINGS = (
    "str activation, float? swiglu_limit, float? swiglu_alpha, int? swiglu_beta, "
    "bool interleaved, bool weight_input, int first_expert"
)


def _describe(x: Tensor, index: Tensor, weights: Tensor, *rest: Any) -> Request:
    *tensors, experts, width, a, b, tag, scale_tag, fast, settings = rest
    operands = [
        Operand("x", "input", x),
        Operand("top_k_index", "top_k_index", index),
        Operand("top_k_weights", "top_k_weights", weights),
    ]
    names = [(weight, part) for weight in _WEIGHTS for part in _PARTS]
    tags = {"": tag, ".scale": scale_tag}
    for (weight, part), tensor in zip(names, tensors, strict=True):
        if tensor is not None:
            operands.append(Operand(weight + part, weight + part, tensor, tags.get(part, "")))
    (tokens, hidden), top_k = x.shape, index.shape[1]
    _, scale, _, _, bias, *_ = tensors
    keys = {
        "op": "moe",
        "tokens": tokens,
        "hidden": hidden,
        "width": width,
        "experts": experts,
        "top_k": top_k,
        "a": a,
        "b": b,
        "out": wide_name("the dtype of input", x.dtype),
        "packed": bool(scale_tag) or None,
        "bias": bias is not None,
        "accum": "fast" if fast and has_fast_accum(a, False) else None,
        "batch_invariant": _contexts.is_batch_invariant or None,
        "index_dtype": _INDEX_TYPES[index.dtype],
        "weight_dtype": wide_name("the dtype of top_k_weights", weights.dtype),
        **settings._asdict(),
    }
    if scale is not None:
        keys["scale_dtype"] = scale_key("gate_up.scale", b, scale, scale_tag)
    return Request(keys, operands, "tokens", most=LARGEST_EXTENT // max(top_k, 1))


def _run(x: Tensor, *rest: Any) -> Tensor:
    """A misaligned x is copied, because it would cost both GEMMs their fastest kernels."""
    aligned = x.clone(memory_format=torch.contiguous_format) if is_misaligned(x) else x
    return run(_describe, (aligned, *rest[:12]), *rest[12:19], Settings(*rest[19:]))[0]


_TENSORS = ", ".join(
    f"Tensor {name}, Tensor? {name}_scale, Tensor? {name}_scale_2, Tensor? {name}_zero, "
    f"Tensor? {name}_bias"
    for name in _WEIGHTS
)
_op = register(
    f"moe(Tensor input, Tensor top_k_index, Tensor top_k_weights, {_TENSORS}, int experts, "
    "int width, str input_format, str weight_format, str weight_tag, str scale_tag, bool fast, "
    f"{_SETTINGS}) -> Tensor",
    _run,
    lambda x, *_: x.new_empty(x.shape),
)


def check_routing(input: Tensor, index: Tensor, weights: Tensor, hidden: int) -> None:
    for name, each in ("input", input), ("top_k_index", index), ("top_k_weights", weights):
        require_unquantized(name, each)
    wide_name("the dtype of input", input.dtype)
    if index.dtype not in _INDEX_TYPES:
        raise TypeError(f"top_k_index is {index.dtype}, but must be torch.int32 or int64")
    if input.dim() == 0 or input.shape[-1] != hidden:
        raise ValueError(f"input has the shape {tuple(input.shape)}, but must have (..., {hidden})")
    leading = tuple(input.shape[:-1])
    flat = (as_matrix("input", input).shape[0],)
    if index.dim() == 0 or not (index.shape[:-1] == leading or index.shape[:-1] == flat):
        raise ValueError(
            f"top_k_index has the shape {tuple(index.shape)}, but must have a row for each token "
            f"of the input, whose shape is {tuple(input.shape)}"
        )
    require_shape("top_k_weights", weights, tuple(index.shape))


def moe(
    input: Tensor,
    index: Tensor,
    weights: Tensor,
    layers: tuple[Quantized, Quantized],
    biases: tuple[Tensor | None, Tensor | None],
    activations: str | None,
    fast: bool,
    settings: tuple[Any, ...],
) -> Tensor:
    """`layers` are gate_up and down. Without `activations`, 16 bits are taken as they are."""
    down = layers[1]
    experts, hidden, width = down.shape
    check_routing(input, index, weights, hidden)
    dtype = input.dtype if input.dtype in HALF else torch.bfloat16
    if activations is not None and not FORMATS[activations].scale:
        dtype = DTYPES[activations]
    tensors: list[Tensor | None] = [
        row_major(as_matrix("input", each)) for each in (input.to(dtype), index, weights)
    ]
    for q, bias in zip(layers, biases, strict=True):
        tensors += [q.codes, q.scale, q.scale_2, q.zero, None if bias is None else bias.to(dtype)]
    formats = activations or wide_name("input", dtype), down.format, down.tag, down.scale_tag
    result = _op(*tensors, experts, width, *formats, fast, *settings)
    return refuse_gradient(result.view(input.shape).to(input.dtype), input, weights, *biases)
