"""The weights that other programs quantized, as the quantization_config of config.json says."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import nn

from .checkpoints import Checkpoint, fits, read_json
from .formats import FORMATS
from .quantized import Quantized

# compressed-tensors' type, num_bits, strategy, and group_size or block_structure.
_WEIGHTS = {
    ("float", 8, "tensor", None): "fp8-tensor",
    ("float", 8, "channel", None): "fp8-row",
    ("float", 8, "block", (128, 128)): "fp8-128x128",
    ("float", 8, "group", 128): "fp8-1x128",
    ("float", 8, "group", 32): "mxfp8",
    ("float", 4, "group", 32): "mxfp4",
    ("float", 4, "tensor_group", 16): "nvfp4",
    ("int", 8, "channel", None): "int8-row",
}
_ACTIVATIONS = {
    **_WEIGHTS,
    ("float", 8, "token", None): "fp8-row",
    ("int", 8, "token", None): "int8-row",
    # No kernel takes these, and bf16 only loses less.
    ("float", 4, "tensor_group", 16): "bf16",
}
_STORAGES = {
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "mixed-precision",
    "mxfp4-pack-quantized",
    "mxfp8-quantized",
    "nvfp4-pack-quantized",
}


class _Scheme(NamedTuple):
    weights: str
    activations: str
    static: bool = False
    targets: tuple[str, ...] = ()  # names of layers or of classes, or "re:" and a pattern


def _unknown(what: str) -> ValueError:
    return ValueError(f"gemmill cannot read {what}; docs/checkpoints.md lists those that it can")


def _find(side: str, about: dict[str, Any], known: dict[Any, str]) -> str:
    block = about.get("block_structure")
    size = tuple(block) if isinstance(block, list) else about.get("group_size")
    key = (about["type"], about["num_bits"], about["strategy"], None if size == -1 else size)
    symmetric = about.get("symmetric", True)
    if key not in known or not symmetric or about.get("actorder") == "group":
        kind = "" if symmetric else "asymmetric "
        order = ", reordered" if about.get("actorder") == "group" else ""
        raise _unknown(
            f"{side} of {kind}{key[0]}{key[1]} by {key[2]}{f' of {size}' if size else ''}{order}"
        )
    return known[key]


def _targets(group: dict[str, Any]) -> tuple[str, ...]:
    targets = group.get("targets") or []
    if not isinstance(targets, list):
        raise TypeError("targets must be a list")
    for target in targets:
        if target.startswith("re:"):
            re.compile(target.removeprefix("re:"))
    return tuple(targets)


def _compressed_tensors(config: dict[str, Any]) -> list[_Scheme]:
    if (
        config.get("format") == "gemmill"
    ):  # It only keeps other loaders out; the files say the rest.
        return []
    if config.get("transform_config"):
        raise _unknown("compressed-tensors with a transform_config")
    sparsity = (config.get("sparsity_config") or {}).get("format", "dense")
    if sparsity != "dense":
        raise _unknown(f"compressed-tensors' format {sparsity!r}")
    schemes = []
    for group in config["config_groups"].values():
        for storage in (config["format"], group.get("format") or config["format"]):
            if storage not in _STORAGES:
                raise _unknown(f"compressed-tensors' format {storage!r}")
        if not group.get("weights"):
            continue
        weights = _find("weights", group["weights"], _WEIGHTS)
        inputs = group.get("input_activations")
        activations = _find("activations", inputs, _ACTIVATIONS) if inputs else "bf16"
        static = activations == "fp8-tensor" and not inputs.get("dynamic")
        schemes.append(_Scheme(weights, activations, static, _targets(group)))
    return schemes


def _fp8(config: dict[str, Any]) -> list[_Scheme]:
    block, when = config.get("weight_block_size"), config.get("activation_scheme", "dynamic")
    if block not in (None, [128, 128]) or when not in ("dynamic", "static"):
        raise _unknown(f"fp8 with the weight_block_size {block} and activation_scheme {when!r}")
    blocks = _Scheme("fp8-128x128", "fp8-1x128")
    if block:
        return [blocks]
    activations = "fp8-tensor" if when == "static" else "fp8-row"
    schemes = [_Scheme(each, activations, when == "static") for each in ("fp8-tensor", "fp8-row")]
    # Left out, it means blocks to transformers and none to vLLM, so the scales' shapes decide.
    return schemes if "weight_block_size" in config else [*schemes, blocks]


_METHODS = {"compressed-tensors": _compressed_tensors, "fp8": _fp8}


def _quantization_config(file: Path) -> Any:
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


def read_schemes(folder: Path) -> list[_Scheme]:
    config = _quantization_config(folder / "config.json")
    has_method = isinstance(config, dict) and "quant_method" in config
    if not has_method and (folder / "hf_quant_config.json").exists():
        raise _unknown("ModelOpt's checkpoints, which hf_quant_config.json describes")
    if config is None:
        return []
    try:
        if config["quant_method"] not in _METHODS:
            raise _unknown(f"the quant_method {config['quant_method']!r}")
        return _METHODS[config["quant_method"]](config)
    except (AttributeError, KeyError, TypeError, re.error) as fault:
        raise ValueError(f"the quantization_config is malformed: {fault!r}") from None


def _targeted(schemes: list[_Scheme], layer: str, module: nn.Module | None) -> _Scheme | None:
    """In compressed-tensors' order: by name, by pattern, then by class, each alphabetically."""
    by_target = {target: scheme for scheme in schemes for target in scheme.targets}
    targets = sorted(by_target)
    patterns = [each for each in targets if each.startswith("re:")]
    classes = [] if module is None else [each.__name__ for each in type(module).__mro__]
    matches = [
        *(each for each in targets if each == layer),
        *(each for each in patterns if re.match(each.removeprefix("re:"), layer)),
        *(each for each in targets if each in classes),
    ]
    return by_target[matches[0]] if matches else None


