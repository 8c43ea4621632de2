"""A linear layer whose three GEMMs run in a recipe."""

from typing import Any

import torch
from torch import Tensor, nn

from .. import device
from ..formats import wide_name
from ..gradients import refuse_second_derivative
from ..hf.classes import Override
from ..internals import unsafe_view
from ..quantized import as_matrix, require_unquantized
from ..registry import register
from .operands import cast_operand
from .projection import Projection, projection_of
from .recipes import Recipe

# It does nothing, but whatever reads dx must wait for it. Inductor would otherwise put dw off, and
# keep its operands past the peak of memory.
_await_op = register(
    "training_await(Tensor(a!) dx, Tensor dw) -> ()", lambda dx, dw: None, lambda dx, dw: None
)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, bias: Tensor | None, layer: Projection) -> Tensor:
        y, saved = layer.forward(cast_operand(layer.wants_input(), x), w, bias, x.dtype)
        ctx.layer = layer
        ctx.save_for_backward(*saved)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        refuse_second_derivative()
        layer, saved, needs_dx = ctx.layer, ctx.saved_tensors, ctx.needs_input_grad[0]
        forms = cast_operand(layer.wants_gradient(needs_dx), dy)
        dx = layer.input_gradient(forms, saved, dy.dtype) if needs_dx else None
        forms = forms._replace(rowwise=None)  # It is freed before dw is allocated.
        dw, dbias = layer.parameter_gradients(forms, saved)
        if dx is not None and dw is not None and torch.compiler.is_compiling():
            _await_op(dx, dw)
        return dx, dw, dbias, None


def result_dtype(input: Tensor) -> torch.dtype:
    """That which an nn.Linear would give."""
    kind = input.device.type
    return torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else input.dtype


def as_tokens(input: Tensor, weight: Tensor) -> Tensor:
    """The input as a matrix, if it can be multiplied by the weight."""
    require_unquantized("input", input)
    wide_name("the dtype of input", input.dtype)
    wide_name("the dtype of weight", weight.dtype)
    k = weight.shape[1]
    if input.dim() == 0 or input.shape[-1] != k:
        raise ValueError(f"input has the shape {tuple(input.shape)}, but must have (..., {k})")
    device.require_one_device([("input", input), ("weight", weight)])
    return as_matrix("input", input)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None, recipe: Recipe) -> Tensor:
    """As torch.nn.functional.linear. The weight is cast from its own dtype, and its gradient is
    written in that, so fp32 master weights need no copy in 16 bits."""
    x = as_tokens(input, weight).to(result_dtype(input))
    layer = projection_of(recipe, weight, bias)
    y: Tensor = _Linear.apply(x, weight, bias, layer)  # type: ignore[no-untyped-call]
    return unsafe_view(y, (*input.shape[:-1], weight.shape[0]))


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
