"""transformers' gated MLPs and attention layers, with their Linear layers fused.

Such a module keeps its children and its own forward, which it runs whenever fusing would show.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from ..fusing import gated_mlp, merged_arguments, project
from ..internals import has_global_hooks, is_reading_legacy_file
from ..merging import Merger
from ..modules import Linear
from .activations import GATED, plain_activation, probe
from .classes import Override, is_class, original_class, override

# These give their first argument to each projection, and never change it in place.
_FAMILIES = """
    CLIP Cohere Cohere2 DeepseekV2 DeepseekV3 Gemma Gemma2 Gemma3 Glm4 Glm4Moe GptOss Granite Llama
    Llama4Text Llama4Vision MiniMaxM2 Ministral Mistral Mistral4 Mixtral Olmo2 Olmo3 Olmoe Phimoe
    Qwen2 Qwen2Moe Qwen2VL Qwen2_5_VL Qwen3 Qwen3Moe Qwen3Next Qwen3VLMoeText Qwen3VLText Qwen3_5
    Qwen3_5Moe Siglip SmolLM3 Starcoder2
"""
ATTENTION_CLASSES = {f"{family}Attention" for family in _FAMILIES.split()}
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "q_a_proj", "kv_a_proj_with_mqa")


class Fused(Override):
    _siblings: tuple[str, ...]  # the names of the children that take its input
    _others: tuple[str, ...] = ()  # and of any more whose work it does

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if not is_reading_legacy_file():
            self._merge()

    def _merge(self) -> None:
        layers: list[Any] = [self._modules.get(name) for name in self._siblings]
        if all(type(each) is Linear for each in layers):
            Merger(layers)

    def fused_layers(self) -> list[Linear]:
        """Those whose work `run_fused` does, the siblings first. There are none while a child is
        hooked, wrapped or replaced."""
        children = self._modules
        for each in children.values():
            if each is not None and (
                each._forward_hooks or each._forward_pre_hooks or "forward" in each.__dict__
            ):
                return []
        layers: list[Any] = [children.get(name) for name in self._siblings + self._others]
        for each in layers:
            if type(each) is not Linear or each._parameters:
                return []
        return [] if has_global_hooks() else layers

    def run_fused(self, layers: list[Linear], input: Tensor) -> Any:
        return project(layers, input)


def _needs_no_gradient(input: object) -> bool:
    return isinstance(input, Tensor) and not (input.requires_grad and torch.is_grad_enabled())


class FusedAttention(Fused):
    """Its own forward runs, on an alias of the input that carries the projections' results.

    No other call can see that alias, so no other can be served those results.
    """

    def forward(self, hidden_states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        if _needs_no_gradient(hidden_states) and (layers := self.fused_layers()):
            results = [*zip(layers, self.run_fused(layers, hidden_states), strict=True)]
            hidden_states = hidden_states.detach()
            hidden_states.gemmill_results = results  # type: ignore[attr-defined]
        return super().forward(hidden_states, *arguments, **keywords)


class FusedMLP(Fused):
    """down_proj(activation(gate_proj(x)) * up_proj(x))"""

    _siblings, _others = ("gate_proj", "up_proj"), ("down_proj",)
    _activation: tuple[str, nn.Module, str]  # the child's name, the child, and the library's name

    def fused_layers(self) -> list[Linear]:
        name, function, _ = self._activation
        return super().fused_layers() if self._modules.get(name) is function else []

    def run_fused(self, layers: list[Linear], input: Tensor) -> Any:
        *siblings, down = layers
        _, function, gated = self._activation
        if (merged := merged_arguments(siblings)) is not None:
            return gated_mlp(input, gated, merged, down)
        gate, up = project(siblings, input)
        return down.forward(function(gate) * up)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        is_plain_call = len(arguments) == 1 and not keywords and _needs_no_gradient(arguments[0])
        if is_plain_call and (layers := self.fused_layers()):
            return self.run_fused(layers, arguments[0])
        return super().forward(*arguments, **keywords)


def _mlp_activation(module: nn.Module) -> tuple[str, nn.Module, str] | None:
    """Whether its forward is FusedMLP's formula is tried out, on stand-ins for its children."""
    children = dict(module.named_children())
    layers = [children.pop(name, None) for name in ("gate_proj", "up_proj", "down_proj")]
    if len(children) != 1 or not all(type(each) is Linear for each in layers):
        return None
    [(name, function)] = children.items()
    x = probe()
    stand_in = SimpleNamespace(gate_proj=torch.neg, up_proj=torch.fliplr, down_proj=torch.flipud)
    setattr(stand_in, name, torch.asinh)
    try:
        result = original_class(module).forward(stand_in, x)
    except (AttributeError, TypeError):  # It needs more than its children and one input.
        return None
    if not (torch.is_tensor(result) and result.equal(((-x).asinh() * x.fliplr()).flipud())):
        return None
    gated = GATED.get(plain_activation(function) or "")
    return (name, function, gated) if gated else None


def fuse(model: nn.Module) -> None:
    for module in model.modules():
        name = original_class(module).__name__
        if not is_class(module, name):
            continue
        if name in ATTENTION_CLASSES:
            siblings = tuple(each for each in _PROJECTIONS if module._modules.get(each) is not None)
            if all(type(module._modules[each]) is Linear for each in siblings):
                override(module, FusedAttention, _siblings=siblings)
        elif activation := _mlp_activation(module):
            override(module, FusedMLP, _activation=activation)
        if isinstance(module, Fused):
            module._merge()