def _take_layer(
    checkpoint: Checkpoint,
    prefix: str,
    scale: str,
    schemes: list[_Scheme],
    module: nn.Module | None,
) -> None:
    """A layer has the scheme that targets it, or else the one that its tensors fit."""
    plain, name = checkpoint.plain, f"{prefix}weight"
    packed = f"{name}_packed" in plain
    stored = f"{name}_packed" if packed else name
    if stored not in plain or plain[stored].dim() != 2:
        raise ValueError(f"{scale} scales no matrix: there is no 2-D {stored}")
    rows, columns = plain[stored].shape[0], plain[stored].shape[1] * (2 if packed else 1)
    integer = plain[stored].dtype == torch.int8
    targeted = _targeted(schemes, prefix[:-1], module)
    fitting = []
    for candidate in [targeted] if targeted else schemes:
        known = FORMATS[candidate.weights]
        kind_fits = (known.element == "e2m1", known.element == "int8") == (packed, integer)
        if kind_fits and fits(plain[scale], known.scale_shape(rows, columns)):
            fitting.append(candidate)
    if not fitting:
        raise ValueError(
            f"{stored} and its scales, of the shape {tuple(plain[scale].shape)}, fit no scheme "
            "that a quantization_config in config.json names for that layer"
        )
    if f"{prefix}activation_scale" in plain:  # as transformers calls it
        plain.setdefault(f"{prefix}input_scale", plain.pop(f"{prefix}activation_scale"))
    has_input_scale = f"{prefix}input_scale" in plain
    scheme, *others = [each for each in fitting if each.static == has_input_scale] or fitting
    in_doubt = any(each.targets and each.activations != scheme.activations for each in others)
    if module is not None and in_doubt:
        raise ValueError(
            f"no target in the quantization_config matches {prefix[:-1]}, and the groups that it "
            "fits differ in their activations; choose them with activations="
        )
    if scheme.static and not has_input_scale:
        raise ValueError(f"the tensor {prefix}input_scale is missing")
    zero_point = plain.pop(f"{name}_zero_point", None)
    if zero_point is not None and zero_point.float().any():
        raise _unknown(f"{name}_zero_point")
    if f"{name}_g_idx" in plain:
        raise _unknown(f"{name}_g_idx, which reorders the groups")
    known = FORMATS[scheme.weights]
    assert known.scale
    scale_2 = None
    if known.is_two_level:
        scale_2 = 1 / checkpoint.take(f"{name}_global_scale", "fp32", (1, 1))
        plain.pop(f"{prefix}input_global_scale", None)
    checkpoint.quantized[name] = Quantized(
        scheme.weights,
        (rows, columns),
        checkpoint.take(stored, known.element, (rows, known.code_columns(columns))),
        checkpoint.take(scale, known.scale, known.scale_shape(rows, columns)),
        scale_2,
    )
    checkpoint.activations[name] = scheme.activations


def take_foreign(checkpoint: Checkpoint, schemes: list[_Scheme], model: nn.Module | None) -> None:
    """`model` is one whose activations are to be chosen. weight_scale_inv multiplies too."""
    modules = {} if model is None else dict(model.named_modules(remove_duplicate=False))
    for name in list(checkpoint.plain):
        prefix, dot, last = name.rpartition(".")
        if last in ("weight_scale", "weight_scale_inv"):
            _take_layer(checkpoint, prefix + dot, name, schemes, modules.get(prefix))
