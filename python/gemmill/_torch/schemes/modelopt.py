"""The config of NVIDIA's Model Optimizer."""

from typing import Any

from ..checkpoint_tensors import unreadable
from .method import WEIGHT_ONLY
from .scaled import Scaled, Scheme

# By quant_algo. No kernel takes NVFP4 activations, and 16 bits only lose less.
_SCHEMES = {
    "FP8": [Scheme("fp8-tensor", "fp8-tensor", static=True), Scheme("fp8-tensor", WEIGHT_ONLY)],
    "NVFP4": [Scheme("nvfp4", WEIGHT_ONLY)],
    "W4A16_NVFP4": [Scheme("nvfp4", WEIGHT_ONLY)],
    None: [],  # Only the KV cache is quantized.
}


def read_config(config: dict[str, Any]) -> Scaled:
    config = config.get("quantization", config)  # as hf_quant_config.json nests it
    algorithm, group = config["quant_algo"], config.get("group_size")
    algorithm = algorithm and algorithm.upper()
    if algorithm not in _SCHEMES:
        raise unreadable(f"ModelOpt's quant_algo {algorithm!r}")
    if algorithm in ("NVFP4", "W4A16_NVFP4") and group not in (None, 16):
        raise unreadable(f"ModelOpt's {algorithm} with the group_size {group}")
    return Scaled(*_SCHEMES[algorithm])
