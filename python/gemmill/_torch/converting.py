"""Putting our layers in place of a model's own."""

import warnings
from collections.abc import Mapping, Sequence

import torch
from torch import nn

from .choosing import (
    Choice,
    choose_layers,
    count_weights,
    is_conv1d,
    some,
    unreachable,
    weight_of,
)
from .experts import Experts
from .formats import FORMATS, check_pair, find_format, usual_activations
from .hf.adapters import AdapterLoader
from .hf.dispatching import has_custom_forward
from .hf.experts import describe_experts, route_sparsely
from .hf.fused import fuse
from .hf.naming import is_pretrained
from .modules import Linear, replace_layer
from .restoring import keep_outline, restore_if_dense


def _leave_fused_paths(model: nn.Module) -> None:
    """In inference, PyTorch's encoder would read the layers' weights and never call them."""
    for module in model.modules():
        if isinstance(module, nn.TransformerEncoder):
            module.use_nested_tensor = False
        elif isinstance(module, nn.TransformerEncoderLayer):
            module.activation_relu_or_gelu = 0


def _forget_quantization_config(model: nn.Module) -> None:
    """With one in its config, transformers would not check the shapes of what the model saves."""
    for module in model.modules():
        config = vars(module).get("config")
        if hasattr(config, "save_pretrained"):
            vars(config).pop("quantization_config", None)


def _hook_transformers(model: nn.Module) -> None:
    """Has save_pretrained write a scheme that other programs know, and load_adapter lose nothing.

    A model within it needs its own, since the two may share the config that gets the scheme.
    """
    for each in filter(is_pretrained, model.modules()):
        has_ours = any(isinstance(layer, Linear | Experts) for layer in each.modules())
        if has_ours and hasattr(each, "all_tied_weights_keys"):  # transformers 5
            from .hf.saving import Saver

            vars(each)["hf_quantizer"] = Saver()
            if any(isinstance(layer, Experts) for layer in each.modules()):
                vars(each)["load_adapter"] = AdapterLoader(each)


