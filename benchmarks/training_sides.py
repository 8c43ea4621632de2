"""The layers that training.py times, and each way of running them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gemmill
import torch
from runs import MIXTURES, Mixture
from torch import Tensor, nn
from torch.nn import functional

EPS = 1e-6


class Sizes(NamedTuple):
    tokens: int
    features: int
    hidden_units: int
    mixture: Mixture


FULL = Sizes(8192, 4096, 14336, MIXTURES["qwen3-30b-a3b"])
TINY = Sizes(32, 64, 64, Mixture(4, 2, 64, 32))


def swiglu(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, -1)
    return functional.silu(gate) * up


class NormFfnNorm(nn.Module):
    """The layer of that name in docs/profile.md."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.norm, self.post_norm = (nn.RMSNorm(sizes.features, EPS) for _ in range(2))
        self.gate_up = nn.Linear(sizes.features, 2 * sizes.hidden_units, bias=False)
        self.down = nn.Linear(sizes.hidden_units, sizes.features, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.post_norm(x + self.down(swiglu(self.gate_up(self.norm(x)))))
        return y


class Permute(torch.autograd.Function):
    """Its backward pass gathers too, where that of indexing would add with atomics."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, order: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(inverse)
        return rows[order]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient[ctx.saved_tensors[0]], None, None


class GroupedExperts(nn.Module):
    """A whole layer of experts on torch._grouped_mm."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        experts, _, hidden, width = sizes.mixture
        self.gate_up = nn.Parameter(torch.randn(experts, 2 * width, hidden) / hidden**0.5)
        self.down = nn.Parameter(torch.randn(experts, hidden, width) / width**0.5)

    def forward(self, x: Tensor, index: Tensor, shares: Tensor) -> Tensor:
        permute: Callable[..., Tensor] = Permute.apply
        experts, order = index.flatten().sort()
        inverse = torch.empty_like(order).scatter(
            0, order, torch.arange(len(order), device=x.device)
        )
        ids = torch.arange(self.down.shape[0], device=x.device)
        offs = torch.searchsorted(experts, ids, right=True, out_int32=True)
        rows = permute(x.repeat_interleave(index.shape[1], 0), order, inverse)
        hidden = swiglu(torch._grouped_mm(rows, self.gate_up.mT, offs))
        hidden = hidden * permute(shares.view(-1, 1), order, inverse)
        results = permute(torch._grouped_mm(hidden, self.down.mT, offs), inverse, order)
        return results.view(*index.shape, -1).sum(1)


def plain_layer(work: str, sizes: Sizes, device: str) -> tuple[nn.Module, list[Tensor]]:
    """In bf16, with its arguments. They are the same in every process."""
    torch.manual_seed(0)
    with torch.device(device):
        if work == "norm_ffn_norm":
            x = torch.randn(sizes.tokens, sizes.features).bfloat16()
            return NormFfnNorm(sizes).bfloat16(), [x.requires_grad_()]
        x = torch.randn(sizes.tokens, sizes.mixture.hidden).bfloat16()
        logits, index = torch.randn(sizes.tokens, sizes.mixture.experts).topk(sizes.mixture.top_k)
        shares = logits.softmax(-1).bfloat16().requires_grad_()
        return GroupedExperts(sizes).bfloat16(), [x.requires_grad_(), index, shares]


def with_torchao(plain: Any, recipe: str) -> nn.Module:
    from torchao import float8

    config = float8.Float8LinearConfig.from_recipe_name(recipe)
    if recipe == "rowwise":  # as its documentation advises
        torch._inductor.config.emulate_precision_casts = True
    layer: nn.Module = float8.convert_to_float8_training(plain, config=config)
    return layer


def with_linear_layers(plain: Any, recipe: str) -> nn.Module:
    layer: nn.Module = gemmill.convert_to_training(plain, recipe, lambda module, name: True)
    return layer


def with_fused_module(plain: Any, recipe: str) -> nn.Module:
    parts = plain.norm, plain.gate_up, plain.down
    return gemmill.TrainingMLP(*parts, recipe, post_norm=plain.post_norm)


def with_transformers(plain: Any, _: str) -> nn.Module:
    import transformers
    from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

    experts, hidden, width = plain.down.shape
    sizes = {"num_experts": experts, "hidden_size": hidden, "moe_intermediate_size": width}
    config = transformers.Qwen3MoeConfig(experts_implementation="grouped_mm", **sizes)
    with torch.device("meta"):
        layer: nn.Module = Qwen3MoeExperts(config)
    layer.gate_up_proj, layer.down_proj = plain.gate_up, plain.down
    return layer


def with_our_experts(plain: Any, recipe: str) -> nn.Module:
    return gemmill.TrainingExperts(plain.gate_up, plain.down, recipe)


# Each makes, of the plain layer, one that has the same parameters.
WAYS: dict[str, Callable[[Any, str], nn.Module]] = {
    "bf16": lambda plain, _: plain,
    "torchao": with_torchao,
    "transformers": with_transformers,
    "linear": with_linear_layers,
    "fused": with_fused_module,
    "experts": with_our_experts,
}

# For each work, its sides: a way, any recipe, and "eager" unless it is compiled.
SIDES = {
    "norm_ffn_norm": (
        *("bf16", "torchao-rowwise", "torchao-tensorwise"),
        *("linear-rowwise", "linear-tensorwise", "linear-blockwise", "linear-mxfp8"),
        *("fused-rowwise", "fused-tensorwise", "fused-blockwise", "fused-rowwise-eager"),
    ),
    "experts": ("bf16", "bf16-eager", "transformers", "experts-rowwise", "experts-blockwise"),
}
