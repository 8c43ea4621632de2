"""transformers' gated MLPs and attention layers, with their Linear layers fused.

Such a module keeps its children and its own forward, which it runs whenever fusing would show.
"""

from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..fusing import gated_mlp, merged_arguments, project
from ..gradients import needs_gradient
from ..internals import has_global_hooks, is_reading_legacy_file
from ..merging import Merger
from ..modules import Linear
from .activations import GATED, plain_activation, probe
from .classes import (
    Override,
    has_transformers_forward,
    is_class,
    is_watched,
    original_class,
    override,
)
from .dispatching import drop_inner_hooks
from .norms import fuse_norm

# These give their first argument to each projection, and never change it in place.
_FAMILIES = """
    CLIP Cohere Cohere2 DeepseekV2 DeepseekV3 Gemma Gemma2 Gemma3 Glm4 Glm4Moe GptOss Granite Llama
    Llama4Text Llama4Vision MiniMaxM2 Ministral Mistral Mistral4 Mixtral Olmo2 Olmo3 Olmoe Phimoe
    Qwen2 Qwen2Moe Qwen2VL Qwen2_5_VL Qwen3 Qwen3Moe Qwen3Next Qwen3VLMoeText Qwen3VLText Qwen3_5
    Qwen3_5Moe Siglip SmolLM3 Starcoder2
"""
ATTENTION_CLASSES = {f"{family}Attention" for family in _FAMILIES.split()}
_PROJECTIONS = ("q_proj", "k_proj", "v_proj", "q_a_proj", "kv_a_proj_with_mqa")
_MLP_LAYERS = ("gate_proj", "up_proj", "down_proj")


class Fused(Override):
    _siblings: tuple[str, ...] = ()  # the names of the children that take its input
    _others: tuple[str, ...] = ()  # and of any more whose work it does

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if not is_reading_legacy_file():
            self._merge()

    def _merge(self) -> None:
        layers: list[Any] = [self._modules.get(name) for name in self._siblings]
        if _are_ours(layers):
            Merger(layers)

    def fused_layers(self) -> list[Linear]:
        """Those whose work `run_fused` does, the siblings first. There are none while a child is
        hooked, wrapped or replaced."""
        children = self._modules
        if has_global_hooks() or not has_transformers_forward(self):
            return []
        for each in children.values():
            if each is not None and is_watched(each):
                return []
        layers: list[Any] = [children.get(name) for name in self._siblings + self._others]
        for each in layers:
            if type(each) is not Linear or each._parameters:
                return []
        return layers

    def run_fused(self, layers: list[Linear], input: Tensor) -> Any:
        return project(layers, input)


def _are_ours(layers: list[Any]) -> bool:
    """Whether they are several Linear layers, and none is there twice."""
    return len(set(layers)) == len(layers) > 1 and all(type(each) is Linear for each in layers)


def _needs_no_gradient(input: object, layers: list[Linear]) -> bool:
    if not isinstance(input, Tensor):
        return False
    return not (torch.is_grad_enabled() and needs_gradient(input, *(e.bias for e in layers)))


class FusedAttention(Fused):
    """Its own forward runs, on an alias of the input that carries the projections' results.

    No other call can see that alias, so no other can be served those results.
    """

    def forward(self, hidden_states: Tensor, *arguments: Any, **keywords: Any) -> Any:
        layers = self.fused_layers()
        if layers and _needs_no_gradient(hidden_states, layers):
            results = [*zip(layers, self.run_fused(layers, hidden_states), strict=True)]
            hidden_states = hidden_states.detach()
            hidden_states.gemmill_results = results  # type: ignore[attr-defined]
        return super().forward(hidden_states, *arguments, **keywords)


class _Activation(NamedTuple):
    """An MLP's fourth child."""

    name: str
    child: nn.Module
    gated: str  # the library's name for child(gate) * up


class FusedMLP(Fused):
    """down_proj(activation(gate_proj(x)) * up_proj(x))"""

    _siblings, _others = _MLP_LAYERS[:2], _MLP_LAYERS[2:]
    _activation: _Activation

    def fused_layers(self) -> list[Linear]:
        layers = super().fused_layers()
        if layers and self._modules.get(self._activation.name) is self._activation.child:
            return layers
        return []

    def run_fused(self, layers: list[Linear], input: Tensor) -> Any:
        *siblings, down = layers
        if (merged := merged_arguments(siblings)) is not None:
            return gated_mlp(input, self._activation.gated, merged, down)
        gate, up = project(siblings, input)
        return down.forward(self._activation.child(gate) * up)

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        layers = self.fused_layers() if len(arguments) == 1 and not keywords else []
        if layers and _needs_no_gradient(arguments[0], layers):
            return self.run_fused(layers, arguments[0])
        return super().forward(*arguments, **keywords)


def _has_gated_formula(module: nn.Module, activation: str) -> bool:
    """Its forward is tried out, with a simple function in place of each child."""
    stand_in = SimpleNamespace(gate_proj=torch.neg, up_proj=torch.fliplr, down_proj=torch.flipud)
    setattr(stand_in, activation, torch.asinh)
    x = probe()
    try:
        result: Tensor = original_class(module).forward(stand_in, x)
        return result.equal(((-x).asinh() * x.fliplr()).flipud())
    except Exception:  # It needs more than its children and one matrix, or gives more.
        return False


def _mlp_activation(module: nn.Module) -> _Activation | None:
    """None unless the module computes what FusedMLP does."""
    children = dict(module.named_children())
    if not _are_ours([children.pop(name, None) for name in _MLP_LAYERS]) or len(children) != 1:
        return None
    [(name, child)] = children.items()
    gated = GATED.get(plain_activation(child) or "") if _has_gated_formula(module, name) else None
    return _Activation(name, child, gated) if gated else None


def _fuse_norms(block: nn.Module) -> None:
    """Those of a block around fused attention: of its tokens, and of the attention's heads."""
    attention: Any
    for attention in (each for each in block.children() if isinstance(each, FusedAttention)):
        first = attention._modules.get(attention._siblings[0])  # It may have been replaced since.
        for each in block.children():
            fuse_norm(each, getattr(first, "in_features", 0))
        for each in attention.children():
            fuse_norm(each, getattr(attention, "head_dim", 0))


def fuse(model: nn.Module) -> None:
    for module in model.modules():
        name = original_class(module).__name__
        if not (is_class(module, name) and has_transformers_forward(module)):
            continue
        if name in ATTENTION_CLASSES:
            siblings = tuple(each for each in _PROJECTIONS if module._modules.get(each) is not None)
            if _are_ours([module._modules[each] for each in siblings]):
                override(module, FusedAttention, _siblings=siblings)
        elif activation := _mlp_activation(module):
            override(module, FusedMLP, _activation=activation)
        if isinstance(module, Fused):
            drop_inner_hooks(module)
            module._merge()
    for module in model.modules():
        _fuse_norms(module)
