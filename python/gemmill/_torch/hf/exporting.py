"""A converted model as a checkpoint that plain transformers loads, if a scheme exists for it.

Every tensor has the name that the model gives it, but experts, which are stored one by one.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from ..checkpoints import copy_quantized
from ..experts import Experts
from ..formats import BYTE_SCALED, FORMATS, is_int4
from ..modules import Linear
from ..quantized import Quantized
from ..schemes import writing
from ..schemes.experts import EXPERT_NAMES, split_stack
from ..schemes.method import WEIGHT_ONLY
from ..schemes.scaled import Scheme
from ..stored import StoredWeight
from .classes import is_class
from .naming import Naming, tied_weights

# Those whose experts transformers decodes right as it stacks them.
_EXPERT_FORMATS = (
    "fp8-row",
    "fp8-tensor",
    "mxfp4",
    "int4-g128",
    "int4-g64",
    "int4-g32",
    "int4-row",
)
_EXPERT_TARGET = r"re:.*\.experts\.\d+\.(gate_proj|up_proj|down_proj|w[123])$"


def _on_cpu(layer: StoredWeight) -> Quantized:
    """The GPU may have no room for the copies that unpacking makes, and transformers of views."""
    return copy_quantized(layer.quantized, "cpu")


class Export(NamedTuple):
    tensors: dict[str, Tensor]  # of our layers
    config: dict[str, Any] | None


def _scheme(layer: Linear | Experts) -> Scheme:
    """With the activations that were asked for, though `pack` may have overruled them."""
    stored = layer if isinstance(layer, Linear) else layer.down
    activations = stored.requested_activations or stored.activations
    static = isinstance(layer, Linear) and layer.input_scale is not None
    return Scheme(layer.format, activations if FORMATS[activations].scale else WEIGHT_ONLY, static)


def _expert_names(path: str, naming: Naming) -> tuple[str, ...] | None:
    """Under which transformers finds that module's experts one by one."""
    for names in EXPERT_NAMES:
        targets = [naming.target(f"{path}.0.{name}.weight") for name in names]
        if all(each and each.name.rpartition(".")[0] == path for each in targets):
            return names
    return None


def _ending(name: str) -> str:
    """A pattern for that layer, also in a class that has another prefix."""
    return r"(.*\.)?" + re.escape(re.sub(r"^(model\.)+", "", name)) + "$"


