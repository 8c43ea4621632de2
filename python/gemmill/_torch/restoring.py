"""Giving a model back its own Conv1D or experts, for a state in which they are not quantized."""

import copy
import warnings

from torch import Tensor, nn

from .modules import replace_layer

_OUTLINE = "gemmill_outline"


def keep_outline(new: nn.Module, old: nn.Module) -> None:
    """The new layer keeps a copy of the old one with no memory, and not as a child."""
    outline = copy.copy(old)
    outline._parameters = {
        name: nn.Parameter(each.to("meta"), requires_grad=False)
        for name, each in old.named_parameters(recurse=False)
    }
    for name in "forward", "_old_forward", "_hf_hook":  # These would keep the old weights alive.
        vars(outline).pop(name, None)
    vars(new)[_OUTLINE] = outline


def restore_if_dense(parent: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """A hook of load_state_dict. A model that is saved whole refers to it by name."""
    for child, layer in list(parent.named_children()):
        outline: nn.Module | None = vars(layer).get(_OUTLINE)
        if outline is None:
            continue
        wanted = outline.state_dict(prefix=f"{prefix}{child}.")
        if all(name in state and state[name].shape == wanted[name].shape for name in wanted):
            warnings.warn(
                f"the state has {type(outline).__name__} layers that are not quantized, so the "
                "model gets them back; call convert again to quantize them",
                stacklevel=1,
            )
            stored = getattr(layer, "down", layer)
            outline.to(stored.weight_dtype).to_empty(device=stored._codes.device)  # type: ignore[arg-type]
            replace_layer(parent, child, outline)
