"""transformers' experts_implementation="gemmill": our kernels, on weights of 16 bits."""

from typing import Any

import torch
from torch import Tensor, nn

from ..gradients import refuse_gradient
from ..moe import Settings, moe
from ..quantized import as_stacked
from ..shortcut import shortcut
from .experts import describe_experts


def _forward(
    input: Tensor, index: Tensor, weights: Tensor, settings: tuple[Any, ...], *stored: Any
) -> list[Tensor]:
    gate_up, down, gate_up_bias, down_bias, is_transposed = stored
    stacks = [each.mT if is_transposed else each for each in (gate_up, down)]
    layers = (
        as_stacked("gate_up", stacks[0].contiguous()),
        as_stacked("down", stacks[1].contiguous()),
    )
    activations = layers[0].format
    result = moe(
        input, index, weights, layers, (gate_up_bias, down_bias), activations, False, settings
    )
    return [refuse_gradient(result, gate_up, down)]


@torch.compiler.disable(reason="gemmill's experts must first run once outside torch.compile")  # type: ignore[untyped-decorator]
def _prepare(module: nn.Module) -> None:
    """Notes on the module the names of its weights, and the settings of the op."""
    layout = describe_experts(module)
    if layout is None:
        raise ValueError(
            f"gemmill has no kernel for the activation or the weights of {type(module).__name__}; "
            "choose another experts_implementation"
        )
    if layout.is_transposed:  # The kernels read along K. Only the strides change.
        with torch.inference_mode(False), torch.no_grad():
            for each in map(module.get_parameter, layout.names):
                each.data = each.mT.contiguous().mT
    vars(module)["gemmill_prepared"] = layout.names, tuple(Settings(**layout.keywords))


def experts_forward(
    module: Any, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    if not hasattr(module, "gemmill_prepared"):
        _prepare(module)
    names, settings = module.gemmill_prepared
    stacks = [getattr(module, name) for name in names]
    biases = [getattr(module, f"{name}_bias") if module.has_bias else None for name in names]
    routed = hidden_states, top_k_index, top_k_weights
    return shortcut(_forward, *routed, settings, *stacks, *biases, module.is_transposed)[0]