def check_model(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be an nn.Module")
    if type(model) is nn.Linear:
        raise ValueError(
            "model is itself an nn.Linear, which cannot be swapped in place; put it in an "
            "nn.Sequential, or use gemmill.Linear(gemmill.cast(weight, format), bias)"
        )


def check_layer(name: str, layer: nn.Module) -> None:
    """The new layer gets this one's hooks, so none of them may be what makes its weights."""
    if not hasattr(layer, "weight") or weight_of(layer).dtype.itemsize == 1:
        raise ValueError(f"{name} is already quantized; start from the model that it was made from")
    if not {"weight", "bias"} <= layer._parameters.keys() | layer._buffers.keys():
        raise ValueError(
            f"{name} has a weight or bias that a hook computes; make it permanent first, as "
            "torch.nn.utils.prune.remove and remove_weight_norm do"
        )


def finish(model: nn.Module, *, warn: bool = True) -> None:
    """What a model needs once our layers are in it, with their weights.

    It is frozen, as it is for inference. With `warn`, a warning gives the share out of our reach.
    """
    if warn and (reason := unreachable(model)):
        warnings.warn(f"{reason}; convert leaves them as they are", stacklevel=3)
    _leave_fused_paths(model)
    route_sparsely(model)
    fuse(model)
    model.requires_grad_(False)


def swap_layers(
    model: nn.Module, layers: Mapping[nn.Module, Linear | Experts], *, warn: bool = False
) -> None:
    """Puts each new layer wherever the model has the old one, and then calls `finish`."""
    places = [pair for pair in model.named_modules(remove_duplicate=False) if pair[1] in layers]
    wrapped = [name for name, old in places if has_custom_forward(old)]
    if wrapped:
        warnings.warn(
            f"the new layers do not keep the forward set on {some(wrapped)}", stacklevel=3
        )
    for name, old in places:
        layers[old].name = layers[old].name or name
        replace_layer(model, name, layers[old])
    if layers:
        _forget_quantization_config(model)
        _hook_transformers(model)
    finish(model, warn=warn)


def convert_layer(
    name: str,
    layer: nn.Module,
    format: str,
    activations: str | None = None,
    sparse: bool = False,
    prune: bool = False,
    mx: str = "exact",
) -> Linear | Experts:
    """Ours, for one that `choose_layers` chose and that has its weights."""
    layout = describe_experts(layer)
    if layout is None:
        check_layer(name, layer)
        how = activations, format, sparse, prune, mx
        return Linear._from_dense(name, weight_of(layer), layer.bias, *how)  # type: ignore[arg-type]
    (gate_up, down), biases = layout.weights(layer), layout.biases(layer)
    try:
        return layout.build(
            gate_up, down, *biases, format=format, activations=activations, name=name
        )
    except (TypeError, ValueError) as refusal:
        raise type(refusal)(f"{name}: {refusal}") from None


def _parent(model: nn.Module, name: str) -> nn.Module:
    return model.get_submodule(name.rpartition(".")[0])


def _obstacle(
    layer: nn.Module, parent: nn.Module, format: str, sparse: bool, mx: str
) -> str | None:
    """Why a layer stays as it is, though others take that format."""
    if type(parent).__name__ == "ParamWrapper":
        return "peft adds its adapters to their parameters; merge the adapters first"
    if is_conv1d(layer) and not (FORMATS[format].scale or sparse):
        return f"a Conv1D's state in {format} could not be told from its transpose"
    layout = describe_experts(layer)
    if layout is None:
        return None
    if sparse or mx != "exact":
        return "experts have no kernel for sparse or folded weights"
    gate_up, down = (torch.empty(each, dtype=layout.dtype, device="meta") for each in layout.shapes)
    try:
        layout.build(gate_up, down, format=format)
    except ValueError as refusal:
        return str(refusal).partition(";")[0]  # The rest is advice for the command line.
    return None


def check_options(format: str, activations: str | None, sparse: bool, prune: bool, mx: str) -> None:
    if prune and not sparse:
        raise ValueError("prune=True needs sparse=True")
    find_format("format", format)
    usual = usual_activations(format, mx == "folded", torch.bfloat16)
    check_pair(activations or usual, format, sparse, mx)


def choose_for_format(
    model: nn.Module,
    format: str,
    sparse: bool,
    mx: str,
    exclude: Sequence[str],
    include: Sequence[str],
) -> Choice:
    """As `choose_layers`, less those that cannot take the format. A warning gives their share."""
    choice = choose_layers(model, exclude, include)
    left: dict[str, list[str]] = {}
    for name, layer in choice.chosen.items():
        if obstacle := _obstacle(layer, _parent(model, name), format, sparse, mx):
            left.setdefault(obstacle, []).append(name)
    for obstacle, names in left.items():
        share = sum(count_weights(choice.chosen.pop(name)) for name in names) / count_weights(model)
        warnings.warn(
            f"{share:.0%} of the model's weights stay as they are, in {some(names)}: {obstacle}",
            stacklevel=3,
        )
    return choice


def convert(
    model: nn.Module,
    format: str,
    activations: str | None = None,
    sparse: bool = False,
    *,
    prune: bool = False,
    mx: str = "exact",
    exclude: Sequence[str] = (),
    include: Sequence[str] = (),
) -> nn.Module:
    """Swaps the linear layers and experts of a model on a GPU for ours, and returns the model.

    The head, routers and tied weights are left, unless `include` names them. It and `exclude`,
    which wins, have globs for the layers' names. If one layer is refused, none is swapped.
    """
    check_model(model)
    check_options(format, activations, sparse, prune, mx)
    chosen, spared = choose_for_format(model, format, sparse, mx, exclude, include)
    layers: dict[nn.Module, Linear | Experts] = {}
    for name, layer in chosen.items():
        if layer not in layers:
            layers[layer] = convert_layer(name, layer, format, activations, sparse, prune, mx)
    swap_layers(model, layers, warn=True)
    for name, layer in spared.items():
        # Pruning is harmless there: the stored weights replace the result.
        vars(layer)["gemmill_conversion"] = activations, format, sparse, sparse, mx
        _parent(model, name).register_load_state_dict_pre_hook(Linear._convert_if_stored)
    for name, layer in chosen.items():
        if not isinstance(layer, nn.Linear):
            keep_outline(layers[layer], layer)
            _parent(model, name).register_load_state_dict_pre_hook(restore_if_dense)
    return model
