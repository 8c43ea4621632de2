"""What the methods for linear layers and for experts share: how their weights arrive.

A checkpoint that is not quantized goes into parameters that vLLM shards as it does its own. They
are on the meta device until their layer is complete, so the GPU holds one such layer at a time.

A quantized one goes into placeholders: empty parameters with every name that a scheme may
use. They keep the whole tensors, still mapped from their files, for the schemes' readers.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.model_loader.reload import layerwise

from .._torch.building import choose_activations
from .._torch.checkpoint_tensors import Stored
from .._torch.formats import is_tensorwise
from .._torch.quantized import as_quantized
from .._torch.schemes.method import Method
from . import startup
from .shards import Partition

# With the dimension along which each has the weight's rows. Some models reorder those.
TENSOR_NAMES = {
    **dict.fromkeys(["weight", "weight_packed", "weight_zero_point", "weight_chan_scale"], 0),
    **dict.fromkeys(["weight_scale", "weight_scale_inv"], 0),
    **dict.fromkeys(["qweight", "qzeros", "scales"], 1),
    **dict.fromkeys(["weight_scale_2", "weight_global_scale", "weight_shape"], None),
    **dict.fromkeys(["input_scale", "activation_scale", "input_global_scale"], None),
    **dict.fromkeys(["g_idx", "weight_g_idx", "pre_quant_scale"], None),
}

# compressed-tensors may choose a layer's scheme by the class that it has in transformers.
_LINEAR = nn.Linear(1, 1, device="meta")


def parameter(data: Tensor, **attributes: object) -> nn.Parameter:
    made = nn.Parameter(data, requires_grad=False)
    vars(made).update(attributes)
    return made


class Loader:
    """A base of both methods. Subclasses give `_build`."""

    weight_name: str  # of the parameter that stays, empty, for models that read its dtype

    def __init__(self, prefix: str, format: str, reader: Method | None) -> None:
        self.prefix, self.format, self.reader = prefix, format, reader
        self.uses_meta_device = reader is None
        self.device = torch.get_default_device()
        self.most_tokens = startup.expect(self)
        # By the checkpoint's layer that they are of, the tensors by name.
        self.received: dict[Any, dict[str, Tensor]] = defaultdict(dict)
        self._parameters: list[str] = []
        self._is_built = False
        self._is_dummy = startup.has_dummy_weights()

    def _add_dense(
        self, layer: nn.Module, shapes: dict[str, tuple[int, ...]], **attributes: object
    ) -> None:
        device = "meta" if self.uses_meta_device else self.device
        for name, shape in shapes.items():
            data = torch.empty(shape, dtype=layer.params_dtype, device=device)  # type: ignore[call-overload]
            self._add(layer, name, parameter(data, **attributes))
        if self.uses_meta_device:
            layerwise.initialize_online_processing(layer)

    def _add_placeholder(
        self, layer: nn.Module, name: str, receive: Callable[..., object], **attributes: object
    ) -> None:
        self._add(layer, name, parameter(torch.empty(0), weight_loader=receive, **attributes))

    def _add(self, layer: nn.Module, name: str, new: nn.Parameter) -> None:
        layer.register_parameter(name, new)
        self._parameters.append(name)

    def _read(self, name: str, tensors: dict[str, Tensor], dtype: torch.dtype) -> Partition:
        """One layer of the checkpoint, whole, on the device. It may not be quantized."""
        assert self.reader is not None
        copies = {f"{name}.{part}": t.to(self.device, copy=True) for part, t in tensors.items()}
        stored = Stored(copies, f"{name}.")
        is_marked = any(marker in stored for marker in self.reader.markers)
        found = self.reader.read(stored, _LINEAR) if is_marked else None
        if found is None:
            if stored["weight"].element_size() == 1:
                raise ValueError(f"{name}.weight is quantized, but has no scale that gemmill reads")
            return Partition(as_quantized("weight", stored["weight"].to(dtype)))
        activations = choose_activations(found.activations, found.weight.format, dtype)
        is_static = is_tensorwise(activations or "") and "input_scale" in stored
        return Partition(found.weight, activations, stored["input_scale"] if is_static else None)

    def _check_loaded(self, layer: nn.Module) -> None:
        """A copy straight into the meta device is lost, and vLLM goes on with any bytes."""
        is_expected = self.uses_meta_device and not self._is_dummy
        if is_expected and not layerwise.get_layerwise_info(layer).load_numel:
            raise ValueError("the checkpoint lacks its weights, or this --load-format skips them")

    def _build(self, layer: nn.Module) -> tuple[str, startup.Call | None]:
        """Returns the layer's formats, and how to run it if it runs our kernels."""
        raise NotImplementedError

    def _release(self, layer: nn.Module, is_ours: bool) -> None:
        """A dense parameter keeps its loader, which may yet be offered other ranks' experts."""
        empty = torch.empty(0, dtype=layer.params_dtype, device=self.device)  # type: ignore[call-overload]
        for name in self._parameters:
            if self.reader is None:
                loader = vars(layer.get_parameter(name))["weight_loader"]
                layer.register_parameter(name, parameter(empty, weight_loader=loader))
            elif name != self.weight_name:
                delattr(layer, name)
            elif is_ours:
                layer.register_parameter(name, parameter(empty))

    def process_weights_after_loading(self, layer: nn.Module) -> None:
        """vLLM calls it once a layer on the meta device is complete, and again for every layer."""
        if self._is_built:
            if self.received or layer.get_parameter(self.weight_name).numel():
                raise NotImplementedError("gemmill cannot replace weights; start vLLM again")
            return
        with startup.loading(self.most_tokens):
            try:
                self._check_loaded(layer)
                formats, call = self._build(layer)
            except ValueError as refusal:
                raise ValueError(f"gemmill cannot serve {self.prefix}: {refusal}") from None
        self.received.clear()
        self._is_built = True
        self._release(layer, is_ours=call is not None)
        startup.loaded(self, self.prefix, formats, call)
