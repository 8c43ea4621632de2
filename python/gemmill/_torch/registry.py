"""Registering ops, none of which has a gradient."""

import re
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .device import require_one_device
from .internals import may_have_tangents

# An op of torch.library.custom_op would cost about four times as much to call.
_library = torch.library.Library("gemmill", "DEF")


def register(schema: str, run: Callable[..., Any], fake: Callable[..., Any]) -> Callable[..., Any]:
    """`run` gets tensors of every device, so that it can name the one that is wrong."""
    name = _library.define(schema)
    op = getattr(torch.ops.gemmill, name).default
    parameters = re.findall(r" (\w+)[,)]", schema)

    def checked_fake(*arguments: Any) -> Any:
        """One meta tensor among real ones comes here too, and the result would be garbage."""
        named = [
            (argument, each)
            for argument, given in zip(parameters, arguments, strict=False)
            for each in (given if isinstance(given, list) else [given])
            if torch.is_tensor(each)
        ]
        require_one_device(named)
        return fake(*arguments)

    _library.impl(name, run, "CompositeExplicitAutograd")
    _library.impl(name, torch.library.fallthrough_kernel, "Autograd")
    torch.library.register_fake(f"gemmill::{name}", checked_fake, lib=_library)
    return op  # type: ignore[no-any-return]


def refuse(*_: object) -> NoReturn:
    raise NotImplementedError(
        "gemmill's ops are building blocks with no gradient; call them under torch.no_grad(), "
        "or from a torch.autograd.Function of your own"
    )


# An op, because torch.compile traces the backward pass whether or not it will be run.
_no_gradient_op = register(
    "no_gradient(Tensor gradient, SymInt[] shape) -> Tensor",
    refuse,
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


def refuse_tangents(*inputs: Tensor | None) -> None:
    """In forward mode, a result without a tangent would count as a constant."""
    if may_have_tangents():
        for each in inputs:
            if each is not None and forward_ad.unpack_dual(each).tangent is not None:
                refuse()


def refuse_gradient_now(*tensors: Tensor | None) -> None:
    """For an op with `out`. Its caller holds that already, so no backward pass could be made to
    fail."""
    if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in tensors):
        refuse()
    refuse_tangents(*tensors)


def refuse_gradient(result: Tensor, *inputs: Tensor | None) -> Tensor:
    """A backward pass through the result fails, rather than leave the inputs out in silence."""
    refuse_tangents(*inputs)
    if torch.is_grad_enabled():
        for each in inputs:
            if each is not None and each.requires_grad:
                result = _NoGradient.apply(result, each)  # type: ignore[no-untyped-call]
    return result
