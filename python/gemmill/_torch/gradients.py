"""Asking whether a gradient is wanted, and refusing those that our ops do not have."""

from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .internals import may_have_tangents
from .registry import register


def needs_gradient(*arguments: object) -> bool:
    if torch.is_grad_enabled():
        for each in arguments:
            if isinstance(each, Tensor) and each.requires_grad:
                return True
    return False


def _refuse(*_: object) -> NoReturn:
    raise NotImplementedError(
        "gemmill's ops are building blocks with no gradient; call them under torch.no_grad(), "
        "or from a torch.autograd.Function of your own"
    )


# An op, because torch.compile traces the backward pass whether or not it will be run.
_no_gradient_op = register(
    "no_gradient(Tensor gradient, SymInt[] shape) -> Tensor",
    _refuse,
    lambda gradient, shape: gradient.new_empty(shape, dtype=torch.float32),
)


class _NoGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, result: Tensor, input: Tensor) -> Tensor:
        ctx.shape = input.shape
        return result.detach()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, _no_gradient_op(gradient, ctx.shape)


def _refuse_tangents(*inputs: Tensor | None) -> None:
    """In forward mode, a result without a tangent would count as a constant."""
    if may_have_tangents():
        for each in inputs:
            if each is not None and forward_ad.unpack_dual(each).tangent is not None:
                _refuse()


def refuse_gradient_now(*tensors: Tensor | None) -> None:
    """For an op with `out`. Its caller holds that already, so no backward pass could be made to
    fail."""
    if needs_gradient(*tensors):
        _refuse()
    _refuse_tangents(*tensors)


def refuse_gradient(result: Tensor, *inputs: Tensor | None) -> Tensor:
    """A backward pass through the result fails, rather than leave the inputs out in silence."""
    _refuse_tangents(*inputs)
    if torch.is_grad_enabled():
        for each in inputs:
            if each is not None and each.requires_grad:
                result = _NoGradient.apply(result, each)  # type: ignore[no-untyped-call]
    return result


def refuse_second_derivative() -> None:
    """For the start of a backward pass. Its gradients would pass for constants in a graph."""
    if torch.is_grad_enabled():
        raise NotImplementedError(
            "gemmill's layers have no second derivative, so their backward pass cannot run with "
            "create_graph=True"
        )
