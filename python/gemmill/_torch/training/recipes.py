"""The library's scaling recipes, and what its roofline expects of them."""

import ctypes
from dataclasses import dataclass, replace

import torch

from ..._contexts import context_of
from ..._emulation import emulated_gpu
from ..._library import LayerEstimate, RecipeInfo, api, c_text, call, spell
from ..formats import is_4_bit, is_mx


@dataclass(frozen=True)
class Recipe:
    """The formats in which a layer multiplies: see docs/roofline.md.

    A model that is saved whole refers to this by name.
    """

    name: str
    activation: str
    weight: str
    gradient: str
    pow2: bool
    wide_weight_gradient: bool  # That GEMM takes its operands in 16 bits, uncast.
    folded: bool = False  # MX goes through the FP8 tensor cores, and not through bf16's.


def gpu_for(place: torch.device) -> str | None:
    """The library's name for the GPU that will train a tensor which is now in that place."""
    if emulated_gpu() or not torch.cuda.is_available():
        return emulated_gpu()
    index = place.index if place.type == "cuda" else torch.cuda.current_device()
    return str(api.gemmill_context_gpu(context_of(index)).decode())


def _list_recipes(gpu: str | None) -> dict[str, Recipe]:
    """Those of 8 bits that keep no state from step to step."""
    count = ctypes.c_size_t()
    call("recipes", c_text(gpu), None, 0, ctypes.byref(count))
    infos = (RecipeInfo * count.value)()
    call("recipes", c_text(gpu), infos, len(infos), ctypes.byref(count))
    recipes = {}
    for info in infos:
        name, activation, weight, gradient = (
            text.decode() for text in (info.name, info.activation, info.weight, info.gradient)
        )
        if not info.delayed and not is_4_bit(weight):
            flags = bool(info.pow2), bool(info.wide_weight_gradient)
            recipes[name] = Recipe(name, activation, weight, gradient, *flags)
    return recipes


def find_recipe(name: str, gpu: str | None = None) -> Recipe:
    """With the formats that it has on that GPU. MX is exact until `fastest_way` has chosen."""
    recipes = _list_recipes(gpu)
    if not isinstance(name, str) or name not in recipes:
        raise ValueError(f"recipe is {name!r}, but must be one of {', '.join(recipes)}")
    return recipes[name]


def estimate_step(recipe: Recipe, gpu: str | None, tokens: int, n: int, k: int) -> LayerEstimate:
    """Of a linear layer. A recipe that the GPU cannot run is refused."""
    mx = "folded" if recipe.folded else None
    layer = spell({"m": tokens, "n": n, "k": k, "recipe": recipe.name, "mx": mx})
    estimate = LayerEstimate()
    call("roofline_layer", c_text(layer), c_text(gpu), ctypes.byref(estimate))
    return estimate


def estimate_speedup(recipe: Recipe, gpu: str | None, tokens: int, n: int, k: int) -> float:
    """Of that step, over bf16."""
    return float(estimate_step(recipe, gpu, tokens, n, k).speedup)


def fastest_way(recipe: Recipe, gpu: str | None, tokens: int, n: int, k: int) -> Recipe:
    """MX is multiplied exact or folded. Other recipes have one way."""
    if not is_mx(recipe.weight):
        return recipe
    exact, folded = replace(recipe, folded=False), replace(recipe, folded=True)
    try:
        return max(exact, folded, key=lambda way: estimate_speedup(way, gpu, tokens, n, k))
    except ValueError:  # The GPU has no FP8 to fold to.
        return exact


def recipe_for(name: str, weight: torch.Tensor, tokens: int) -> Recipe:
    """That of a linear layer, whose weight is [N, K]."""
    gpu, (n, k) = gpu_for(weight.device), weight.shape
    return fastest_way(find_recipe(name, gpu), gpu, tokens, n, k)
