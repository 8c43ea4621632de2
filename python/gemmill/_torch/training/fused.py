"""Layers whose norms and SwiGLU run inside the casts of a recipe, forward and backward."""

import torch
from torch import Tensor, nn

from .. import device
from ..formats import wide_name
from ..quantized import as_matrix, require_unquantized
from .fused_functions import Mlp, MlpParts, Norm, NormLinear
from .linear import TrainingLinear
from .projection import Projection
from .recipes import Recipe, fastest_way, find_recipe, gpu_for

_NormModule = nn.RMSNorm | nn.LayerNorm

_PROLOGUES = {nn.RMSNorm: "rmsnorm", nn.LayerNorm: "layernorm"}
_FLOAT_EPS = torch.finfo(torch.float32).eps  # nn.RMSNorm's default
_GATE_UNIT = 8  # SwiGLU's backward pass needs a multiple of so many columns.


def _check_linear(name: str, layer: nn.Linear, in_features: int) -> None:
    """A subclass or an adapter has a forward of its own, which would never be called."""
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


def _recipe_for(name: str, layer: nn.Linear, tokens: int) -> Recipe:
    gpu = gpu_for(layer.weight.device)
    return fastest_way(find_recipe(name, gpu), gpu, tokens, layer.out_features, layer.in_features)


def _trains(parameter: Tensor | None) -> bool:
    return parameter is not None and parameter.requires_grad and torch.is_grad_enabled()


def _parameters(part: nn.Module | None) -> tuple[Tensor | None, Tensor | None]:
    return getattr(part, "weight", None), getattr(part, "bias", None)


def _describe_norm(norm: _NormModule) -> Norm:
    eps = _FLOAT_EPS if norm.eps is None else norm.eps
    return Norm(_PROLOGUES[type(norm)], eps, _trains(_parameters(norm)[1]))


def _describe_linear(layer: nn.Linear, recipe: Recipe) -> Projection:
    return Projection(recipe, _trains(layer.weight), _trains(layer.bias))


def _tokens(input: Tensor, layer: nn.Linear) -> tuple[Tensor, torch.dtype]:
    """The input as a matrix, and the dtype in which an nn.Linear would give its result."""
    require_unquantized("input", input)
    wide_name("the dtype of input", input.dtype)
    if input.dim() == 0 or input.shape[-1] != layer.in_features:
        raise ValueError(
            f"input has the shape {tuple(input.shape)}, but must have (..., {layer.in_features})"
        )
    device.require_one_device([("input", input), ("weight", layer.weight)])
    kind = input.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else input.dtype
    return as_matrix("input", input), dtype


class TrainingNormLinear(nn.Module):
    """linear(norm(x)), in a recipe. It holds the two modules, and uses only their parameters."""

    def __init__(
        self, norm: _NormModule, linear: nn.Linear, recipe: str, *, tokens: int = 8192
    ) -> None:
        super().__init__()
        self.norm, self.linear = norm, linear
        self._check()
        self.recipe = _recipe_for(recipe, linear, tokens)

    def _check(self) -> None:
        _check_linear("linear", self.linear, _check_norm("norm", self.norm))

    def extra_repr(self) -> str:
        return f"recipe={self.recipe.name}"

    def forward(self, input: Tensor) -> Tensor:
        self._check()
        x, dtype = _tokens(input, self.linear)
        y: Tensor = NormLinear.apply(  # type: ignore[no-untyped-call]
            *(x, *_parameters(self.norm), *_parameters(self.linear)),
            *(_describe_norm(self.norm), _describe_linear(self.linear, self.recipe), dtype),
        )
        return y.view(*input.shape[:-1], self.linear.out_features)


class TrainingMLP(nn.Module):
    """post_norm(x + down(silu(gate) * up)), where gate_up(norm(x)) has the gate and then up.

    It holds the modules, and uses only their parameters. The result has the dtype of x.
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
        self.recipe = _recipe_for(recipe, gate_up, tokens)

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
        return f"recipe={self.recipe.name}, residual={self.residual}"

    def forward(self, input: Tensor) -> Tensor:
        self._check()
        x, dtype = _tokens(input, self.gate_up)
        parts = MlpParts(
            _describe_norm(self.norm),
            _describe_linear(self.gate_up, self.recipe),
            _describe_linear(self.down, self.recipe),
            None if self.post_norm is None else _describe_norm(self.post_norm),
            self.residual,
            dtype,
        )
        y: Tensor = Mlp.apply(  # type: ignore[no-untyped-call]
            *(x, *_parameters(self.norm), *_parameters(self.gate_up)),
            *(*_parameters(self.down), *_parameters(self.post_norm), parts),
        )
        return y.view(*input.shape[:-1], self.down.out_features)
