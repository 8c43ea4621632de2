"""Casting a model's layers one at a time, as transformers reads their weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers.core_model_loading import ConversionOps

from ..converting import convert_layer
from ..experts import Experts
from ..formats import DTYPES, FORMATS
from ..modules import Linear


def stand_ins(path: str, module: nn.Module, like: Tensor) -> dict[str, Tensor]:
    """For the module's parameters, each with one element of memory. Any use of them gives NaN."""
    nan = like.new_full((), torch.nan)
    return {name: nan.expand(each.shape) for name, each in module.named_parameters(path)}


def _bytes_per_weight(format: str) -> float:
    known, side = FORMATS[format], 4096
    size: int = side * known.code_columns(side) * DTYPES[known.element].itemsize
    if known.scale:
        rows, columns = known.scale_shape(side, side)
        size += rows * columns * DTYPES[known.scale].itemsize
    return size / side**2


class Refusal(BaseException):
    """Carries an error past transformers, which would hide its message and go on loading."""


class Caster(ConversionOps):  # type: ignore[misc]
    """`options` are those of `convert_layer`."""

    def __init__(
        self, chosen: Mapping[str, nn.Module], tied: Mapping[str, str], options: tuple[Any, ...]
    ) -> None:
        self._chosen, self._options = chosen, options
        # A tied weight stays for its twin, so `finish` casts it.
        late = {name.rpartition(".")[0] for pair in tied.items() for name in pair}
        self.sizes = {path: _bytes_per_weight(options[0]) for path in chosen if path not in late}
        self._shapes = {
            name: each.shape
            for path in self.sizes
            for name, each in chosen[path].named_parameters(path)
        }
        self._layers: dict[nn.Module, Linear | Experts] = {}

    def convert(self, tensors: Mapping[str, Any], **_: object) -> dict[str, Tensor]:
        """What it returns, transformers sets in the model."""
        results = {name: t[0] if isinstance(t, list) else t for name, t in tensors.items()}
        for name, tensor in list(results.items()):
            path, _dot, last = name.rpartition(".")
            if self._shapes.get(name) != tensor.shape:
                continue
            module = self._chosen[path]
            setattr(module, last, nn.Parameter(tensor, requires_grad=False))
            if not any(each.is_meta for each in module.parameters()):
                self._cast(path, module)
                results |= stand_ins(path, module, tensor)
        return results

    def _cast(self, path: str, module: nn.Module) -> None:
        try:
            if module not in self._layers:
                self._layers[module] = convert_layer(path, module, *self._options)
        except Exception as error:
            raise Refusal(error) from None

    def finish(self) -> dict[nn.Module, Linear | Experts]:
        """Also casts the layers that transformers has tied or initialized."""
        for path, module in self._chosen.items():
            self._cast(path, module)
        return self._layers
