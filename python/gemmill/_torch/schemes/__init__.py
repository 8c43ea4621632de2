"""The weights that other programs quantized. A config gives a Method, which reads each layer."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from ..checkpoint_tensors import Stored, unreadable
from ..checkpoints import Checkpoint, read_json
from . import compressed_tensors, fp8, modelopt
from .gptq_awq import Awq, Gptq
from .method import Method
from .scaled import Scaled

_METHODS: dict[str, Callable[[dict[str, Any]], Method]] = {
    "awq": Awq,
    "compressed-tensors": compressed_tensors.read_config,
    "fp8": fp8.read_config,
    "gptq": Gptq,
    "modelopt": modelopt.read_config,
    "modelopt_fp4": modelopt.read_config,
}
# Files that stand for the quantization_config, or add to it. They need not name their method.
_CONFIG_FILES = {
    "hf_quant_config.json": "modelopt",
    "quantize_config.json": "gptq",
    "quant_config.json": "awq",
}


def _within_model_config(file: Path) -> Any:
    top = read_json(file) if file.exists() else {}
    for place in (top, top.get("text_config")):
        if isinstance(place, dict) and place.get("quantization_config") is not None:
            return place["quantization_config"]
    # compressed-tensors' earlier key, whose value may hold a quantization_config in its turn.
    config = top.get("compression_config")
    if isinstance(config, dict):
        inner = config.get("quantization_config")
        return (
            config
            | (inner if isinstance(inner, dict) else {})
            | {"quant_method": "compressed-tensors"}
        )
    return config


def _method_of(config: dict[str, Any], default: str = "") -> str:
    return str(config.get("quant_method") or default).lower()


def find_config(folder: Path) -> Any:
    """The folder's quantization_config, or None."""
    config = _within_model_config(folder / "config.json")
    if config is not None and not isinstance(config, dict):
        return config
    for name, method in _CONFIG_FILES.items():
        if (folder / name).exists() and _method_of(config or {}, method) == method:
            # A later source wins, except where it has a null.
            sources = {"quant_method": method}, read_json(folder / name), config or {}
            pairs = [pair for source in sources for pair in source.items()]
            return dict(pairs) | {key: value for key, value in pairs if value is not None}
    if config and "quant_algo" in config:
        return {"quant_method": "modelopt"} | config
    return config


def read_method(config: Any) -> Method:
    if config is None:
        return Scaled()
    try:
        if _method_of(config) not in _METHODS:
            raise unreadable(f"the quant_method {config['quant_method']!r}")
        return _METHODS[_method_of(config)](config)
    except (AttributeError, KeyError, TypeError, re.error) as fault:
        raise ValueError(f"the quantization_config is malformed: {fault!r}") from None


def take_foreign(checkpoint: Checkpoint, method: Method, model: nn.Module | None) -> None:
    """`model` is one whose activations are to be chosen."""
    modules = {} if model is None else dict(model.named_modules(remove_duplicate=False))
    for name in list(checkpoint.plain):
        path, dot, last = name.rpartition(".")
        if last in method.markers and name in checkpoint.plain:
            layer = method.read(Stored(checkpoint.plain, path + dot), modules.get(path))
            if layer is not None:
                checkpoint.quantized[f"{path}{dot}weight"] = layer.weight
                checkpoint.activations[f"{path}{dot}weight"] = layer.activations