class Exporter:
    """`layers` are ours, by their paths. `naming` is of the model as transformers builds it."""

    def __init__(self, layers: Mapping[str, Linear | Experts], naming: Naming, dtype: torch.dtype):
        self._naming, self._dtype = naming, dtype
        self._originals = dict(naming.model.named_modules(remove_duplicate=False))
        self._linear = {path: each for path, each in layers.items() if isinstance(each, Linear)}
        self._experts = {path: each for path, each in layers.items() if isinstance(each, Experts)}
        self._layers = layers

    def export(self) -> Export | None:
        tied = {name for pair in tied_weights(self._naming.model).items() for name in pair}
        for path in self._linear:
            if type(self._originals.get(path)) is not nn.Linear or f"{path}.weight" in tied:
                return None
        if not self._experts.keys() <= self._originals.keys():
            return None
        return self._as_gpt_oss() or self._as_plain() or self._as_fp8() or self._as_compressed()

    def _are_all(self, format: str, activations: str) -> bool:
        return {*map(_scheme, self._layers.values())} == {Scheme(format, activations)}

    def _left_experts(self) -> list[str]:
        paths = [path for path in self._originals if path.endswith(".experts")]
        return [path for path in paths if path not in self._experts]

    def _left_layers(self) -> list[str]:
        """With routers, which are linear layers to other programs."""
        return [
            path
            for path, module in self._originals.items()
            if path not in self._layers and not isinstance(module, nn.Embedding)
            if isinstance(weight := getattr(module, "weight", None), Tensor) and weight.dim() == 2
        ]

    def _has_sequential_experts(self) -> bool:
        """For compressed-tensors, transformers gives each of Llama 4's experts its own layers."""
        return any(is_class(each, "Llama4TextExperts") for each in self._originals.values())

    def _matrices(self, default: tuple[str, ...] | None = None) -> dict[str, Quantized] | None:
        """By their layers' names. None if transformers would not find the experts."""
        matrices = {path: _on_cpu(layer) for path, layer in self._linear.items()}
        for path, layer in self._experts.items():
            names, gate_up = _expert_names(path, self._naming) or default, _on_cpu(layer.gate_up)
            if names is None or layer.down.bias is not None or gate_up.scale_layout != "plain":
                return None
            if gate_up.shape[1] // (len(names) - 1) % (FORMATS[layer.format].block[0] or 1):
                return None
            for q, each in (gate_up, names[:-1]), (_on_cpu(layer.down), names[-1:]):
                parts = iter(split_stack(q, len(each)))
                for index in range(q.shape[0]):
                    matrices |= {f"{path}.{index}.{name}": next(parts) for name in each}
        return matrices

    def _tensors(
        self, matrices: Mapping[str, Quantized], form: Callable[[Quantized], dict[str, Tensor]]
    ) -> dict[str, Tensor]:
        tensors = {
            f"{name}.weight{ending}": each
            for name, q in matrices.items()
            for ending, each in form(q).items()
        }
        for path, layer in self._linear.items():
            others = {f"{path}.bias": layer.bias, f"{path}.input_scale": layer.input_scale}
            tensors |= {name: each for name, each in others.items() if each is not None}
        return tensors

    def _as_gpt_oss(self) -> Export | None:
        if self._linear or self._left_experts() or not self._are_all("mxfp4", WEIGHT_ONLY):
            return None
        tensors: dict[str, Tensor] = {}
        for path, layer in self._experts.items():
            for name, stored in ("gate_up_proj", layer.gate_up), ("down_proj", layer.down):
                q, is_known = _on_cpu(stored), is_class(self._originals[path], "GptOssExperts")
                if not is_known or stored.bias is None or q.shape[-1] % 32:
                    return None
                parts = writing.gpt_oss_tensors(q, stored.bias, stored is layer.gate_up)
                tensors |= {f"{path}.{name}{ending}": each for ending, each in parts.items()}
        return Export(tensors, {"quant_method": "mxfp4"})

    def _as_plain(self) -> Export | None:
        """bf16 and fp16 need no scheme."""
        if any(FORMATS[each.format].scale for each in self._layers.values()):
            return None
        matrices = self._matrices()
        if matrices is None or any(q.tag for q in matrices.values()):
            return None
        return Export(self._tensors(matrices, lambda q: {"": q.codes}), None)

    def _as_fp8(self) -> Export | None:
        """transformers reads experts with blocks of scales only in this scheme."""
        if not self._experts or not self._are_all("fp8-128x128", "fp8-1x128"):
            return None
        matrices = self._matrices()
        if matrices is None or any(side % 128 for q in matrices.values() for side in q.shape):
            return None
        tensors = self._tensors(matrices, writing.fp8_tensors)
        left = [*self._left_layers(), *self._left_experts()]
        return Export(tensors, writing.fp8_config([*map(_ending, left)]))

    def _decodes_to_its_dtype(self, layer: Linear | Experts) -> bool:
        """In transformers, whose other weights have the model's."""
        if isinstance(layer, Experts) and is_int4(layer.format):
            return getattr(layer.down.quantized.scale, "dtype", None) == self._dtype
        is_bf16_only = isinstance(layer, Experts) or layer.format in BYTE_SCALED
        return self._dtype == torch.bfloat16 or not is_bf16_only

    def _as_compressed(self) -> Export | None:
        linear, experts = ({*map(_scheme, each.values())} for each in (self._linear, self._experts))
        is_sequential = self._has_sequential_experts()
        if len(linear) > 1 or len(experts) > 1 or (is_sequential and self._left_experts()):
            return None
        if not is_sequential and any(each.weights not in _EXPERT_FORMATS for each in experts):
            return None
        if not all(map(self._decodes_to_its_dtype, self._layers.values())):
            return None
        matrices = self._matrices(EXPERT_NAMES[0] if is_sequential else None)
        if matrices is None or not all(map(writing.has_compressed_form, matrices.values())):
            return None
        schemes = [each._replace(targets=("Linear",)) for each in linear]
        schemes += [each._replace(targets=(_EXPERT_TARGET,)) for each in experts - linear]
        if not all(each.activations in writing.ACTIVATION_KEYS for each in schemes):
            return None
        left = self._left_layers()
        config = writing.compressed_config(schemes, [*left, *(f"re:{_ending(n)}" for n in left)])
        return Export(self._tensors(matrices, writing.compressed_tensors), config)
