"""Putting Linear layers in place of a model's own."""

import fnmatch
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import torch
from torch import nn

from .._library import api, c_text
from .formats import check_pair, find_format, usual_activations
from .modules import Linear

# A smaller share of the weights is not worth a warning.
_NOTABLE_SHARE = 0.01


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


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def check_model(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be an nn.Module")
    if type(model) is nn.Linear:
        raise ValueError(
            "model is itself an nn.Linear, which cannot be swapped in place; put it in an "
            "nn.Sequential, or use gemmill.Linear(gemmill.cast(weight, format), bias)"
        )


def check_layer(name: str, layer: nn.Linear) -> None:
    """The new layer gets this one's hooks, so none of them may be what makes its weights."""
    if not hasattr(layer, "weight") or layer.weight.dtype.itemsize == 1:
        raise ValueError(f"{name} is already quantized; start from the model that it was made from")
    if not {"weight", "bias"} <= layer._parameters.keys() | layer._buffers.keys():
        raise ValueError(
            f"{name} has a weight or bias that a hook computes; make it permanent first, as "
            "torch.nn.utils.prune.remove and remove_weight_norm do"
        )


def swap_layers(model: nn.Module, layers: Mapping[nn.Module, Linear]) -> None:
    """Also freezes the model: nothing before these layers could get a gradient."""
    places = [pair for pair in model.named_modules(remove_duplicate=False) if pair[1] in layers]
    wrapped = [name for name, old in places if "forward" in vars(old)]
    if wrapped:
        warnings.warn(
            f"the new layers do not keep the forward set on {some(wrapped)}", stacklevel=3
        )
    for name, old in places:
        layers[old].name = layers[old].name or name
        layers[old]._replace(model, name)
    _leave_fused_paths(model)
    if layers:
        _forget_quantization_config(model)
    model.requires_grad_(False)


def _matching(
    argument: str, patterns: Sequence[str], named: Mapping[str, nn.Linear]
) -> set[nn.Linear]:
    layers: set[nn.Linear] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = fnmatch.filter(named, pattern)
        if not matches:
            raise ValueError(f"{argument} has {pattern!r}, which is the name of no nn.Linear")
        layers.update(named[name] for name in matches)
    return layers


def _role(name: str) -> bytes | None:
    """Here the types tell what is a table, so lying in an `embedding_model` counts for nothing."""
    role: bytes | None = api.gemmill_weight_role(c_text(name))
    if role == b"embedding":
        role = api.gemmill_weight_role(c_text(".".join(["", *name.split(".")[-2:]])))
    return role


def _heads_and_tied(model: nn.Module, named: Mapping[str, nn.Linear]) -> set[nn.Module]:
    owners = Counter(id(each) for module in model.modules() for each in module.parameters(False))
    layers: set[nn.Module] = {
        layer
        for name, layer in named.items()
        if _role(f"{name}.weight") in (b"lm_head", b"head")
        or owners[id(getattr(layer, "weight", None))] > 1
    }
    for module in model.modules():
        with suppress(AttributeError, NotImplementedError):  # Only transformers' may have a head.
            layers.update(module.get_output_embeddings().modules())  # type: ignore[operator]
    return layers


def _count_weights(model: nn.Module) -> int:
    return sum(each.numel() for each in model.parameters()) + sum(
        each.in_features * each.out_features for each in model.modules() if type(each) is Linear
    )


def _unreachable(model: nn.Module, total: int) -> str | None:
    """Says which weights belong to no nn.Linear, if they are a notable share of the model's."""
    names, sizes = defaultdict(list), Counter[str]()
    for name, weight in model.named_parameters():
        owner = type(model.get_submodule(name.rpartition(".")[0]))
        multiplies = weight.dim() > 1 and not (name.endswith("bias") or _role(name))
        is_table = issubclass(owner, nn.Embedding | nn.EmbeddingBag)
        if multiplies and not is_table and owner is not nn.Linear:
            names[owner.__name__].append(name)
            sizes[owner.__name__] += weight.numel()
    if not total or sizes.total() < _NOTABLE_SHARE * total:
        return None
    kinds = some([f"{kind} (as {names[kind][0]})" for kind, _ in sizes.most_common()])
    return f"{sizes.total() / total:.0%} of the model's weights are in no nn.Linear, but in {kinds}"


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
    """Swaps the nn.Linear layers of a model on a GPU for Linear, in place, and returns the model.

    The head, routers and tied weights are left, unless `include` names them. It and `exclude`,
    which wins, have globs for the layers' names. If one layer is refused, none is swapped.
    """
    check_model(model)
    if prune and not sparse:
        raise ValueError("prune=True needs sparse=True")
    find_format("format", format)
    usual = usual_activations(format, mx == "folded", torch.bfloat16)
    check_pair(activations or usual, format, sparse, mx)
    # A subclass may have a forward of its own.
    named = {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if type(module) is nn.Linear
    }
    excluded = _matching("exclude", exclude, named)
    heads, total = _heads_and_tied(model, named), _count_weights(model)
    spared = {layer for name, layer in named.items() if layer in heads or _role(f"{name}.weight")}
    spared -= _matching("include", include, named) | excluded
    unreachable = _unreachable(model, total)
    if not named:
        raise ValueError("model has no nn.Linear" + (f": {unreachable}" if unreachable else ""))
    layers: dict[nn.Module, Linear] = {}
    for name, layer in named.items():
        if not (layer in excluded or layer in spared or layer in layers):
            check_layer(name, layer)
            layers[layer] = Linear._from_dense(name, layer, activations, format, sparse, prune, mx)
    spared_names = [name for name, layer in named.items() if layer in spared]
    if unreachable:
        warnings.warn(f"{unreachable}; convert leaves them as they are", stacklevel=2)
    elif spared and not layers:
        warnings.warn(
            f"no layer was converted: {some(spared_names)} must be named in include", stacklevel=2
        )
    # A router has few outputs, so these may be ordinary layers with such a name.
    wide = {each for each in spared - heads if each.out_features >= each.in_features}
    share = sum(each.in_features * each.out_features for each in wide) / max(total, 1)
    if share >= _NOTABLE_SHARE:
        names = some([name for name in spared_names if named[name] in wide])
        warnings.warn(
            f"{share:.0%} of the model's weights are in {names}, which convert leaves for their "
            "names unless include has them",
            stacklevel=2,
        )
    swap_layers(model, layers)
    for name in spared_names:
        # Pruning is harmless there: the stored weights replace the result.
        vars(named[name])["gemmill_conversion"] = activations, format, sparse, sparse, mx
        parent = model.get_submodule(name.rpartition(".")[0])
        parent.register_load_state_dict_pre_hook(Linear._convert_if_stored)
    return model
