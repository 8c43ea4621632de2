"""The activations of experts in plain PyTorch, which knows their gradients."""

import torch
from torch import Tensor

from ..hf.activations import GATED, PLAIN
from ..moe import Settings

_GATES = {gated: PLAIN[plain] for plain, gated in GATED.items()}


def activate(x: Tensor, settings: Settings) -> Tensor:
    """As docs/epilogues.md defines it."""
    name, limit, alpha, beta, interleaved, *_ = settings
    if name == "none" or name in PLAIN:
        return PLAIN[name](x) if name in PLAIN else x
    gate, up = (x[:, ::2], x[:, 1::2]) if interleaved else x.chunk(2, 1)
    if name in _GATES:
        return _GATES[name](gate) * up
    if limit is None or alpha is None or beta is None:
        limit, alpha, beta = 7.0, 1.702, 1
    gate = gate.clamp(max=limit)
    return gate * torch.sigmoid(alpha * gate) * (up.clamp(-limit, limit) + beta)
