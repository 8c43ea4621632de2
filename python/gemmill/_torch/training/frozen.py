"""Gradients through a Linear, whose weights are quantized and frozen. Adapters before it need them.

The forward pass is that of inference. The backward pass ignores the rounding of the input's cast,
and multiplies in 16 bits by the dequantized weights, which exist only meanwhile.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..formats import HALF
from ..gradients import refuse_second_derivative
from ..quantized import as_matrix
from ..shortcut import shortcut


def save(ctx: Any, values: Sequence[Any]) -> None:
    """As save_for_backward, of tensors that lie among other values."""
    ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in values))
    ctx.others = tuple(None if isinstance(each, Tensor) else each for each in values)


def saved(ctx: Any) -> tuple[Any, ...]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return tuple(other if tensor is None else tensor for tensor, other in pairs)


def in_16_bits(tensor: Tensor) -> Tensor:
    return tensor if tensor.dtype in HALF else tensor.bfloat16()


class FrozenLinear(torch.autograd.Function):
    """forward(input, bias, *rest). The last `count` of `rest` are the weight, for `decode`."""

    @staticmethod
    def forward(
        ctx: Any,
        forward: Callable[..., list[Tensor]],
        decode: Callable[[tuple[Any, ...], torch.dtype], Tensor],
        count: int,
        input: Tensor,
        bias: Tensor | None,
        *rest: Any,
    ) -> Tensor:
        ctx.decode, ctx.rest_count = decode, len(rest)
        save(ctx, rest[-count:])
        # Autograd would forbid changing a view in place.
        return shortcut(forward, input, bias, *rest)[0].detach()

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        needs_dx, needs_dbias = ctx.needs_input_grad[3:5]
        dx = None
        if needs_dx:
            narrow = in_16_bits(dy)
            dx = (narrow @ ctx.decode(saved(ctx), narrow.dtype)).to(dy.dtype)
        dbias = as_matrix("dy", dy).sum(0) if needs_dbias else None
        return None, None, None, dx, dbias, *[None] * ctx.rest_count
