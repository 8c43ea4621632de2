"""A layer of experts that trains in a recipe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from .. import device
from ..formats import HALF, wide_name
from ..internals import unsafe_view
from ..moe import Settings, check_routing, gate_up_shape, make_settings
from ..quantized import as_matrix, require_shape, require_unquantized
from .activations import activate
from .expert_gemms import rows_to_tokens, through_swiglu, tokens_to_rows
from .linear import result_dtype
from .recipes import Recipe, find_recipe, gpu_for
from .routing import in_row_order, route

EXPERT_RECIPES = ("rowwise", "blockwise")


def _weighted_bias(bias: Tensor, index: Tensor, shares: Tensor, first_expert: int) -> Tensor:
    """For each token, the sum of its experts' biases, times its shares."""
    experts = torch.arange(first_expert, first_expert + bias.shape[0], device=index.device)
    dense = torch.where(index[:, :, None] == experts, shares[:, :, None], 0).sum(1)
    return dense @ bias.to(dense.dtype)


def _has_prologue(settings: Settings, width: int) -> bool:
    """Whether a cast can compute the activation, and its gradient."""
    return settings.activation == "swiglu" and not settings.interleaved and width % 8 == 0


def run_experts(
    input: Tensor,
    top_k_index: Tensor,
    top_k_weights: Tensor,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor | None],
    recipe: Recipe,
    settings: Settings,
) -> Tensor:
    """`weights` are gate_up and down, each [E, N, K], and `biases` are theirs.

    The router's weight scales the narrow rows before down, and not the wide ones after it. So both
    ends only gather or sum, and no result of down is saved for the router's gradient. Plain
    SwiGLU is a prologue of the casts. Other activations are PyTorch's, which the compiler fuses.
    """
    (gate_up, down), (gate_up_bias, down_bias) = weights, biases
    experts, hidden, width = down.shape
    check_routing(input, top_k_index, top_k_weights, hidden)
    given = {"input": input, "top_k_index": top_k_index, "top_k_weights": top_k_weights}
    device.require_one_device([*given.items(), ("down", down)])
    x = as_matrix("input", input).to(result_dtype(input))
    x = x if x.dtype in HALF else x.bfloat16()
    index = as_matrix("top_k_index", top_k_index)
    shares = as_matrix("top_k_weights", top_k_weights).to(x.dtype)
    routing, of_pairs = route(index, experts, settings.first_expert)

    if settings.weight_input:  # Each pair is a token of its own, as far as gate_up.
        shares = shares.where(routing.positions >= 0, 0)
        pairs = (x[:, None] * shares[:, :, None]).flatten(0, 1)
        rows = activate(tokens_to_rows(pairs, gate_up, gate_up_bias, of_pairs, recipe), settings)
        y = rows_to_tokens(rows.to(x.dtype), down, routing, recipe)
        shares = torch.ones_like(shares)
    elif gate_up_bias is None and _has_prologue(settings, width):
        y = through_swiglu(x, gate_up, down, in_row_order(shares, of_pairs), routing, recipe)
    else:
        rows = activate(tokens_to_rows(x, gate_up, gate_up_bias, routing, recipe), settings)
        rows = rows * in_row_order(shares, of_pairs)[:, None]
        y = rows_to_tokens(rows.to(x.dtype), down, routing, recipe)
    if down_bias is not None:
        y = y + _weighted_bias(down_bias, index, shares, settings.first_expert)
    return unsafe_view(y, input.shape).to(input.dtype)


def _check_weights(gate_up: Tensor, down: Tensor, settings: Settings) -> None:
    for name, each in ("gate_up", gate_up), ("down", down):
        require_unquantized(name, each)
        wide_name(f"the dtype of {name}", each.dtype)
        if each.dim() != 3 or not each.numel():
            raise ValueError(f"{name} has the shape {tuple(each.shape)}, but must have (E, N, K)")
    require_shape("gate_up", gate_up, gate_up_shape(down.shape, settings))


def _as_parameter(tensor: Tensor) -> nn.Parameter:
    return tensor if isinstance(tensor, nn.Parameter) else nn.Parameter(tensor.detach())


class TrainingExperts(nn.Module):
    """What `Experts` computes, from ordinary parameters that train."""

    gate_up_bias: Tensor | None
    down_bias: Tensor | None

    def __init__(
        self,
        gate_up: Tensor,
        down: Tensor,
        recipe: str,
        *,
        gate_up_bias: Tensor | None = None,
        down_bias: Tensor | None = None,
        activation: str = "swiglu",
        swiglu_limit: float | None = None,
        swiglu_alpha: float | None = None,
        swiglu_beta: float | None = None,
        interleaved: bool = False,
        weight_input: bool = False,
        first_expert: int = 0,
    ) -> None:
        """`gate_up` is [E, 2I, H], with the gate's rows first, and `down` is [E, H, I]."""
        super().__init__()
        if recipe not in EXPERT_RECIPES:
            raise ValueError(
                f"recipe is {recipe!r}, but for experts must be one of {', '.join(EXPERT_RECIPES)}"
            )
        settings = make_settings(
            *(activation, swiglu_limit, swiglu_alpha, swiglu_beta),
            *(interleaved, weight_input, first_expert),
        )
        _check_weights(gate_up, down, settings)
        self.gate_up, self.down = _as_parameter(gate_up), _as_parameter(down)
        for name, bias, weight in (
            ("gate_up_bias", gate_up_bias, gate_up),
            ("down_bias", down_bias, down),
        ):
            if bias is not None:
                require_unquantized(name, bias)
                require_shape(name, bias, tuple(weight.shape[:2]))
            self.register_parameter(name, None if bias is None else _as_parameter(bias))
        self.recipe, self._settings = find_recipe(recipe, gpu_for(down.device)), tuple(settings)

    def extra_repr(self) -> str:
        return f"{self.down.shape[0]} experts, {self._settings[0]}, recipe={self.recipe.name}"

    def forward(self, input: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Tensor:
        """`input` is [..., H], and the other two [..., k]. The result is like `input`."""
        return run_experts(
            *(input, top_k_index, top_k_weights),
            *((self.gate_up, self.down), (self.gate_up_bias, self.down_bias)),
            *(self.recipe, Settings._make(self._settings)),
        )
