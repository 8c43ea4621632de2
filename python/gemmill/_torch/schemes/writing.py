"""Weights and configs as other programs read them: the inverse of this package's other files."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ..formats import FORMATS, is_int4, is_tensorwise
from ..integers import to_pack_quantized
from ..quantized import Quantized
from .compressed_tensors import ACTIVATIONS, WEIGHTS
from .method import WEIGHT_ONLY
from .scaled import Scheme

_STORAGES = {
    "fp8-row": "float-quantized",
    "fp8-tensor": "float-quantized",
    "fp8-128x128": "float-quantized",
    "int8-row": "int-quantized",
    "mxfp8": "mxfp8-quantized",
    "mxfp4": "mxfp4-pack-quantized",
    "nvfp4": "nvfp4-pack-quantized",
}
_SCALE_DTYPES = {"e8m0": "torch.uint8", "e4m3": "torch.float8_e4m3fn"}

# A later key wins, so activations are by token.
_WEIGHT_KEYS = {format: key for key, format in WEIGHTS.items()}
ACTIVATION_KEYS = {format: key for key, format in ACTIVATIONS.items()}

# As `gemmill quantize` writes it. transformers would pass over a quant_method of our own, whereas
# a type that compressed-tensors does not know is an error, which quotes it.
REFUSING_CONFIG = {
    "quant_method": "compressed-tensors",
    "format": "gemmill",
    "quantization_status": "compressed",
    "config_groups": {
        "group_0": {
            "targets": ["Linear"],
            "weights": {"type": "only gemmill.load reads this checkpoint"},
        }
    },
    "ignore": [],
}


def has_compressed_form(q: Quantized) -> bool:
    """Whether compressed-tensors can describe the weight, and decode it."""
    if q.tag or q.scale_layout != "plain":
        return False
    if is_int4(q.format):
        return q.shape[-1] % (FORMATS[q.format].block[1] or 8) == 0
    return q.format in _STORAGES and q.shape[-1] % (FORMATS[q.format].block[1] or 1) == 0


def compressed_tensors(q: Quantized) -> dict[str, Tensor]:
    """A matrix's tensors, by what follows "weight" in their names."""
    if is_int4(q.format):
        return to_pack_quantized(q)
    tensors = {"_packed" if FORMATS[q.format].element == "e2m1" else "": q.codes}
    if q.scale is not None:
        scale = q.scale.view(torch.uint8) if FORMATS[q.format].scale == "e8m0" else q.scale
        tensors["_scale"] = scale.flatten() if is_tensorwise(q.format) else scale
    if q.scale_2 is not None:
        tensors["_global_scale"] = 1 / q.scale_2.flatten()
    return tensors


def _arguments(format: str, key: tuple[str, int, str, Any], is_dynamic: bool) -> dict[str, Any]:
    kind, bits, strategy, size = key
    arguments = {"type": kind, "num_bits": bits, "strategy": strategy, "dynamic": is_dynamic}
    arguments["symmetric"] = not FORMATS[format].has_zeros
    if size:
        arguments |= {"block_structure": [*size]} if strategy == "block" else {"group_size": size}
    if (scale := FORMATS[format].scale) in _SCALE_DTYPES:
        arguments["scale_dtype"] = _SCALE_DTYPES[scale]
    return arguments


def _group(scheme: Scheme) -> dict[str, Any]:
    format, activations = str(scheme.weights), scheme.activations
    size = FORMATS[format].block[1]
    key = _WEIGHT_KEYS.get(format, ("int", 4, "group" if size else "channel", size))
    inputs = None
    if activations != WEIGHT_ONLY:
        inputs = _arguments(activations, ACTIVATION_KEYS[activations], not scheme.static)
    return {
        "targets": [*scheme.targets],
        "format": _STORAGES.get(format, "pack-quantized"),
        "weights": _arguments(format, key, False),
        "input_activations": inputs,
    }


def compressed_config(schemes: list[Scheme], ignore: list[str]) -> dict[str, Any]:
    groups = {f"group_{index}": _group(each) for index, each in enumerate(schemes)}
    storage, *others = {each["format"] for each in groups.values()}
    return {
        "quant_method": "compressed-tensors",
        "format": "mixed-precision" if others else storage,
        "quantization_status": "compressed",
        "config_groups": groups,
        "ignore": ignore,
    }


def fp8_tensors(q: Quantized) -> dict[str, Tensor]:
    assert q.scale is not None
    return {"": q.codes, "_scale_inv": q.scale}


def fp8_config(ignore: list[str]) -> dict[str, Any]:
    return {
        "quant_method": "fp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
        "modules_to_not_convert": ignore,
    }


def gpt_oss_tensors(q: Quantized, bias: Tensor, is_gated: bool) -> Mapping[str, Tensor]:
    """An MXFP4 stack, by what follows its name. Gate and up rows alternate there."""
    assert q.scale is not None
    experts, rows, _ = q.shape
    tensors = {
        "_blocks": q.codes.view(experts, rows, -1, 16),
        "_scales": q.scale.view(torch.uint8).view(experts, rows, -1),
        "_bias": bias,
    }
    if not is_gated:
        return tensors
    return {name: torch.stack(t.chunk(2, 1), 2).flatten(1, 2) for name, t in tensors.items()}
