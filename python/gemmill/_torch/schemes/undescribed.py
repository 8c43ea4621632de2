"""Checkpoints with no config, as save_pretrained left them in the first release.

Each weight has its scales beside it, and only their dtypes and shapes tell its format.
"""

from dataclasses import replace

from torch import nn

from ..checkpoint_tensors import Stored
from ..formats import DTYPES, FORMATS
from ..quantized import ROWWISE_FIRST, Quantized
from .method import Layer
from .scaled import Scaled, refuse_leftovers


def _readings(layer: Stored) -> list[Quantized]:
    """Blocked scales are not among them, since their padding hides K."""
    codes, scale, readings = layer["weight"], layer["weight_scale"], []
    for format in ROWWISE_FIRST:
        known = FORMATS[format]
        if not known.scale or known.is_two_level != ("weight_scale_2" in layer):
            continue
        shape = codes.shape[0], codes.shape[1] * (2 if known.element == "e2m1" else 1)
        dtypes = DTYPES[known.element], DTYPES[known.scale]
        if (codes.dtype, scale.dtype) != dtypes or scale.shape != known.scale_shape(*shape):
            continue
        if known.element not in ("e2m3", "e3m2") or not (codes >> 6).any():
            readings.append(Quantized(format, shape, codes, scale))
    return readings


class Undescribed:
    markers = Scaled.markers

    def read(self, layer: Stored, module: nn.Module | None) -> Layer:
        is_dense = (
            "weight" in layer and layer["weight"].dim() == 2 and "weight_indices" not in layer
        )
        readings = _readings(layer) if is_dense and "weight_scale" in layer else []
        if len({FORMATS[each.format].element for each in readings}) != 1:
            raise ValueError(
                f"{layer.prefix}weight and its scales fit no scheme, as there is no "
                "quantization_config; if a converted model was saved so, convert a new one in the "
                "same way and call load_state_dict"
            )
        q = readings[0]
        scale_2 = (
            layer.take("weight_scale_2", "fp32", (1, 1)) if "weight_scale_2" in layer else None
        )
        layer.pop("weight")
        layer.pop("weight_scale")
        refuse_leftovers(layer)
        activations = "fp8-tensor" if "input_scale" in layer and q.format == "fp8-tensor" else ""
        return Layer(replace(q, scale_2=scale_2), activations)
