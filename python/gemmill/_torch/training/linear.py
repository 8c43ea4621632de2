"""A linear layer whose three products run in a recipe."""

from typing import Any

import torch
from torch import Tensor, nn

from .. import device
from ..formats import wide_name
from ..hf.classes import Override
from ..quantized import as_matrix, require_unquantized
from ..registry import register
from .operands import as_operand, cast_operand, parts_of
from .products import (
    forward_product,
    input_gradient,
    refuse_second_derivative,
    weight_gradient,
    wide_weight_gradient,
)
from .recipes import Recipe

# It does nothing, but whatever reads dx must wait for it. Inductor would otherwise put dw off, and
# keep its operands past the peak of memory.
_await_op = register(
    "training_await(Tensor(a!) dx, Tensor dw) -> ()", lambda dx, dw: None, lambda dx, dw: None
)


class _Linear(torch.autograd.Function):
    """Of the input it saves only the transposed cast, which is half the size.

    The weight is cast again in the backward pass. A saved cast would add a byte for each weight to
    the peak of memory, and would keep whole a weight that FSDP has sharded again.
    """

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, w: Tensor, bias: Tensor | None, recipe: Recipe, needs_dw: bool
    ) -> Tensor:
        wide = recipe.wide_weight_gradient
        x_q, x_t = cast_operand(x, recipe.activation, recipe.pow2, transposed=needs_dw and not wide)
        w_q, _ = cast_operand(w, recipe.weight, recipe.pow2)
        assert x_q is not None and w_q is not None
        ctx.recipe = recipe
        ctx.save_for_backward(w, x if needs_dw and wide else None, *parts_of(x_t))
        return forward_product(recipe, x_q, w_q, bias, x.dtype)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        recipe: Recipe = ctx.recipe
        w, x, x_codes, x_scale = ctx.saved_tensors
        needs_dx, _, needs_dbias = ctx.needs_input_grad[:3]
        dy_q, dy_t = cast_operand(
            dy, recipe.gradient, recipe.pow2, rowwise=needs_dx, transposed=x_codes is not None
        )
        dx = dw = None
        if dy_q is not None:
            _, w_t = cast_operand(w, recipe.weight, recipe.pow2, rowwise=False, transposed=True)
            assert w_t is not None
            dx = input_gradient(recipe, dy_q, w_t, dy.dtype)
            del dy_q, w_t  # before dw is allocated
        if dy_t is not None:
            x_t = as_operand(recipe.activation, x_codes, x_scale)
            dw = weight_gradient(recipe, dy_t, x_t, w.dtype)
        elif x is not None:
            dw = wide_weight_gradient(dy, x, w.dtype)
        if dx is not None and dw is not None and torch.compiler.is_compiling():
            _await_op(dx, dw)
        return dx, dw, dy.sum(0) if needs_dbias else None, None, None


def autocast(input: Tensor) -> Tensor:
    """In the dtype in which nn.Linear would multiply it."""
    kind = input.device.type
    return input.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else input


def linear(input: Tensor, weight: Tensor, bias: Tensor | None, recipe: Recipe) -> Tensor:
    """As torch.nn.functional.linear. The weight is cast from its own dtype, and its gradient is
    written in that, so fp32 master weights need no copy in 16 bits."""
    require_unquantized("input", input)
    wide_name("the dtype of input", input.dtype)
    wide_name("the dtype of weight", weight.dtype)
    n, k = weight.shape
    if input.dim() == 0 or input.shape[-1] != k:
        raise ValueError(f"input has the shape {tuple(input.shape)}, but must have (..., {k})")
    device.require_one_device([("input", input), ("weight", weight)])
    x = as_matrix("input", autocast(input))
    bias = None if bias is None else bias.to(x.dtype)
    needs_dw = torch.is_grad_enabled() and weight.requires_grad
    y: Tensor = _Linear.apply(x, weight, bias, recipe, needs_dw)  # type: ignore[no-untyped-call]
    return y.view(*input.shape[:-1], n)


class TrainingLinear(nn.Linear):
    """What `convert_to_training` makes of an nn.Linear. Its parameters stay as they were."""

    recipe: Recipe

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias, self.recipe)

    def extra_repr(self) -> str:
        way = " folded" if self.recipe.folded else ""
        return f"{super().extra_repr()}, recipe={self.recipe.name}{way}"


class TrainingConv1D(Override):
    """The same for GPT-2's linear layer, whose weight is [K, N]."""

    recipe: Recipe
    weight: Tensor
    bias: Tensor

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight.t(), self.bias, self.recipe)
