"""Our weights as layers of Humming."""

import sys
from pathlib import Path
from typing import Any

import gemmill
import torch

FOLDER = Path(__file__).resolve().parent

# Our formats in Humming's words.
SCHEMAS: dict[str, dict[str, object]] = {
    "bf16": {"dtype": "bfloat16"},
    "fp8-row": {"dtype": "float8e4m3"},
    "fp8-1x128": {"dtype": "float8e4m3", "group_size": 128},
    "fp8-128x128": {"dtype": "float8e4m3", "group_size": 128, "group_size_n": 128},
    "int4-g128": {"dtype": "uint4", "group_size": 128},
    "mxfp4": {"dtype": "float4e2m1", "group_size": 32, "scale_dtype": "float8e8m0"},
    "nvfp4": {
        "dtype": "float4e2m1",
        "group_size": 16,
        "scale_dtype": "float8e4m3",
        "scale_2_type": "tensor",
    },
}


def prefer_the_package() -> None:
    """A script in this folder has the name of Humming's package, which must be found first."""
    sys.path.sort(key=lambda folder: Path(folder).resolve() == FOLDER)


def humming_layer(activations: str, b: gemmill.Quantized, **options: int) -> Any:
    """Before it packs them, it stores codes as a cast of ours does, in words of 32 bits."""
    from humming.layer import HummingLayer  # type: ignore[import-not-found]

    with b.codes.device:
        layer = HummingLayer(
            shape_n=b.shape[-2],
            shape_k=b.shape[-1],
            weight_config=dict(SCHEMAS[b.format]),
            input_config=dict(SCHEMAS[activations]),
            torch_dtype=torch.bfloat16,
            **options,
        )
    ours = {"weight": b.codes, "weight_scale": b.scale, "weight_scale_2": b.scale_2}
    for name, parameter in layer.named_parameters():
        tensor = ours[name]
        assert tensor is not None
        if tensor.dtype == torch.float32:  # Its scales of rows have 16 bits.
            tensor = tensor.to(parameter.dtype)
        parameter.data.view(torch.uint8).flatten().copy_(tensor.flatten().view(torch.uint8))
    layer.transform()
    return layer
