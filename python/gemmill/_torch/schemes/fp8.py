"""The config of quant_method fp8, as DeepSeek, Qwen and Mistral write it."""

from typing import Any

from ..checkpoint_tensors import unreadable
from .scaled import Scaled, Scheme


def read_config(config: dict[str, Any]) -> Scaled:
    block, when = config.get("weight_block_size"), config.get("activation_scheme", "dynamic")
    if block not in (None, [128, 128]) or when not in ("dynamic", "static"):
        raise unreadable(f"fp8 with the weight_block_size {block} and activation_scheme {when!r}")
    blocks = Scheme("fp8-128x128", "fp8-1x128")
    if block:
        return Scaled(blocks)
    activations = "fp8-tensor" if when == "static" else "fp8-row"
    schemes = [Scheme(each, activations, when == "static") for each in ("fp8-tensor", "fp8-row")]
    # Left out, it means blocks to transformers and none to vLLM, so the scales' shapes decide.
    return Scaled(*schemes) if "weight_block_size" in config else Scaled(*schemes, blocks)
