"""The forward and backward steps of a linear map, for the autograd functions that contain one.

Of the input it saves only the transposed cast, which is half the size. The weight is cast again in
the backward pass: a saved cast would add a byte for each weight to the peak of memory, and would
keep whole a weight that FSDP has sharded again.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from ..casts import cast
from ..formats import HALF, is_tensorwise
from ..launch import FULL_ALIGNMENT
from ..quantized import Quantized
from .gemms import forward_gemm, input_gradient, weight_gradient
from .operands import Forms, Wanted, as_operand, cast_operand, parts_of
from .recipes import Recipe

# What the forward pass leaves: w, any scale of all of w, and x as dw needs it, with its scales.
Saved = tuple[Tensor | None, ...]
SAVED_COUNT = 4


def _cast_weight(w: Tensor, recipe: Recipe, transposed: bool) -> Quantized:
    if not w.is_contiguous() and w.t().is_contiguous():  # A Conv1D's is read with no copy.
        w, transposed = w.t(), not transposed
    forms = cast_operand(Wanted(recipe.weight, recipe.pow2, not transposed, transposed), w)
    q = forms.transposed if transposed else forms.rowwise
    assert q is not None
    return q


def _saves_scale(w: Tensor, recipe: Recipe) -> bool:
    """A single scale spares the second cast a pass over w. But that cast does not pad its rows."""
    return is_tensorwise(recipe.weight) and w.is_contiguous() and w.shape[0] % FULL_ALIGNMENT == 0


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
        assert x.rowwise is not None
        w_q = _cast_weight(w, self.recipe, False)
        bias = None if bias is None else bias.to(dtype)
        y = forward_gemm(self.recipe, x.rowwise, w_q, bias, dtype)
        for_dw = (x.uncast, None) if x.transposed is None else parts_of(x.transposed)
        return y, (w, w_q.scale if _saves_scale(w, self.recipe) else None, *for_dw)

    def input_gradient(self, dy: Forms, saved: Saved, dtype: torch.dtype) -> Tensor:
        recipe, (w, scale, _, _) = self.recipe, saved
        assert w is not None and dy.rowwise is not None
        if scale is None:
            w_t = _cast_weight(w, recipe, True)
        else:
            w_t = cast(w.detach(), recipe.weight, scale=scale, transpose=True)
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
            dw = torch.mm(dy.uncast.to(dtype).t(), x.to(dtype)).to(w.dtype)
        return dw, dy.uncast.sum(0) if self.needs_dbias and dy.uncast is not None else None


def projection_of(recipe: Recipe, weight: Tensor, bias: Tensor | None) -> Projection:
    return Projection(recipe, trains(weight), trains(bias))


def trains(parameter: Tensor | None) -> bool:
    """Ask before an autograd function begins, since gradients are always disabled in one."""
    return parameter is not None and parameter.requires_grad and torch.is_grad_enabled()
