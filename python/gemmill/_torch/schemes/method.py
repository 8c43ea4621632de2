"""What each quant_method provides."""

from typing import NamedTuple, Protocol

from torch import nn

from ..checkpoint_tensors import Stored
from ..quantized import Quantized

# In place of a format: activations stay in the model's 16-bit type.
WEIGHT_ONLY = "weight-only"


class Layer(NamedTuple):
    weight: Quantized
    activations: str


class Method(Protocol):
    @property
    def markers(self) -> tuple[str, ...]:
        """A layer is quantized if it has a tensor of one of these names."""

    def read(self, layer: Stored, module: nn.Module | None) -> Layer | None:
        """Takes the tensors of the layer's weight, and leaves its bias and any input_scale.

        `module` is given where the activations matter. None means that it has no weight to take.
        """
