"""A linear map between two stages, within an autograd function that spans them all."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..casts import cast
from ..formats import HALF, is_tensorwise
from .operands import as_operand, cast_operand, parts_of
from .products import forward_product, input_gradient, weight_gradient, wide_weight_gradient
from .recipes import Recipe
from .stages import Forms, Wanted

# What the forward pass leaves: w, any scale of all of w, and x as dw needs it, with its scales.
Saved = tuple[Tensor | None, ...]
SAVED_COUNT = 4


class Projection(NamedTuple):
    recipe: Recipe
    needs_dw: bool
    needs_dbias: bool

    def wants_input(self) -> Wanted:
        recipe, wide = self.recipe, self.recipe.wide_weight_gradient
        for_dw = self.needs_dw and not wide, self.needs_dw and wide
        return Wanted(recipe.activation, recipe.pow2, True, *for_dw)

    def wants_gradient(self, needs_dx: bool = True) -> Wanted:
        _, pow2, _, transposed, uncast = self.wants_input()
        return Wanted(self.recipe.gradient, pow2, needs_dx, transposed, uncast or self.needs_dbias)

    def forward(
        self, x: Forms, w: Tensor, bias: Tensor | None, dtype: torch.dtype
    ) -> tuple[Tensor, Saved]:
        """As in linear.py, w's cast is not saved. A single scale is, since that spares a pass."""
        w_q, _ = cast_operand(w, self.recipe.weight, self.recipe.pow2)
        assert x.rowwise is not None and w_q is not None
        bias = None if bias is None else bias.to(dtype)
        y = forward_product(self.recipe, x.rowwise, w_q, bias, dtype)
        for_dw = (x.uncast, None) if x.transposed is None else parts_of(x.transposed)
        return y, (w, w_q.scale if is_tensorwise(w_q.format) else None, *for_dw)

    def input_gradient(self, dy: Forms, saved: Saved, dtype: torch.dtype) -> Tensor:
        recipe, (w, scale, _, _) = self.recipe, saved
        assert w is not None and dy.rowwise is not None
        if scale is None:
            _, w_t = cast_operand(w, recipe.weight, recipe.pow2, rowwise=False, transposed=True)
        else:
            w_t = cast(w.detach().contiguous(), recipe.weight, scale=scale, transpose=True)
        assert w_t is not None
        return input_gradient(recipe, dy.rowwise, w_t, dtype)

    def parameter_gradients(self, dy: Forms, saved: Saved) -> tuple[Tensor | None, Tensor | None]:
        """Those of the weight and of the bias."""
        (w, _, x, x_scale), dw = saved, None
        assert w is not None
        if x is not None and dy.transposed is not None:
            x_t = as_operand(self.recipe.activation, x, x_scale)
            dw = weight_gradient(self.recipe, dy.transposed, x_t, w.dtype)
        elif x is not None and dy.uncast is not None:
            # Under autocast, one of the two may be a part of an fp32 residual stream.
            dtype = x.dtype if x.dtype in HALF else dy.uncast.dtype
            dw = wide_weight_gradient(dy.uncast.to(dtype), x.to(dtype), w.dtype)
        return dw, dy.uncast.sum(0) if self.needs_dbias and dy.uncast is not None else None
