"""Making a model's layers train in a recipe."""

import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from torch import nn

from ..choosing import is_conv1d, is_linear, some, weight_of
from ..formats import WIDE
from ..hf.classes import Override, is_class_forward, override, set_class
from ..hf.experts import ExpertsLayout, describe_experts, find_top_k, route_sparsely
from ..quantized import is_torchao
from ..stored import StoredWeight
from .experts import EXPERT_RECIPES
from .hf_experts import estimate_experts_speedup, train_experts
from .linear import TrainingConv1D, TrainingLinear
from .recipes import Recipe, estimate_speedup, find_recipe, gpu_for, recipe_for

_Model = TypeVar("_Model", bound=nn.Module)


class _Decision(NamedTuple):
    """What becomes of a layer: it takes a recipe, or stays as it is for a reason."""

    recipe: Recipe | None
    reason: str = ""


def _is_candidate(module: nn.Module) -> bool:
    """A layer that is quantized for inference has no master weights to train."""
    multiplies = isinstance(module, nn.Linear) or is_conv1d(module)
    return (multiplies and not isinstance(module, StoredWeight)) or bool(describe_experts(module))


def _obstacle(layer: nn.Module) -> str:
    if not is_linear(layer):
        return f"a {type(layer).__name__} may compute something else than an nn.Linear"
    forward = vars(layer).get("_old_forward", vars(layer).get("forward"))  # under accelerate's
    if forward is not None and not is_class_forward(layer, forward):
        return "a forward is set on the layer itself"
    weight = weight_of(layer)
    if weight.dtype not in WIDE or is_torchao(weight):
        return "the weight is not of bf16, fp16 or fp32"
    return "" if weight.numel() else "the weight is empty"


def _decide_experts(
    module: nn.Module, layout: ExpertsLayout, name: str, rows: int, must_gain: bool
) -> _Decision:
    if name not in EXPERT_RECIPES:
        return _Decision(None, f"experts train only in {' and '.join(EXPERT_RECIPES)}")
    gpu = gpu_for(layout.weights(module)[0].device)
    recipe = find_recipe(name, gpu)
    speedup = estimate_experts_speedup(layout, recipe, gpu, rows)
    if must_gain and speedup < 1:
        return _Decision(None, f"the experts would be {speedup:.2f} times as fast as in bf16")
    return _Decision(recipe)


def _decide(model: nn.Module, path: str, name: str, tokens: int, must_gain: bool) -> _Decision:
    """Of the layer at `path`. `name` is the recipe's. One that the GPU cannot run is refused."""
    layer = model.get_submodule(path)
    if layout := describe_experts(layer):
        rows = tokens * (find_top_k(model, path) or 1)
        return _decide_experts(layer, layout, name, rows, must_gain)
    if obstacle := _obstacle(layer):
        return _Decision(None, obstacle)
    weight = weight_of(layer)
    recipe, (n, k) = recipe_for(name, weight, tokens), weight.shape
    speedup = estimate_speedup(recipe, gpu_for(weight.device), tokens, n, k)
    if must_gain and speedup < 1:
        return _Decision(None, f"{k} -> {n} would be {speedup:.2f} times as fast as in bf16")
    return _Decision(recipe)


def _apply(layer: nn.Module, recipe: Recipe) -> None:
    """Only its class changes, so its parameters, its hooks and all references to it stay."""
    if layout := describe_experts(layer):
        train_experts(layer, layout, recipe)
    elif isinstance(layer, nn.Linear):
        set_class(layer, TrainingLinear)
    elif not isinstance(layer, Override):
        override(layer, TrainingConv1D)
    vars(layer)["recipe"] = recipe


def _summary(recipe: str, tokens: int, decisions: Mapping[str, _Decision]) -> str:
    """Layers whose names differ only in numbers share a line."""
    groups = defaultdict(list)
    for name, decision in decisions.items():
        if decision.recipe is None:
            groups[re.sub(r"\d+", "", name), decision.reason].append(name or "the model")
    left = sum(map(len, groups.values()))
    heading = (
        f"{len(decisions) - left} of {len(decisions)} layers train in {recipe}, "
        f"at {tokens} tokens. These stay as they are:"
    )
    return "\n  ".join([heading, *(f"{some(names)}: {why}" for (_, why), names in groups.items())])


def _check(model: object, recipe: str, filter: object, tokens: object) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, but must be an nn.Module")
    find_recipe(recipe)
    if filter is not None and not callable(filter):
        raise TypeError(f"filter is {filter!r}, but must be a function of a module and its name")
    if not isinstance(tokens, int) or isinstance(tokens, bool) or not 0 < tokens < 2**31:
        raise ValueError(f"tokens is {tokens!r}, but must be a positive number of tokens")


def convert_to_training(
    model: _Model,
    recipe: str,
    filter: Callable[[nn.Module, str], bool] | None = None,
    tokens: int = 8192,
) -> _Model:
    """Makes the model's linear layers and experts train in FP8, in place, and returns the model.

    A layer that the roofline expects to slow down at so many `tokens` a step stays as it is, and a
    warning sums those up. `filter(module, name)`, if given, decides in the roofline's place.
    """
    _check(model, recipe, filter, tokens)
    layers = {name: each for name, each in model.named_modules() if _is_candidate(each)}
    if not layers:
        raise ValueError("model has no nn.Linear, Conv1D or experts that are not quantized")
    decisions = {
        name: _decide(model, name, recipe, tokens, must_gain=filter is None)
        for name, layer in layers.items()
        if filter is None or filter(layer, name)
    }
    if any(each.recipe is None for each in decisions.values()):
        warnings.warn(_summary(recipe, tokens, decisions), stacklevel=2)
    for name, decision in decisions.items():
        if decision.recipe is not None:
            _apply(layers[name], decision.recipe)
    route_sparsely(model)
    return model
