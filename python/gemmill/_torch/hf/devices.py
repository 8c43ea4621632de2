"""A model's device_map, and the hooks by which accelerate moves activations between its GPUs."""

from collections.abc import Container, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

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


@contextmanager
def rehooked(model: Any, replaced: Container[nn.Module]) -> Iterator[None]:
    """Takes accelerate's hooks off those layers and their parents, while they are swapped.

    A hook comes back unless one further out has moved the input already.
    """
    modules = dict(model.named_modules())
    hooks = {name: each._hf_hook for name, each in modules.items() if hasattr(each, "_hf_hook")}
    if not hooks:
        yield
        return
    from accelerate.hooks import add_hook_to_module, remove_hook_from_module

    layers = {name for name in modules if modules[name] in replaced}
    names = (layers | {name.rpartition(".")[0] for name in layers}) & hooks.keys()
    for name in names:
        vars(remove_hook_from_module(modules[name])).pop("forward")
    yield
    for name in names:
        hook = hooks[name]
        parent = name.rpartition(".")[0]
        outer = hooks.get(parent) if name else None
        place = hook.execution_device
        if name in model.hf_device_map or outer is None or outer.execution_device != place:
            hook.execution_device = None  # Or it would try to move the weights, which are there.
            add_hook_to_module(model.get_submodule(name), hook)
            hook.execution_device = place
