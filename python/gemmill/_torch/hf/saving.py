"""The hook by which save_pretrained asks a converted model what to write."""

import copy
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from ..experts import Experts
from ..modules import Linear
from ..schemes.writing import REFUSING_CONFIG
from .exporting import Exporter
from .naming import Naming, Target


def _original_naming(model: Any) -> Naming | None:
    """Of the model as transformers would build it. None if its class needs more than a config."""
    with suppress(TypeError), torch.device("meta"):
        return Naming(type(model)(copy.deepcopy(model.config)))
    return None


class Saver(HfQuantizer):  # type: ignore[misc]
    """A model that is saved whole refers to this by name."""

    is_trainable = False
    is_compileable = True

    def __init__(self) -> None:
        super().__init__(QuantizationConfigMixin("gemmill"))

    def is_serializable(self) -> bool:
        return True

    def get_state_dict_and_metadata(self, model: Any) -> tuple[dict[str, Tensor], dict[str, str]]:
        """It also gives the model's config the scheme, since that is saved next."""
        modules = model.named_modules(remove_duplicate=False)
        layers = {path: each for path, each in modules if isinstance(each, Linear | Experts)}
        vars(model.config).pop("quantization_config", None)
        naming, export = _original_naming(model), None
        if naming and all(naming.target(name) == Target(name) for name in naming.state):
            # transformers would undo its renaming and stacking, on codes and scales too.
            model._weight_conversions = []
            export = Exporter(layers, naming, model.dtype).export()
        tensors, config = export or ({}, REFUSING_CONFIG)
        if config is not None:
            model.config.quantization_config = copy.deepcopy(config)
        exported = tuple(f"{path}." for path in layers if export)
        state = model.state_dict()
        return {name: t for name, t in state.items() if not name.startswith(exported)} | tensors, {}
