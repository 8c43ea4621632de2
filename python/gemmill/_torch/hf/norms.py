"""transformers' RMSNorm in one kernel. Its own forward takes eight, unless it is compiled."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from .. import device
from ..formats import HALF, wide_name
from ..gradients import needs_gradient
from ..internals import may_be_transformed, may_have_tangents
from ..launch import FULL_ALIGNMENT, Request, run
from ..prologue_op import WIDEST_NORM, describe_prologue
from ..registry import register
from ..shortcut import shortcut
from .classes import Override, has_transformers_forward, original_class, override

_EPS_NAMES = ("variance_epsilon", "eps")


def _describe(x: Tensor, weight: Tensor, eps: float) -> Request:
    """One plan serves every count of rows, so a row has the same bits in every batch."""
    uncast = wide_name("the dtype of x", x.dtype), "plain", "rowwise", None, False, None
    tensors = x, None, None, None, weight, None, None
    return describe_prologue(*tensors, "rmsnorm", eps, True, *uncast)._replace(banded=False)


_op = register(
    "rms_norm(Tensor x, Tensor weight, float eps) -> Tensor",
    lambda x, weight, eps: run(_describe, (x, weight), eps)[0],
    lambda x, *_: x.new_empty(x.shape),
)


def _normalize(x: Tensor, weight: Tensor, eps: float) -> list[Tensor]:
    return [_op(x.view(-1, len(weight)), weight, eps).view(x.shape)]


class FusedNorm(Override):
    _eps_name: str

    def takes(self, x: object) -> bool:
        """Whether the kernel serves that input."""
        weight: Any = self._parameters.get("weight")
        return (
            type(x) is Tensor
            and not may_be_transformed()
            and type(weight) is nn.Parameter
            and x.dtype is weight.dtype
            and x.dtype in HALF
            and x.shape[-1:] == weight.shape
            and x.numel() > 0
            and device.is_gpu(x)
            and x.device == weight.device
            and not needs_gradient(x, weight)
            and not may_have_tangents()
            and has_transformers_forward(self)
        )

    def forward(self, *arguments: Any, **keywords: Any) -> Any:
        if is_compiling() or len(arguments) != 1 or keywords or not self.takes(*arguments):
            return super().forward(*arguments, **keywords)
        weight, eps = self._parameters["weight"], getattr(self, self._eps_name)
        return shortcut(_normalize, arguments[0].contiguous(), weight, eps)[0]


def _has_plain_formula(module: nn.Module, width: int, eps: float) -> bool:
    """Its forward is tried out. Some add 1 to the weight, or normalize parts of a row."""
    weight = torch.linspace(-2, 3, width, dtype=torch.float32, device="cpu")
    x = torch.stack([weight.exp(), weight.flip(0) * eps**0.5])
    stand_in = copy.copy(module)
    stand_in._parameters = {"weight": nn.Parameter(weight, requires_grad=False)}
    try:
        result = original_class(module).forward(stand_in, x)
        return torch.allclose(result, torch.rms_norm(x, [width], weight, eps), 1e-4, 1e-6)
    except Exception:  # It needs more than one matrix, or gives more.
        return False


def fuse_norm(module: nn.Module, width: int) -> None:
    """If it is one of transformers' that computes a plain RMSNorm of that width."""
    if not original_class(module).__name__.endswith("RMSNorm") or isinstance(module, Override):
        return
    state = module.state_dict(keep_vars=True)
    names = [each for each in _EPS_NAMES if type(getattr(module, each, None)) is float]
    if (
        has_transformers_forward(module)
        and {name: each.shape for name, each in state.items()} == {"weight": (width,)}
        and width <= WIDEST_NORM
        and 2 * width % FULL_ALIGNMENT == 0
        and names
        and _has_plain_formula(module, width, getattr(module, names[0]))
    ):
        override(module, FusedNorm, _eps_name=names[0])
