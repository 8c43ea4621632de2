"""Which layers of a model are converted. None of this reads a weight's values."""

import fnmatch
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

from torch import Tensor, nn

from .._library import api, c_text
from .hf.classes import is_class
from .hf.experts import describe_experts
from .stored import StoredWeight
from .training.linear import TrainingLinear

# A smaller share of the weights is not worth a warning.
NOTABLE_SHARE = 0.01


def some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def is_conv1d(module: nn.Module) -> bool:
    """GPT-2's linear layer, whose weight is [K, N]."""
    return is_class(module, "Conv1D")


def is_linear(module: nn.Module) -> bool:
    """A subclass may have a forward of its own."""
    return type(module) in (nn.Linear, TrainingLinear) or is_conv1d(module)


def is_convertible(module: nn.Module) -> bool:
    return is_linear(module) or describe_experts(module) is not None


def weight_of(layer: nn.Module) -> Tensor:
    """A linear layer's, as [N, K]."""
    weight: Tensor = layer.weight  # type: ignore[assignment]
    return weight.t() if is_conv1d(layer) else weight


def count_weights(model: nn.Module) -> int:
    stored = [each for each in model.modules() if isinstance(each, StoredWeight)]
    return sum(each.numel() for each in model.parameters()) + sum(prod(s._shape) for s in stored)


def _matching(
    argument: str, patterns: Sequence[str], named: Mapping[str, nn.Module]
) -> set[nn.Module]:
    layers: set[nn.Module] = set()
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        matches = fnmatch.filter(named, pattern)
        if not matches:
            raise ValueError(
                f"{argument} has {pattern!r}, which is the name of no nn.Linear, Conv1D or experts"
            )
        layers.update(named[name] for name in matches)
    return layers


def weight_role(name: str) -> bytes | None:
    """Here the types tell what is a table, so lying in an `embedding_model` counts for nothing."""
    role: bytes | None = api.gemmill_weight_role(c_text(name))
    if role == b"embedding":
        role = api.gemmill_weight_role(c_text(".".join(["", *name.split(".")[-2:]])))
    return role


def _heads_and_tied(model: nn.Module, named: Mapping[str, nn.Module]) -> set[nn.Module]:
    owners = Counter(id(each) for module in model.modules() for each in module.parameters(False))
    layers: set[nn.Module] = {
        layer
        for name, layer in named.items()
        if weight_role(f"{name}.weight") in (b"lm_head", b"head")
        or owners[id(getattr(layer, "weight", None))] > 1
    }
    for module in model.modules():
        with suppress(AttributeError, NotImplementedError):  # Only transformers' may have a head.
            layers.update(module.get_output_embeddings().modules())  # type: ignore[operator]
    return layers


class Choice(NamedTuple):
    """Layers by name. One that a model uses twice is there under both names."""

    chosen: dict[str, nn.Module]
    spared: dict[str, nn.Module]  # the head, routers and tied weights; not those of `exclude`


def choose_layers(
    model: nn.Module, exclude: Sequence[str] = (), include: Sequence[str] = ()
) -> Choice:
    """Among nn.Linear, Conv1D and transformers' experts. The model may be on the meta device."""
    named = {
        name: module
        for name, module in model.named_modules(remove_duplicate=False)
        if name and is_convertible(module)
    }
    excluded = _matching("exclude", exclude, named)
    linear = {name: layer for name, layer in named.items() if is_linear(layer)}
    heads = _heads_and_tied(model, linear)
    spared = {
        layer for name, layer in linear.items() if layer in heads or weight_role(f"{name}.weight")
    }
    spared -= _matching("include", include, named) | excluded
    is_converted = any(isinstance(each, StoredWeight) for each in model.modules())
    again = "model is converted already; for another format, start from the original"
    if not named:
        if is_converted:
            raise ValueError(again)
        reason = unreachable(model)
        raise ValueError("model has no nn.Linear" + (f": {reason}" if reason else ""))
    left = spared | excluded
    choice = Choice(
        {name: layer for name, layer in named.items() if layer not in left},
        {name: layer for name, layer in named.items() if layer in spared},
    )
    if spared and not choice.chosen:
        cause = again if is_converted else f"{some([*choice.spared])} must be named in include"
        warnings.warn(f"no layer was converted: {cause}", stacklevel=3)
    _warn_of_wide_layers(model, choice.spared, heads)
    return choice


def _warn_of_wide_layers(
    model: nn.Module, spared: Mapping[str, nn.Module], heads: set[nn.Module]
) -> None:
    """A router has few outputs, so these may be ordinary layers with such a name."""
    shapes = {
        layer: weight_of(layer).shape
        for name, layer in spared.items()
        if layer not in heads and weight_role(f"{name}.weight") != b"adapter"
    }
    wide = {layer: n * k for layer, (n, k) in shapes.items() if n >= k}
    share = sum(wide.values()) / max(count_weights(model), 1)
    if share >= NOTABLE_SHARE:
        names = some([name for name, layer in spared.items() if layer in wide])
        warnings.warn(
            f"{share:.0%} of the model's weights are in {names}, which convert leaves for their "
            "names unless include has them",
            stacklevel=4,
        )


def unreachable(model: nn.Module) -> str | None:
    """Says which weights no layer of ours can take, if they are a notable share of the model's."""
    names, sizes, total = defaultdict(list), Counter[str](), count_weights(model)
    for name, weight in model.named_parameters():
        owner = model.get_submodule(name.rpartition(".")[0])
        multiplies = weight.dim() > 1 and not (name.endswith("bias") or weight_role(name))
        is_table = isinstance(owner, nn.Embedding | nn.EmbeddingBag)
        if multiplies and not is_table and not is_convertible(owner):
            names[type(owner).__name__].append(name)
            sizes[type(owner).__name__] += weight.numel()
    if not total or sizes.total() < NOTABLE_SHARE * total:
        return None
    kinds = some([f"{kind} (as {names[kind][0]})" for kind, _ in sizes.most_common()])
    return f"{sizes.total() / total:.0%} of the model's weights are in no nn.Linear, but in {kinds}"
