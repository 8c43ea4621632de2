"""From the names in a checkpoint to those in a model, which transformers renames and stacks."""

import copy
import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from torch import Tensor, nn


def is_pretrained(module: nn.Module) -> bool:
    modeling = sys.modules.get("transformers.modeling_utils")
    return modeling is not None and isinstance(module, modeling.PreTrainedModel)


def tied_weights(model: nn.Module) -> dict[str, str]:
    """By a weight's name, the one that transformers ties it to. On the meta device it has not."""
    return getattr(model, "all_tied_weights_keys", {})


def _rules_of(model: nn.Module) -> Any:
    if not is_pretrained(model):
        return []
    try:
        from transformers.conversion_mapping import get_model_conversion_mapping
    except ImportError:  # Before version 5, there are none.
        return []
    return get_model_conversion_mapping(model)


class Target(NamedTuple):
    name: str
    converter: Any = None  # if the tensor is stacked, joined or split on its way
    pattern: str = ""  # the converter's source that it is


def _in_natural_order(name: str) -> list[Any]:
    return [int(each) if each.isdigit() else each for each in re.split(r"(\d+)", name)]


class Naming:
    """transformers' rules for a model. Any other model has none."""

    def __init__(self, model: nn.Module, rules: Sequence[Any] | None = None) -> None:
        rules = _rules_of(model) if rules is None else rules
        self.model, self.state = model, set(model.state_dict())
        self.converters = [each for each in rules if hasattr(each, "operations")]
        self._renamings = [each for each in rules if not hasattr(each, "operations")]

    def rename(self, name: str) -> str:
        for rule in self._renamings:
            name, _ = rule.rename_source_key(name)
        return name

    def spellings(self, name: str) -> list[str]:
        """A base model's files fit a model with a head, and the other way round."""
        if not is_pretrained(self.model):
            return [name]
        base = f"{self.model.base_model_prefix}."
        return [name.removeprefix(base), base + name, name]

    def target(self, name: str) -> Target | None:
        """None if the model has no place for it."""
        renamed = Target(self.rename(name))
        for converter in self.converters:
            converted, pattern = converter.rename_source_key(renamed.name)
            if pattern is not None:
                renamed = Target(converted, converter, pattern)
                break
        for spelling in self.spellings(renamed.name):
            if spelling in self.state:
                return renamed._replace(name=spelling)
        return Target(name) if name in self.state else None

    def convert(self, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """The tensors as the model has them. Those with no place keep their names."""
        converted, pending = {}, dict[str, Any]()
        for name in sorted(tensors, key=_in_natural_order):
            target = self.target(name) or Target(name)
            if target.converter is None:
                converted[target.name] = tensors[name]
                continue
            if target.name not in pending:
                pending[target.name] = copy.deepcopy(target.converter)
            pending[target.name].add_tensor(target.name, name, target.pattern, tensors[name])
        for name, converter in pending.items():
            try:
                results = converter.convert(name, model=self.model, config=self.model.config)
            except RuntimeError as fault:
                raise ValueError(f"the checkpoint's tensors do not make {name}: {fault}") from None
            converted |= {key: t[0] if isinstance(t, list) else t for key, t in results.items()}
        return converted
