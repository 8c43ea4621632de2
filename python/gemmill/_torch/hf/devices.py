"""Where a device_map puts a model."""

from typing import Any

import torch

from ..._emulation import TARGET
from .. import device as gpu

_STRATEGIES = ("auto", "balanced", "balanced_low_0", "sequential")


def _places(device_map: Any) -> dict[str, Any]:
    if device_map is None or device_map in _STRATEGIES:
        return {}
    return device_map if isinstance(device_map, dict) else {"": device_map}


def check_device_map(device_map: Any) -> None:
    places = _places(device_map)
    for name, place in places.items():
        kind = "cuda" if isinstance(place, int) else str(place).partition(":")[0]
        # In the emulator the CPU is the GPU, but beside another device "cpu" means offloading.
        is_offloaded = place == "cpu" and len(set(places.values())) > 1
        if kind != ("cpu" if TARGET else "cuda") or is_offloaded:
            raise ValueError(
                f"device_map puts {name or 'the model'} on {place!r}, but gemmill's layers stay on "
                "GPUs, with no offloading to the CPU or disk; use more GPUs or a narrower format"
            )


def sole_device(device_map: Any) -> str | None:
    """The GPU for the whole model, by default the current one. None if it may take several."""
    if not TARGET and not torch.cuda.is_available():
        gpu.index_of("the model", torch.empty(0, device="cpu"))
    if device_map is not None and _places(device_map).keys() != {""}:
        return None
    place = _places(device_map).get("", "cpu" if TARGET else "cuda")
    return str(torch.empty(0, device=place).device)
