"""transformers' modules of stacked experts: recognizing one, and making the Experts for it."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from ..expert_weights import nearest_activations
from ..experts import Experts
from ..quantized import Quantized
from .activations import GATED, gated_activation, plain_activation
from .classes import Override, is_class, override

# What transformers' `use_experts_implementation` sets on a module.
_FLAGS = {"has_gate", "has_bias", "is_transposed", "is_concatenated"}

# What configs call the number of experts that a token visits. Their top_k is that of sampling.
_TOP_K = ("num_experts_per_tok", "top_k_experts", "moe_topk", "moe_k")


@dataclass(frozen=True)
class ExpertsLayout:
    """How a module holds its experts, and what they compute."""

    names: tuple[str, str]  # of the parameters of gate_up and down; a bias adds "_bias"
    shapes: tuple[tuple[int, ...], ...]  # of those two, as [E, N, K]
    is_transposed: bool  # the parameters are [E, K, N]
    has_bias: bool
    dtype: torch.dtype
    keywords: dict[str, Any]  # of Experts: the activation, `interleaved` and `weight_input`

    def weights(self, module: nn.Module) -> list[Tensor]:
        """Views of gate_up and down as [E, N, K]."""
        stacks = [getattr(module, name) for name in self.names]
        return [each.mT if self.is_transposed else each for each in stacks]

    def biases(self, module: nn.Module) -> list[Tensor | None]:
        return [getattr(module, f"{name}_bias") if self.has_bias else None for name in self.names]

    def build(
        self,
        gate_up: Tensor | Quantized,
        down: Tensor | Quantized,
        gate_up_bias: Tensor | None = None,
        down_bias: Tensor | None = None,
        *,
        format: str | None = None,
        activations: str | None = None,
        name: str = "",
    ) -> Experts:
        """The weights are [E, N, K], with gate and up rows in the order that the module has."""
        for argument, weight, shape in zip(self.names, (gate_up, down), self.shapes, strict=True):
            if tuple(weight.shape) != shape:
                raise ValueError(
                    f"{argument} has the shape {tuple(weight.shape)}, but the model's has {shape}"
                )
        return Experts(
            *(gate_up, down, format, nearest_activations(activations)),
            gate_up_bias=gate_up_bias,
            down_bias=down_bias,
            dtype=self.dtype,
            name=name,
            **self.keywords,
        )


def _keywords(module: Any) -> dict[str, Any] | None:
    if is_class(module, "Llama4TextExperts"):
        gated = GATED.get(plain_activation(module.act_fn) or "")
        return {"activation": gated, "weight_input": True} if gated else None
    if module.has_gate:
        return gated_activation(module, module._apply_gate)
    plain = plain_activation(module.act_fn)
    return {"activation": plain} if plain else None


def describe_experts(module: nn.Module) -> ExpertsLayout | None:
    """None unless Experts computes what the module does. It may be on the meta device."""
    flags = vars(module)
    if is_class(module, "Llama4TextExperts"):
        flags = {"has_gate": True, "has_bias": False, "is_transposed": True}
    elif not flags.keys() >= _FLAGS:
        return None
    names = "gate_up_proj" if flags["has_gate"] else "up_proj", "down_proj"
    biases = [f"{name}_bias" for name in names if flags["has_bias"]]
    # Anything more, such as scales, or a tensor subclass, means that another tool has been here.
    state = module.state_dict(keep_vars=True)
    if state.keys() != {*names, *biases} or any(
        type(t) is not nn.Parameter for t in state.values()
    ):
        return None
    stacks = [state[name] for name in names]
    if any(each.dim() != 3 or each.dtype.itemsize == 1 for each in stacks):
        return None
    keywords = _keywords(module)
    if keywords is None:
        return None
    is_transposed = flags["is_transposed"]
    shapes = tuple(tuple((each.mT if is_transposed else each).shape) for each in stacks)
    return ExpertsLayout(names, shapes, is_transposed, bool(biases), stacks[0].dtype, keywords)


def find_top_k(model: nn.Module, name: str) -> int | None:
    """Of the experts of that name, which learn it only from their arguments.

    It is in the router or in the nearest config. A config may instead list one for each layer.
    """
    path = name.split(".")
    for depth in reversed(range(len(path))):
        parent = model.get_submodule(".".join(path[:depth]))
        near = parent, *parent.children()
        values = [getattr(each, "top_k", None) for each in near]
        values += [getattr(getattr(e, "config", None), key, None) for e in near for key in _TOP_K]
        for value in values:
            if type(value) is int:
                return value
    return None


def _takes_routing(experts: object) -> bool:
    """Whether Llama 4's have been replaced for inference, or given a forward for training."""
    return isinstance(experts, Experts | Override)


class SparseLlama4Moe(Override):
    """transformers' own block gives every token to every expert, mostly with a weight of 0."""

    def forward(self: Any, hidden_states: Tensor) -> Any:
        if not _takes_routing(self.experts):
            return super().forward(hidden_states)
        tokens = hidden_states.reshape(-1, self.hidden_dim)
        scores, logits = self.router(tokens)
        weights, index = scores.topk(self.top_k, dim=1)
        return self.shared_expert(tokens) + self.experts(tokens, index, weights), logits


def route_sparsely(model: nn.Module) -> None:
    for module in model.modules():
        if is_class(module, "Llama4TextMoe") and _takes_routing(module.experts):
            override(module, SparseLlama4Moe)
