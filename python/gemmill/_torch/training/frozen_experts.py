"""Gradients through Experts, to their input and to the router's weights, as in frozen.py.

The fused forward pass keeps nothing, so the backward pass sorts the tokens and runs gate_up again.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ..dequantizing import dequantize
from ..gradients import refuse_second_derivative
from ..grouped_gemm import grouped_mm
from ..moe import Settings
from ..quantized import Quantized, as_matrix
from ..shortcut import shortcut
from ..stored import from_buffers
from .activations import activate
from .frozen import in_16_bits, save, saved


def _values(q: Quantized, dtype: torch.dtype) -> Tensor:
    return q.codes.view(q.shape).to(dtype) if q.scale is None else dequantize(q, dtype)


def _vjp(function: Callable[[Tensor], Tensor], x: Tensor, dy: Tensor) -> Any:
    """y and dx. Only torch.func can be compiled, but it refuses the hooks of offloading."""
    if not torch.compiler.is_compiling():
        return torch.autograd.functional.vjp(function, x, dy)
    y, pull_back = torch.func.vjp(function, x)[:2]
    return y, pull_back(dy)[0]


def _gradients(
    dy: Tensor,
    x: Tensor,
    index: Tensor,
    weights: Tensor,
    layers: tuple[Quantized, Quantized],
    biases: tuple[Tensor | None, Tensor | None],
    settings: Settings,
) -> tuple[Tensor, Tensor]:
    """Of x and of the weights, in fp32. The first four arguments have a row for each token."""
    (tokens, top_k), count, dtype = index.shape, layers[0].shape[0], x.dtype
    local = index.flatten() - settings.first_expert
    is_here = (local >= 0) & (local < count)
    # Picks of other GPUs' experts go last, into no group, so their rows of results are garbage.
    experts, order = local.where(is_here, count).sort(stable=True)
    ids = torch.arange(count, dtype=experts.dtype, device=experts.device)
    offs = torch.searchsorted(experts, ids, right=True, out_int32=True)
    rows, dy_rows, shares = x[order // top_k], dy[order // top_k], weights.reshape(-1, 1)[order]

    gate_up = _values(layers[0], dtype)
    inputs = (rows * shares).to(dtype) if settings.weight_input else rows
    bias = None if biases[0] is None else biases[0].to(dtype)
    before = grouped_mm(inputs, gate_up.mT, offs, bias).float()
    d_hidden = grouped_mm(dy_rows, _values(layers[1], dtype), offs).float()
    hidden, d_before = _vjp(lambda each: activate(each, settings), before, d_hidden)
    d_rows = grouped_mm(d_before.to(dtype), gate_up, offs).float()

    if settings.weight_input:
        d_shares = (d_rows * rows).sum(1)
    else:
        d_shares = (d_hidden * hidden).sum(1)
        if biases[1] is not None:
            d_shares += (dy_rows.float() * biases[1][experts.clamp(max=count - 1)]).sum(1)
    places = order.argsort()
    d_picks = (d_rows * shares)[places].where(is_here[:, None], 0)
    return d_picks.view(tokens, top_k, x.shape[1]).sum(1), d_shares[places].where(is_here, 0)


class FrozenExperts(torch.autograd.Function):
    """forward(*arguments), with the function and the arguments that Experts.forward has."""

    @staticmethod
    def forward(ctx: Any, forward: Callable[..., list[Tensor]], *arguments: Any) -> Tensor:
        save(ctx, arguments)
        return shortcut(forward, *arguments)[0].detach()

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        x, index, weights, gate_up_bias, down_bias, _, _, settings, *stored = arguments = saved(ctx)
        half = len(stored) // 2
        dx, d_weights = _gradients(
            in_16_bits(as_matrix("dy", dy)),
            in_16_bits(as_matrix("input", x)),
            as_matrix("top_k_index", index),
            weights.float(),
            (from_buffers(*stored[:half]), from_buffers(*stored[half:])),
            (gate_up_bias, down_bias),
            Settings(*settings),
        )
        gradients = dx.view(x.shape).to(x.dtype), None, d_weights.view(weights.shape).to(weights)
        return None, *gradients, *[None] * (len(arguments) - len(gradients))
