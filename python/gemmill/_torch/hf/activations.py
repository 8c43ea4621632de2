"""Which of the library's activations a function is. Names mislead, so its values decide."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

_Function = Callable[[Tensor], Tensor]

PLAIN: dict[str, _Function] = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu-tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}
GATED = {"silu": "swiglu", "gelu": "geglu", "gelu-tanh": "geglu-tanh"}


def probe() -> Tensor:
    """Pairs of values of either sign, from well below 1 to beyond any clamp."""
    sizes = torch.logspace(-2, 4, 24, dtype=torch.float64, device="cpu")
    values = torch.cat([sizes, -sizes])
    return torch.cartesian_prod(values, values)


def _agree(actual: Tensor, expected: Tensor) -> bool:
    """The two forms of GELU differ by 5e-4."""
    return actual.shape == expected.shape and torch.allclose(actual, expected, 1e-5, 1e-5)


def _has_state(function: object) -> bool:
    return isinstance(function, nn.Module) and bool(function.state_dict())


def plain_activation(function: _Function) -> str | None:
    if _has_state(function):
        return None
    if isinstance(function, nn.Module):  # Its hooks and wrappers are for the model's own values.
        function = partial(type(function).forward, function)
    x = probe()
    actual = function(x.clone())
    return next((name for name, each in PLAIN.items() if _agree(actual, each(x))), None)


def _gates(module: nn.Module, gate: Tensor, up: Tensor) -> Iterator[tuple[dict[str, Any], Tensor]]:
    """The keywords of each gated activation that the module may have, and its values."""
    for plain, gated in GATED.items():
        yield {"activation": gated}, PLAIN[plain](gate) * up
    limit = getattr(module, "swiglu_limit", getattr(module, "limit", None))
    alpha = getattr(module, "swiglu_alpha", getattr(module, "alpha", 1.0))
    if isinstance(limit, int | float) and isinstance(alpha, int | float):
        gate, up = gate.clamp(max=limit), up.clamp(-limit, limit)
        for beta in 0, 1:
            keywords = {"swiglu_limit": limit, "swiglu_alpha": alpha, "swiglu_beta": beta}
            values = gate * torch.sigmoid(alpha * gate) * (up + beta)
            yield {"activation": "swiglu-clamped", **keywords}, values


def gated_activation(module: nn.Module, apply_gate: _Function) -> dict[str, Any] | None:
    """The keywords of Experts for a function from the gate's and up's columns to their product."""
    if any(map(_has_state, module.children())):
        return None
    x = probe().view(-1, 8)
    actual = apply_gate(x.clone())
    for interleaved, (gate, up) in (False, x.chunk(2, 1)), (True, (x[:, ::2], x[:, 1::2])):
        for keywords, expected in _gates(module, gate, up):
            if _agree(actual, expected):
                return {**keywords, "interleaved": interleaved}
    return None
