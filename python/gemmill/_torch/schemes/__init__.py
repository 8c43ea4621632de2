"""The weights that other programs quantized. A config gives a Method, which reads each layer."""

import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import nn

from ..checkpoint_tensors import Stored, unreadable
from ..checkpoints import Checkpoint, read_json
from . import compressed_tensors, fp8, modelopt
from .gptq_awq import Awq, Gptq
from .method import WEIGHT_ONLY, Method
from .scaled import Scaled, Scheme
from .undescribed import Undescribed

_METHODS: dict[str, Callable[[dict[str, Any]], Method]] = {
    "awq": Awq,
    "compressed-tensors": compressed_tensors.read_config,
    "fp8": fp8.read_config,
    "gptq": Gptq,
    "modelopt": modelopt.read_config,
    "modelopt_fp4": modelopt.read_config,
    "mxfp4": lambda config: Scaled(Scheme("mxfp4", WEIGHT_ONLY)),  # gpt-oss's stacked experts
}
# Files that stand for the quantization_config, or add to it. They need not name their method.
CONFIG_FILES = {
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
    for name, method in CONFIG_FILES.items():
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
        return Undescribed()
    try:
        if _method_of(config) not in _METHODS:
            raise unreadable(f"the quant_method {config['quant_method']!r}")
        return _METHODS[_method_of(config)](config)
    except (AttributeError, KeyError, TypeError, re.error) as fault:
        raise ValueError(f"the quantization_config is malformed: {fault!r}") from None


def _marked_layers(checkpoint: Checkpoint, method: Method) -> list[str]:
    """The prefixes, such as "mlp.up_proj.", of the layers that the method would read."""
    parts = (name.rpartition(".") for name in checkpoint.plain)
    return [*dict.fromkeys(path + dot for path, dot, last in parts if last in method.markers)]


def take_foreign(
    checkpoint: Checkpoint,
    method: Method,
    module_of: Callable[[str], nn.Module | None] | None = None,
) -> None:
    """`module_of` gives the module for a layer's prefix, if its activations are to be chosen."""
    for prefix in _marked_layers(checkpoint, method):
        layer = method.read(
            Stored(checkpoint.plain, prefix), module_of(prefix) if module_of else None
        )
        if layer is not None:
            checkpoint.quantized[f"{prefix}weight"] = layer.weight
            checkpoint.activations[f"{prefix}weight"] = layer.activations


def rehearse(checkpoint: Checkpoint, method: Method) -> None:
    """Reads and drops one layer of each kind, so that a refusal comes before memory is spent."""
    kinds = defaultdict(set)
    for name, tensor in checkpoint.plain.items():
        path, dot, last = name.rpartition(".")
        kinds[path + dot].add((last, tensor.dtype, tensor.shape))
    tensors, seen = dict(checkpoint.plain), set()
    for prefix in _marked_layers(checkpoint, method):
        kind = frozenset(kinds[prefix])
        if kind not in seen and method.read(Stored(tensors, prefix), None) is not None:
            seen.add(kind)
