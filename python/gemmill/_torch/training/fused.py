"""Layers whose norms and SwiGLU run inside the casts of a recipe, forward and backward.

They use their children's parameters without calling them. While a child is hooked, wrapped or
replaced, the children are called one by one instead.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..hf.classes import is_watched, set_class
from ..internals import unsafe_view
from .fused_functions import Mlp, MlpParts, Norm, NormLinear
from .linear import TrainingLinear, as_tokens, result_dtype
from .projection import Projection, projection_of, trains
from .recipes import recipe_for

_NormModule = nn.RMSNorm | nn.LayerNorm

_PROLOGUES = {nn.RMSNorm: "rmsnorm", nn.LayerNorm: "layernorm"}
_FLOAT_EPS = torch.finfo(torch.float32).eps  # nn.RMSNorm's default
_GATE_UNIT = 8  # SwiGLU's backward pass needs a multiple of so many columns.


def _check_linear(name: str, layer: nn.Linear, in_features: int) -> None:
    if type(layer) not in (nn.Linear, TrainingLinear):
        raise TypeError(f"{name} is a {type(layer).__name__}, but must be an nn.Linear")
    if layer.in_features != in_features:
        raise ValueError(f"{name} takes {layer.in_features} features, but is given {in_features}")


def _check_norm(name: str, norm: _NormModule) -> int:
    """Returns its number of features."""
    if type(norm) not in _PROLOGUES:
        raise TypeError(
            f"{name} is a {type(norm).__name__}, but must be an nn.RMSNorm or an nn.LayerNorm"
        )
    if len(norm.normalized_shape) != 1:
        raise ValueError(
            f"{name} has the shape {norm.normalized_shape}, but must have one dimension"
        )
    return norm.normalized_shape[0]


def _convert(layer: nn.Linear, recipe: str, tokens: int) -> None:
    vars(layer)["recipe"] = recipe_for(recipe, layer.weight, tokens)
    set_class(layer, TrainingLinear)


def _can_fuse(module: nn.Module) -> bool:
    """Whether its children would do nothing but their usual work, if they were called."""
    for child in module.children():
        is_plain = type(child) in (TrainingLinear, *_PROLOGUES) and not is_watched(child)
        if not is_plain or child._backward_pre_hooks or child._backward_hooks:
            return False
    return True


def _parameters(part: nn.Module | None) -> tuple[Tensor | None, Tensor | None]:
    return getattr(part, "weight", None), getattr(part, "bias", None)


def _describe_norm(norm: _NormModule) -> Norm:
    eps = _FLOAT_EPS if norm.eps is None else norm.eps
    return Norm(_PROLOGUES[type(norm)], eps, trains(_parameters(norm)[1]))


def _describe_linear(layer: Any) -> Projection:
    return projection_of(layer.recipe, layer.weight, layer.bias)


class TrainingNormLinear(nn.Module):
    """linear(norm(x)). The linear layer is converted to the recipe, in place."""

    def __init__(
        self, norm: _NormModule, linear: nn.Linear, recipe: str, *, tokens: int = 8192
    ) -> None:
        super().__init__()
        _check_linear("linear", linear, _check_norm("norm", norm))
        _convert(linear, recipe, tokens)
        self.norm, self.linear = norm, linear

    def forward(self, input: Tensor) -> Tensor:
        if not _can_fuse(self):
            unfused: Tensor = self.linear(self.norm(input))
            return unfused
        x = as_tokens(input, self.linear.weight)
        y: Tensor = NormLinear.apply(  # type: ignore[no-untyped-call]
            *(x, *_parameters(self.norm), *_parameters(self.linear)),
            *(_describe_norm(self.norm), _describe_linear(self.linear), result_dtype(x)),
        )
        return unsafe_view(y, (*input.shape[:-1], self.linear.out_features))


class TrainingMLP(nn.Module):
    """post_norm(x + down(silu(gate) * up)), where gate_up(norm(x)) has the gate and then up.

    The linear layers are converted to the recipe, in place. The result has the dtype of x.
    """

    def __init__(
        self,
        norm: _NormModule,
        gate_up: nn.Linear,
        down: nn.Linear,
        recipe: str,
        *,
        residual: bool = True,
        post_norm: _NormModule | None = None,
        tokens: int = 8192,
    ) -> None:
        super().__init__()
        self.norm, self.gate_up, self.down, self.post_norm = norm, gate_up, down, post_norm
        self.residual = residual
        self._check()
        for layer in gate_up, down:
            _convert(layer, recipe, tokens)

    def _check(self) -> None:
        features = _check_norm("norm", self.norm)
        _check_linear("gate_up", self.gate_up, features)
        rows = self.gate_up.out_features
        if rows % (2 * _GATE_UNIT):
            raise ValueError(
                f"gate_up gives {rows} features, but each half needs a multiple of {_GATE_UNIT}"
            )
        _check_linear("down", self.down, rows // 2)
        results = self.down.out_features
        if self.residual and results != features:
            raise ValueError(f"down gives {results} features, but the residual has {features}")
        if self.post_norm is not None and _check_norm("post_norm", self.post_norm) != results:
            raise ValueError(f"post_norm must take the {results} features that down gives")

    def extra_repr(self) -> str:
        return f"residual={self.residual}"

    def _unfused(self, x: Tensor) -> Tensor:
        gate, up = self.gate_up(self.norm(x)).chunk(2, -1)
        y: Tensor = self.down(nn.functional.silu(gate) * up).to(x.dtype)
        y = x + y if self.residual else y
        return y if self.post_norm is None else self.post_norm(y).to(x.dtype)

    def forward(self, input: Tensor) -> Tensor:
        if not _can_fuse(self):
            return self._unfused(input)
        x = as_tokens(input, self.gate_up.weight)
        parts = MlpParts(
            _describe_norm(self.norm),
            _describe_linear(self.gate_up),
            _describe_linear(self.down),
            None if self.post_norm is None else _describe_norm(self.post_norm),
            self.residual,
            result_dtype(x),
        )
        y: Tensor = Mlp.apply(  # type: ignore[no-untyped-call]
            *(x, *_parameters(self.norm), *_parameters(self.gate_up)),
            *(*_parameters(self.down), *_parameters(self.post_norm), parts),
        )
        return unsafe_view(y, (*input.shape[:-1], self.down.out_features))
