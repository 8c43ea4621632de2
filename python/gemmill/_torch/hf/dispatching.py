"""The hooks by which accelerate brings each module's input to its GPU, under a device_map.

A module with one has accelerate's wrapper as its `forward`, and what it wraps as `_old_forward`.
"""

from typing import Any

from torch import nn

from .classes import is_class_forward


def _moving_hook(module: nn.Module) -> Any:
    """Its hook, if all that does is to move the input."""
    hook = vars(module).get("_hf_hook")
    return hook if getattr(hook, "offload", True) is False else None


def has_custom_forward(module: nn.Module) -> bool:
    """Whether one was set on it, apart from the wrapper of such a hook."""
    if _moving_hook(module):
        return not is_class_forward(module, vars(module).get("_old_forward"))
    return "forward" in vars(module)


def pass_on_hook(old: nn.Module, new: nn.Module) -> None:
    if hook := _moving_hook(old):
        from accelerate.hooks import ModelHook, add_hook_to_module

        # Adding the hook itself would have it move the weights, which are in place.
        add_hook_to_module(new, ModelHook())
        vars(new)["_hf_hook"] = hook


def drop_inner_hooks(parent: nn.Module) -> None:
    """Those of its children, where its own has brought the input to the same GPU."""
    outer = _moving_hook(parent)
    for child in parent.children() if outer else ():
        inner = _moving_hook(child)
        is_idle = inner and inner.execution_device == outer.execution_device
        if is_idle and not has_custom_forward(child):
            for name in "forward", "_old_forward", "_hf_hook":
                del vars(child)[name]
