"""Making a Linear or Experts from a checkpoint's tensors, which have the model's names."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from .checkpoint_tensors import Stored
from .checkpoints import Checkpoint
from .choosing import is_conv1d, weight_of
from .converting import check_layer
from .expert_weights import can_reorder_rows
from .experts import Experts
from .formats import half_name, is_tensorwise, usual_activations
from .hf.experts import ExpertsLayout, describe_experts
from .modules import Linear
from .quantized import Quantized, as_stacked
from .schemes import take_foreign
from .schemes.experts import EXPERT_NAMES, stack_experts
from .schemes.method import WEIGHT_ONLY, Method
from .schemes.stacks import unstack


def _take_weight(part: Checkpoint, name: str, is_transposed: bool = False) -> Quantized:
    """`is_transposed` says that the model's own weight is [K, N]."""
    if name not in part.quantized:
        raise ValueError(f"the checkpoint has no quantized {name}, but the rest of its layer is")
    if part.transposed.get(name, is_transposed) != is_transposed:
        raise ValueError(
            f"{name} is of a Conv1D, so gemmill quantize needs --transpose"
            if is_transposed
            else f"{name} is stored transposed, but a Linear takes it untransposed"
        )
    return part.quantized.pop(name)


def _take_bias(part: Checkpoint, name: str, shape: tuple[int, ...] | None) -> Tensor | None:
    """`shape` is None if the model has no such bias."""
    if shape is None:
        # Some GPTQ files give each layer one, of zeros.
        if name in part.plain and not part.plain[name].any():
            del part.plain[name]
        return None
    bias = part.plain.pop(name, None)
    if bias is None or bias.shape != shape:
        raise ValueError(f"the checkpoint lacks {name}, of the shape {shape}")
    return bias


def choose_activations(chosen: str | None, weights: str, dtype: torch.dtype) -> str | None:
    """Where 16 bits are the default, None lets the layer follow changes of the model's dtype."""
    if chosen != WEIGHT_ONLY:
        return chosen or None
    half = half_name(dtype)
    return None if usual_activations(weights, False, dtype) == half else half


def _build_linear(
    path: str, module: nn.Module, part: Checkpoint, activations: str | None, dtype: torch.dtype
) -> Linear:
    check_layer(path, module)
    name, shape = f"{path}.weight", tuple(weight_of(module).shape)
    weight = _take_weight(part, name, is_conv1d(module))
    if weight.shape != shape:
        raise ValueError(f"{name} has the shape {weight.shape}, but the model's has {shape}")
    bias = _take_bias(part, f"{path}.bias", None if module.bias is None else shape[:1])
    chosen = choose_activations(activations or part.activations.get(name), weight.format, dtype)
    input_scale = part.plain.pop(f"{path}.input_scale", None)
    fixed = input_scale if is_tensorwise(chosen or "") else None
    try:
        bias = None if bias is None else bias.to(dtype)
        return Linear(weight, bias, chosen, fixed, dtype=dtype, name=path)
    except ValueError as refusal:
        raise ValueError(f"{name}: {refusal}") from None


# The weights and biases of gate_up and down, and whether gate and up rows alternate in them.
_Stacks = tuple[list[Quantized], list[Tensor | None], bool]


def _take_state(path: str, layout: ExpertsLayout, part: Checkpoint) -> _Stacks:
    """As the state_dict of Experts has them."""
    weights, biases = [], []
    for stack, shape in zip(("gate_up", "down"), layout.shapes, strict=True):
        name = f"{path}.{stack}.weight"
        is_dense = name in part.plain
        weights.append(
            as_stacked(name, part.plain.pop(name)) if is_dense else _take_weight(part, name)
        )
        biases.append(
            _take_bias(part, f"{path}.{stack}.bias", shape[:2] if layout.has_bias else None)
        )
    is_interleaved = layout.keywords.get("interleaved", False) and not can_reorder_rows(weights[0])
    return weights, biases, is_interleaved


def _take_expert_bias(
    path: str, layout: ExpertsLayout, part: Checkpoint, stack: int, layers: list[list[str]]
) -> Tensor | None:
    """`layers` has each expert's paths in that stack. Its bias may have stayed stacked."""
    name, (count, rows, _) = f"{path}.{layout.names[stack]}_bias", layout.shapes[stack]
    if layout.has_bias and f"{layers[0][0]}.bias" not in part.plain:
        bias = _take_bias(part, name, (count, rows))
        if bias is not None and len(layers[0]) == 2 and layout.keywords.get("interleaved"):
            return torch.cat([bias[:, ::2], bias[:, 1::2]], 1)
        return bias
    shape = (rows // len(layers[0]),) if layout.has_bias else None
    biases = [_take_bias(part, f"{layer}.bias", shape) for each in layers for layer in each]
    found = [each for each in biases if each is not None]
    return torch.cat(found).view(count, rows) if found else None


def _take_one_by_one(path: str, layout: ExpertsLayout, part: Checkpoint) -> _Stacks:
    names = next(
        (each for each in EXPERT_NAMES if f"{path}.0.{each[0]}.weight" in part.quantized),
        EXPERT_NAMES[0],
    )
    paths = [[f"{path}.{index}.{name}" for name in names] for index in range(layout.shapes[0][0])]
    experts = [[_take_weight(part, f"{layer}.weight") for layer in each] for each in paths]
    for layer in (layer for each in paths for layer in each):
        part.plain.pop(f"{layer}.input_scale", None)  # Each token is cast with its own.
    is_linear_in_up = not layout.has_bias and "swiglu_limit" not in layout.keywords
    biases = [
        _take_expert_bias(path, layout, part, 0, [each[:-1] for each in paths]),
        _take_expert_bias(path, layout, part, 1, [each[-1:] for each in paths]),
    ]
    is_interleaved = len(names) == 2 and layout.keywords.get("interleaved", False)
    return [*stack_experts(path, experts, is_linear_in_up)], biases, is_interleaved


def _build_experts(
    path: str, layout: ExpertsLayout, part: Checkpoint, activations: str | None
) -> Experts:
    take = _take_state if f"{path}.gate_up.weight" in part.names() else _take_one_by_one
    weights, biases, is_interleaved = take(path, layout, part)
    stored = next(iter(part.activations.values()), None)
    chosen = choose_activations(activations or stored, weights[0].format, layout.dtype)
    layout = replace(layout, keywords=layout.keywords | {"interleaved": is_interleaved})
    gate_up_bias, down_bias = (None if each is None else each.to(layout.dtype) for each in biases)
    try:
        return layout.build(
            weights[0], weights[1], gate_up_bias, down_bias, activations=chosen, name=path
        )
    except ValueError as refusal:
        raise ValueError(f"{path}: {refusal}") from None


def build_layer(
    path: str,
    module: nn.Module,
    part: Checkpoint,
    method: Method,
    activations: str | None,
    dtype: torch.dtype | None = None,
) -> Linear | Experts:
    """Ours for `module`, whose dtype is the default. It takes what it uses out of `part`."""
    layout = describe_experts(module)
    if layout is None:
        return _build_linear(path, module, part, activations, dtype or weight_of(module).dtype)
    unstack(Stored(part.plain, f"{path}."), dict(zip(layout.names, layout.shapes, strict=True)))
    take_foreign(part, method)
    return _build_experts(path, layout, part, activations)
