"""The configs of GPTQ and AWQ. GPTQModel writes both, so they share their keys."""

import re
from typing import Any, NamedTuple

from torch import nn

from ..checkpoint_tensors import Stored, unreadable
from ..integers import from_awq, from_gptq, simplest
from .method import WEIGHT_ONLY, Layer

_OLD_KEYS = {"w_bit": "bits", "wbits": "bits", "q_group_size": "group_size"}
_GPTQ_VERSIONS = {"gptq": 1, "gptq_v2": 2}


class _Settings(NamedTuple):
    bits: int
    group: int | None
    is_symmetric: bool
    is_reordered: bool
    word: str


def _settings(config: dict[str, Any]) -> _Settings:
    group = config.get("group_size", -1)
    if not isinstance(group, int) or (group < 1 and group != -1):
        raise TypeError(f"group_size is {group!r}, but must be a positive integer or -1")
    is_reordered = bool(config.get("desc_act")) and not config.get("static_groups") and group != -1
    word = config.get("pack_dtype", "int32").removeprefix("torch.")
    is_symmetric = bool(config.get("sym"))
    return _Settings(
        config["bits"], None if group == -1 else group, is_symmetric, is_reordered, word
    )


def _layout(config: dict[str, Any], known: list[str], *keys: str) -> str:
    """Programs name it under any of those keys. The first of `known` is the default."""
    named = {str(config[key]).lower() for key in keys if config.get(key)}
    if config.get("is_marlin_format"):
        named.add("marlin")
    if config.get("backend") == "llm-awq":
        named.add("llm-awq")
    for layout in sorted(named.difference(known)):
        raise unreadable(f"{config['quant_method']} in the layout {layout!r}")
    if len(named) > 1:
        raise ValueError(f"the config names two layouts, {' and '.join(sorted(named))}")
    return named.pop() if named else known[0]


class _Config:
    def __init__(self, config: dict[str, Any]) -> None:
        for key in ("rotation", "adapter"):  # Each adds a step to a layer's forward pass.
            if config.get(key):
                raise unreadable(f"{config['quant_method']} with a {key!r} in its config")
        config = {key: value for key, value in config.items() if value is not None}
        config = {new: config[old] for old, new in _OLD_KEYS.items() if old in config} | config
        self.usual = _settings(config)
        # A pattern that begins with "-:" names layers that were not quantized.
        self.overrides = [
            (re.compile(pattern.removeprefix("+:")), _settings(config | changes))
            for pattern, changes in (config.get("dynamic") or {}).items()
            if not pattern.startswith("-:")
        ]

    def settings_of(self, layer: Stored) -> _Settings:
        """The first override that matches applies."""
        name = layer.prefix[:-1]
        found = next((each for pattern, each in self.overrides if pattern.match(name)), self.usual)
        if found.bits != 4:
            raise unreadable(f"{name}, whose weights have {found.bits!r} bits")
        if found.word != "int32":
            raise unreadable(f"{name}, whose pack_dtype is {found.word}")
        return found


class Gptq(_Config):
    markers = ("qweight",)

    def __init__(self, config: dict[str, Any]) -> None:
        layout = _layout(config, list(_GPTQ_VERSIONS), "checkpoint_format", "format")
        self.version = _GPTQ_VERSIONS[layout]
        super().__init__(config)

    def read(self, layer: Stored, module: nn.Module | None) -> Layer:
        settings = self.settings_of(layer)
        if settings.is_reordered and "g_idx" not in layer:
            raise ValueError(f"the config has desc_act, but {layer.prefix}g_idx is missing")
        weight = simplest(from_gptq(layer, settings.group, self.version))
        misread = 9 if self.version == 1 else 7  # what the other version's 8 gives
        if settings.is_symmetric and weight.zero is not None and (weight.zero == misread).all():
            raise ValueError(
                f"{layer.prefix}qzeros is not of GPTQ v{self.version}, as the config has it; "
                "correct its checkpoint_format"
            )
        return Layer(weight, WEIGHT_ONLY)


class Awq(_Config):
    markers = ("qweight", "scales")

    def __init__(self, config: dict[str, Any]) -> None:
        _layout(config, ["gemm"], "version", "checkpoint_format", "format")
        super().__init__(config)

    def read(self, layer: Stored, module: nn.Module | None) -> Layer | None:
        if "qweight" in layer or layer["scales"].dim() != 1:
            return Layer(simplest(from_awq(layer, self.settings_of(layer).group)), WEIGHT_ONLY)
        # Where AutoAWQ cannot fold a scale into the layer before, as after GELU, it wraps that.
        if (layer["scales"] != 1).any():
            raise unreadable(f"{layer.prefix}scales, by which AWQ divides an activation")
        layer.pop("scales")
        return None
