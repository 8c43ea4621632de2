"""The quantizer that transformers calls while it loads a model for gemmill.from_pretrained.

The model keeps its own modules until the end, since transformers initializes, ties and dispatches
them by their parameters. Each gets stand-ins that take no memory, as soon as our layer is made.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers.quantizers.auto import register_quantization_config, register_quantizer
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from ..checkpoints import read_files
from ..converting import choose_for_format, swap_layers
from ..placing import marks_quantized
from ..schemes import read_method
from .casting import Caster
from .devices import check_device_map
from .naming import Naming, tied_weights
from .reading import Reader

# It is never saved, so no checkpoint leads other callers here.
_METHOD = "gemmill"


@register_quantization_config(_METHOD)
@dataclass
class Options(QuantizationConfigMixin):  # type: ignore[misc]
    scheme: Any  # the checkpoint's quantization_config
    format: str | None
    activations: str | None
    sparse: bool
    prune: bool
    mx: str
    exclude: Sequence[str]
    include: Sequence[str]
    device: str | None  # in place of a device_map
    quant_method: str = field(default=_METHOD, init=False)


@register_quantizer(_METHOD)
class Quantizer(HfQuantizer):  # type: ignore[misc]
    is_trainable = False
    quantization_config: Options
    source: Caster | Reader

    def is_serializable(self) -> bool:
        return False  # A finished model has a Saver in its place.

    def validate_environment(self, device_map: Any = None, **_: object) -> None:
        check_device_map(device_map)

    def update_device_map(self, device_map: Any) -> Any:
        device = self.quantization_config.device
        return device_map if device is None else {"": torch.device(device)}

    def _process_model_before_weight_loading(
        self, model: nn.Module, checkpoint_files: Sequence[str], **_: object
    ) -> None:
        self.model, self.files = model, [Path(each) for each in checkpoint_files]
        self.shapes = {name: each.shape for name, each in model.state_dict().items()}

    def update_weight_conversions(self, rules: list[Any]) -> list[Any]:
        """The last hook before memory is spent, and the first outside the meta device."""
        how = self.quantization_config
        checkpoint = read_files(each for each in self.files if each.suffix == ".safetensors")
        method = read_method(how.scheme)
        if how.format is None:
            if how.scheme and not checkpoint.sizes:
                raise ValueError("gemmill reads quantized weights only from safetensors files")
            self.source = Reader(Naming(self.model, rules), checkpoint, method, how.activations)
            return [self.source.divert(), *rules]
        for name in [*checkpoint.quantized, *sorted(checkpoint.plain.keys() - self.shapes.keys())]:
            if marks_quantized(name, checkpoint, method):
                raise ValueError(f"the checkpoint's {name} is quantized; load it with no format")
        choice = choose_for_format(
            self.model, how.format, how.sparse, how.mx, how.exclude, how.include
        )
        options = how.format, how.activations, how.sparse, how.prune, how.mx
        self.source = Caster(choice.chosen, tied_weights(self.model), options)
        return rules

    def param_needs_quantization(self, model: nn.Module, name: str, **_: object) -> bool:
        return isinstance(self.source, Caster) and name.rpartition(".")[0] in self.source.sizes

    def get_quantize_ops(self) -> Caster | Reader:
        return self.source

    def param_element_size(self, model: nn.Module, name: str, parameter: Tensor) -> float:
        """What transformers plans a device_map by, and reserves."""
        return self.source.sizes.get(name.rpartition(".")[0], parameter.element_size())

    def adjust_max_memory(self, limits: dict[Any, int]) -> dict[Any, int]:
        """Leaves room for the weights of one layer, and for a copy as they are joined."""
        modules = map(self.model.get_submodule, self.source.sizes)
        room = 2 * max((sum(p.nbytes for p in each.parameters()) for each in modules), default=0)
        return {
            place: min(limit, torch.cuda.mem_get_info(place)[0] - room)
            if isinstance(place, int)
            else limit
            for place, limit in limits.items()
        }

    def _process_model_after_weight_loading(self, model: nn.Module, **_: object) -> None:
        # With a quantizer, transformers does not check this.
        for name, each in model.state_dict().items():
            if each.shape != self.shapes.get(name, each.shape):
                raise ValueError(
                    f"{name} has the shape {tuple(each.shape)}, but the model's has "
                    f"{tuple(self.shapes[name])}"
                )
        layers = self.source.finish()
        self.remove_quantization_config(model)
        swap_layers(model, layers, warn=isinstance(self.source, Caster))
        del self.model, self.source
