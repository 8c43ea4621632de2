"""The config of compressed-tensors, which llm-compressor and gemmill quantize write."""

import re
from typing import Any

from ..checkpoint_tensors import unreadable
from .method import WEIGHT_ONLY
from .scaled import PackQuantized, Scaled, Scheme

# By type, num_bits, strategy, and group_size or block_structure.
WEIGHTS = {
    ("float", 8, "tensor", None): "fp8-tensor",
    ("float", 8, "channel", None): "fp8-row",
    ("float", 8, "block", (128, 128)): "fp8-128x128",
    ("float", 8, "group", 128): "fp8-1x128",
    ("float", 8, "group", 32): "mxfp8",
    ("float", 4, "group", 32): "mxfp4",
    ("float", 4, "tensor_group", 16): "nvfp4",
    ("int", 8, "channel", None): "int8-row",
}
ACTIVATIONS = {
    **WEIGHTS,
    ("float", 8, "token", None): "fp8-row",
    ("int", 8, "token", None): "int8-row",
    # No kernel takes these, and 16 bits only lose less.
    ("float", 4, "tensor_group", 16): WEIGHT_ONLY,
}
_STORAGES = {
    "float-quantized",
    "int-quantized",
    "naive-quantized",
    "pack-quantized",
    "mixed-precision",
    "mxfp4-pack-quantized",
    "mxfp8-quantized",
    "nvfp4-pack-quantized",
}


def _key(about: dict[str, Any]) -> tuple[str, int, str, Any]:
    block = about.get("block_structure")
    size = tuple(block) if isinstance(block, list) else about.get("group_size")
    kind, strategy = about["type"].lower(), about["strategy"].lower()
    return kind, about["num_bits"], strategy, None if size == -1 else size


def _is_reordered(about: dict[str, Any]) -> bool:
    """The orders "weight" and "static" apply only during calibration."""
    return str(about.get("actorder")).lower() in ("group", "dynamic", "true")


def _refusal(side: str, about: dict[str, Any], storage: str = "") -> ValueError:
    kind, bits, strategy, size = _key(about)
    return unreadable(
        f"{side} of {'' if about.get('symmetric', True) else 'asymmetric '}{kind}{bits} "
        f"by {strategy}{f' of {size}' if size else ''}"
        + (f", reordered by actorder {about['actorder']!r}" if _is_reordered(about) else "")
        + (f", in the format {storage!r}" if storage else "")
    )


def _find(side: str, about: dict[str, Any], known: dict[Any, str], storage: str = "") -> str:
    if _key(about) not in known or not about.get("symmetric", True) or _is_reordered(about):
        raise _refusal(side, about, storage)
    return known[_key(about)]


def _pack_quantized(about: dict[str, Any]) -> PackQuantized:
    (kind, bits, strategy, group), symmetric = _key(about), about.get("symmetric", True)
    by_row = (strategy, group) == ("channel", None)
    by_group = strategy == "group" and isinstance(group, int) and group > 0
    is_known = {4: by_row or by_group, 8: by_row and symmetric}.get(bits)
    if kind != "int" or not is_known or _is_reordered(about):
        raise _refusal("weights", about, "pack-quantized")
    return PackQuantized(bits, group, symmetric)


def _targets(group: dict[str, Any]) -> tuple[str, ...]:
    targets = group.get("targets") or []
    if not isinstance(targets, list):
        raise TypeError("targets must be a list")
    for target in targets:
        if target.startswith("re:"):
            re.compile(target.removeprefix("re:"))
    return tuple(targets)


def _scheme(group: dict[str, Any], storage: str) -> Scheme:
    weights: str | PackQuantized
    inputs = group.get("input_activations")
    if storage == "pack-quantized":
        weights = _pack_quantized(group["weights"])
        inputs = None if weights.bits == 4 else inputs  # No kernel has INT4 by 8 bits.
    else:
        weights = _find("weights", group["weights"], WEIGHTS, storage)
    if not inputs:
        return Scheme(weights, WEIGHT_ONLY, targets=_targets(group))
    activations = _find("activations", inputs, ACTIVATIONS)
    static = activations == "fp8-tensor" and not inputs.get("dynamic")
    return Scheme(weights, activations, static, _targets(group))


def read_config(config: dict[str, Any]) -> Scaled:
    if config.get("format") == "gemmill":
        return Scaled()  # It only keeps other loaders out; the files say the rest.
    if config.get("transform_config"):
        raise unreadable("compressed-tensors with a transform_config")
    sparsity = (config.get("sparsity_config") or {}).get("format", "dense")
    if sparsity != "dense":
        raise unreadable(f"compressed-tensors' format {sparsity!r}")
    schemes = []
    for group in config["config_groups"].values():
        storage = group.get("format") or config["format"]
        for each in (config["format"], storage):
            if each not in _STORAGES:
                raise unreadable(f"compressed-tensors' format {each!r}")
        if group.get("weights"):
            schemes.append(_scheme(group, storage))
    return Scaled(*schemes)
