"""How a Linear's weight is stored in a state_dict, so that nothing takes its codes for values.

The codes get a leading dimension of 1. No nn.Linear has that shape, so PyTorch, transformers and
vLLM all refuse them, whereas they would convert a wrong dtype and may skip unknown names. Beside
them goes a mark: JSON in a tensor, since safetensors keeps nothing else.
"""

import json
from typing import Any

import torch
from torch import Tensor

from .quantized import Quantized, check_version

MARK = "weight_format"

# Of what a Linear stores, whole or in a state_dict. Raise it with any change to those, and go on
# reading the older ones.
LAYER_VERSION = 2

_LAYOUT = ("format", "scale_layout", "tag", "indices_tag")


def needs_mark(weight: Quantized) -> bool:
    """Dense weights without scales are their own values."""
    return weight.scale is not None or weight.indices is not None


def layout_of(fields: dict[str, Any]) -> tuple[str, ...]:
    """What gives codes their meaning, from the fields of a mark."""
    return tuple(fields[key] for key in _LAYOUT)


def make_mark(weight: Quantized, activations: str) -> Tensor:
    """It describes packed weights as they are stored, which is unpacked."""
    fields = {key: getattr(weight, key) for key in (*_LAYOUT, "shape")}
    if weight.packed_for:
        fields["tag"] = ""
    text = json.dumps({"version": LAYER_VERSION, **fields, "activations": activations})
    return torch.tensor(list(text.encode()), dtype=torch.uint8, device=weight.codes.device)


def read_mark(name: str, mark: Tensor) -> dict[str, Any]:
    try:
        fields = dict(json.loads(bytes(mark.tolist())))
    except (TypeError, ValueError):
        raise ValueError(f"{name} is damaged: it must be bytes of JSON") from None
    check_version(name, fields, LAYER_VERSION)
    if not fields.keys() >= {*_LAYOUT, "shape", "activations"}:
        raise ValueError(f"{name} is damaged: it has only {', '.join(fields)}")
    return fields
