"""The checkpoints in which a weight has a weight_scale beside it.

Those of compressed-tensors, ModelOpt and quant_method fp8 differ mostly in their configs.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import nn

from ..checkpoint_tensors import Stored, fits, unreadable
from ..formats import FORMATS
from ..integers import from_pack_quantized, int8_from_pack_quantized, is_pack_quantized, simplest
from ..quantized import Quantized
from .method import Layer


class PackQuantized(NamedTuple):
    """Integers in int32 words."""

    bits: int
    group: int | None
    symmetric: bool


class Scheme(NamedTuple):
    weights: str | PackQuantized  # a format, if the codes are stored as ours are
    activations: str
    static: bool = False  # the layer has an input_scale
    targets: tuple[str, ...] = ()  # names of layers or of classes, or "re:" and a pattern


def _codes_name(layer: Stored) -> str:
    return "weight_packed" if "weight_packed" in layer else "weight"


def _scale_name(layer: Stored) -> str:
    """weight_scale_inv multiplies too."""
    return "weight_scale" if "weight_scale" in layer else "weight_scale_inv"


def _weight_shape(layer: Stored, format: str) -> tuple[int, int]:
    rows, stored = layer.matrix_shape(_codes_name(layer))
    return rows, stored * (2 if FORMATS[format].element == "e2m1" else 1)


def _is_stored_as(layer: Stored, weights: str | PackQuantized) -> bool:
    codes, scale = layer[_codes_name(layer)], layer[_scale_name(layer)]
    if isinstance(weights, PackQuantized):
        return is_pack_quantized(Stored(layer.tensors, f"{layer.prefix}weight"), *weights)
    known = FORMATS[weights]
    is_fp4 = "weight_packed" in layer or "weight_scale_2" in layer
    is_int8 = codes.dtype == torch.int8
    kind_fits = (known.element == "e2m1", known.element == "int8") == (is_fp4, is_int8)
    shape = known.scale_shape(*_weight_shape(layer, weights))
    return kind_fits and codes.dtype != torch.int32 and fits(scale, shape)


def _take_format(layer: Stored, format: str) -> Quantized:
    known, (rows, columns) = FORMATS[format], _weight_shape(layer, format)
    assert known.scale
    scale_2 = None
    if known.is_two_level and "weight_scale_2" in layer:  # ModelOpt's
        scale_2 = layer.take("weight_scale_2", "fp32", (1, 1))
    elif known.is_two_level:
        scale_2 = 1 / layer.take("weight_global_scale", "fp32", (1, 1))
        layer.pop("input_global_scale")
    codes = layer.take(_codes_name(layer), known.element, (rows, known.code_columns(columns)))
    scale = layer.take(_scale_name(layer), known.scale, known.scale_shape(rows, columns))
    return Quantized(format, (rows, columns), codes, scale, scale_2)


def refuse_leftovers(layer: Stored) -> None:
    """Those that the weight's values depend on."""
    zero_point = layer.pop("weight_zero_point")
    if zero_point is not None and zero_point.float().any():
        raise unreadable(f"{layer.prefix}weight_zero_point, in a symmetric scheme")
    if "weight_g_idx" in layer:
        raise unreadable(f"{layer.prefix}weight_g_idx, which reorders the groups")
    if "weight_chan_scale" in layer:
        raise unreadable(f"{layer.prefix}weight_chan_scale, a second scale for each channel")
    for part in ("pre_quant_scale", "input_quantizer._pre_quant_scale"):
        if part in layer:
            raise unreadable(f"{layer.prefix}{part}, which scales the layer's input")


def take_weight(layer: Stored, weights: str | PackQuantized) -> Quantized:
    words = Stored(layer.tensors, f"{layer.prefix}weight")
    if isinstance(weights, str):
        weight = _take_format(layer, weights)
    elif weights.bits == 8:
        weight = int8_from_pack_quantized(words)
    else:
        weight = simplest(from_pack_quantized(words, weights.group, weights.symmetric))
    refuse_leftovers(layer)
    return weight


def take_as(layer: Stored, format: str) -> Quantized:
    """With no config, for a caller that knows the format."""
    known = FORMATS[format]
    if known.element != "int4":
        return _take_format(layer, format)
    words = Stored(layer.tensors, f"{layer.prefix}weight")
    weight = from_pack_quantized(words, known.block[1] or None, not known.has_zeros)
    refuse_leftovers(layer)
    return weight


def _targeted(schemes: Sequence[Scheme], layer: str, module: nn.Module | None) -> Scheme | None:
    """In compressed-tensors' order: by name, by pattern, then by class, each alphabetically."""
    by_target = {target: scheme for scheme in schemes for target in scheme.targets}
    targets = sorted(by_target)
    patterns = [each for each in targets if each.startswith("re:")]
    classes = [] if module is None else [each.__name__ for each in type(module).__mro__]
    matches = [
        *(each for each in targets if each == layer),
        *(each for each in patterns if re.match(each.removeprefix("re:"), layer)),
        *(each for each in targets if each in classes),
    ]
    return by_target[matches[0]] if matches else None


class Scaled:
    markers = ("weight_scale", "weight_scale_inv")

    def __init__(self, *schemes: Scheme) -> None:
        self.schemes = schemes

    def _choose(self, layer: Stored, module: nn.Module | None) -> Scheme:
        """A layer has the scheme that targets it, or else the one that its tensors fit."""
        name, codes, scale = layer.prefix[:-1], _codes_name(layer), _scale_name(layer)
        if codes not in layer or layer[codes].dim() != 2:
            raise ValueError(f"{name}.{scale} scales no matrix: there is no 2-D {name}.{codes}")
        targeted = _targeted(self.schemes, name, module)
        # Without the module its class is unknown, but it is most likely a Linear.
        by_class = sorted(self.schemes, key=lambda each: "Linear" not in each.targets)
        candidates = [targeted] if targeted else by_class
        fitting = [each for each in candidates if _is_stored_as(layer, each.weights)]
        if not fitting:
            raise ValueError(
                f"{name}.{codes} and its scales, of the shape {tuple(layer[scale].shape)}, fit no "
                "scheme that a quantization_config in config.json names for that layer"
            )
        has_input_scale = "input_scale" in layer
        scheme, *others = [each for each in fitting if each.static == has_input_scale] or fitting
        in_doubt = any(each.targets and each.activations != scheme.activations for each in others)
        if module is not None and in_doubt:
            raise ValueError(
                f"no target in the quantization_config matches {name}, and the groups that it "
                "fits differ in their activations; choose them with activations="
            )
        return scheme

    def read(self, layer: Stored, module: nn.Module | None) -> Layer:
        input_scale = layer.pop("activation_scale")  # as transformers calls it
        if input_scale is not None:
            layer.tensors.setdefault(f"{layer.prefix}input_scale", input_scale)
        scheme = self._choose(layer, module)
        if scheme.static and "input_scale" not in layer:
            raise ValueError(f"the tensor {layer.prefix}input_scale is missing")
        return Layer(take_weight(layer, scheme.weights), scheme.activations)
