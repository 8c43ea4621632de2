"""The steps of the fused layers. They are those of `gemmill profile`: see gen/roofline/program.c.

Only casts pass from a stage to a GEMM. Autograd would want a gradient in 16 bits there, so one
function spans a whole layer.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..gradients import refuse_second_derivative
from .operands import Forms, Wanted, cast_operand
from .projection import SAVED_COUNT, Projection
from .stages import run_stage

_Gradients = tuple[Tensor | None, ...]
_UNCAST = Wanted(uncast=True)


class Norm(NamedTuple):
    prologue: str
    eps: float
    needs_dbias: bool

    def forward(
        self,
        wanted: Wanted,
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        residual: Tensor | None = None,
    ) -> tuple[Forms, Tensor | None]:
        """The result, and with a residual the sum that it normalized."""
        return run_stage(
            wanted, self.prologue, x, eps=self.eps, weight=weight, bias=bias, residual=residual
        )

    def backward(
        self,
        wanted: Wanted,
        x: Tensor,
        weight: Tensor | None,
        dy: Tensor,
        residual: Tensor | None = None,
    ) -> tuple[Forms, _Gradients]:
        """The gradient of x plus any residual, and those of the weight and of the bias."""
        dx, dweight = run_stage(
            wanted, self.prologue, x, eps=self.eps, weight=weight, residual=residual, dy=dy
        )
        dweight = None if dweight is None else dweight.flatten()
        return dx, (dweight, dy.sum(0) if self.needs_dbias else None)


class NormLinear(torch.autograd.Function):
    """y = linear(norm(x)), in that dtype. The parameters are a weight and a bias for each."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        gain: Tensor | None,
        shift: Tensor | None,
        w: Tensor,
        bias: Tensor | None,
        norm: Norm,
        linear: Projection,
        dtype: torch.dtype,
    ) -> Tensor:
        normed, _ = norm.forward(linear.wants_input(), x, gain, shift)
        y, saved = linear.forward(normed, w, bias, dtype)
        ctx.parts = norm, linear
        ctx.save_for_backward(x, gain, *saved)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> _Gradients:
        refuse_second_derivative()
        (norm, linear), (x, gain, *saved) = ctx.parts, ctx.saved_tensors
        needs_dnormed = any(ctx.needs_input_grad[:3])
        forms = cast_operand(linear.wants_gradient(needs_dnormed), dy)
        of_norm: _Gradients = None, None, None
        if needs_dnormed:
            dx, affine = norm.backward(
                _UNCAST, x, gain, linear.input_gradient(forms, saved, x.dtype)
            )
            of_norm = dx.uncast, *affine
        return *of_norm, *linear.parameter_gradients(forms, saved), None, None, None


class MlpParts(NamedTuple):
    norm: Norm
    gate_up: Projection
    down: Projection
    post_norm: Norm | None
    has_residual: bool
    inner_dtype: torch.dtype  # of the gate and up. The rest has that of x.


class Mlp(torch.autograd.Function):
    """y = post_norm(x + down(swiglu(gate_up(norm(x))))), with a weight and a bias for each part."""

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        gain: Tensor | None,
        shift: Tensor | None,
        w1: Tensor,
        bias1: Tensor | None,
        w2: Tensor,
        bias2: Tensor | None,
        post_gain: Tensor | None,
        post_shift: Tensor | None,
        parts: MlpParts,
    ) -> Tensor:
        norm, gate_up, down, post_norm, has_residual, inner_dtype = parts
        normed, _ = norm.forward(gate_up.wants_input(), x, gain, shift)
        both, first = gate_up.forward(normed, w1, bias1, inner_dtype)
        hidden, _ = run_stage(down.wants_input(), "swiglu", both)
        y, second = down.forward(hidden, w2, bias2, x.dtype)
        total = None
        if post_norm is not None:
            residual = x if has_residual else None
            result, total = post_norm.forward(_UNCAST, y, post_gain, post_shift, residual)
            assert result.uncast is not None
            y, total = result.uncast, y if total is None else total
        elif has_residual:
            y = y + x
        ctx.parts = parts
        ctx.save_for_backward(x, gain, both, total, post_gain, *first, *second)
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> _Gradients:
        """Each matrix is dropped after its last use, since the peak of memory lies here."""
        refuse_second_derivative()
        norm, gate_up, down, post_norm, has_residual, _ = ctx.parts
        x, gain, both, total, post_gain, *saved = ctx.saved_tensors
        first, second = saved[:SAVED_COUNT], saved[SAVED_COUNT:]

        if post_norm is None:
            forms, of_post_norm = cast_operand(down.wants_gradient(), dy), (None, None)
        else:
            forms, of_post_norm = post_norm.backward(down.wants_gradient(), total, post_gain, dy)
            assert forms.uncast is not None
            dy = forms.uncast
        of_down = down.parameter_gradients(forms, second)
        gradient = down.input_gradient(forms, second, both.dtype)
        del forms

        forms, _ = run_stage(gate_up.wants_gradient(), "swiglu", both, dy=gradient)
        del gradient
        gradient = gate_up.input_gradient(forms, first, x.dtype)
        forms = forms._replace(rowwise=None)
        of_gate_up = gate_up.parameter_gradients(forms, first)
        dx, of_norm = norm.backward(_UNCAST, x, gain, gradient, dy if has_residual else None)
        return dx.uncast, *of_norm, *of_gate_up, *of_down, *of_post_norm, None
