"""The hook by which save_pretrained asks a converted model what to write."""

import copy
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from ..experts import Experts
from ..internals import save_with_own_names
from ..modules import Linear
from ..schemes.writing import REFUSING_CONFIG
from .exporting import Exporter
from .naming import Naming, Target, is_pretrained


def _original_naming(model: Any) -> Naming | None:
    """Of the model as transformers would build it. None if its class needs more than a config."""
    with suppress(TypeError), torch.device("meta"):
        return Naming(type(model)(copy.deepcopy(model.config)))
    return None


def _state_dict(model: nn.Module, layers: Iterable[nn.Module], *, omit: bool) -> dict[str, Tensor]:
    """Those layers' tensors are left out, or else go to the CPU one layer at a time.

    The GPU may have no room for them, since 4-bit weights are saved as unpacked copies.
    """

    def take_away(_: nn.Module, state: dict[str, Tensor], prefix: str, __: object) -> None:
        for name in [each for each in state if each.startswith(prefix)]:
            tensor = state.pop(name)
            if not omit:
                state[name] = tensor.to("cpu", copy=True)

    with ExitStack() as hooks:
        for layer in set(layers):
            hooks.enter_context(layer.register_state_dict_post_hook(take_away))
        return model.state_dict()


def _unshare_config(model: Any) -> None:
    """Other models that were built from this config must not be saved with its scheme."""
    shared, own = model.config, copy.copy(model.config)
    for module in model.modules():
        vars(module).update({name: own for name, each in vars(module).items() if each is shared})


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
        _unshare_config(model)
        for part in filter(is_pretrained, model.modules()):  # An earlier save may have left one.
            vars(part.config).pop("quantization_config", None)
        naming, export = _original_naming(model), None
        if naming and all(naming.target(name) == Target(name) for name in naming.state):
            save_with_own_names(model)
            export = Exporter(layers, naming, model.dtype).export()
        tensors, config = export or ({}, REFUSING_CONFIG)
        if config is not None:
            model.config.quantization_config = copy.deepcopy(config)
        return _state_dict(model, layers.values(), omit=export is not None) | tensors, {}
