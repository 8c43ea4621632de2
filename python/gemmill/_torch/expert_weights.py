"""The stacked weights of Experts: how they are cast, put in order and held."""

from dataclasses import replace

import torch
from torch import Tensor

from . import device
from .formats import FORMATS, find_format, half_name, is_tensorwise
from .quantized import Quantized, as_stacked, is_torchao, require_shape, require_unquantized
from .stored import StoredWeight
from .unpacking import unpack
from .weights import encode


def quantize_stack(argument: str, weight: Tensor | Quantized, format: str | None) -> Quantized:
    """Unpacked. Without a format, the weights keep the one that they have."""
    if format is not None and isinstance(weight, Tensor) and not is_torchao(weight):
        if weight.dim() != 3:
            raise ValueError(f"{argument} has {weight.dim()} dimensions, but must have 3")
        if find_format("format", format).scale and not weight.is_meta:
            device.index_of(argument, weight)
        return encode(weight.detach().contiguous(), format, stacked=True)
    q = unpack(as_stacked(argument, weight))
    if q.tag:
        raise ValueError(f"{argument} is packed as {q.tag}, which has no grouped kernel")
    if format not in (None, q.format):
        raise ValueError(f"{argument} is {q.format} already, but format is {format!r}")
    return replace(q, codes=q.codes.contiguous())


def can_reorder_rows(q: Quantized) -> bool:
    """Whether each row's scales can move with it."""
    return q.scale_layout == "plain" and FORMATS[q.format].block[0] <= 1


def separate_gate(q: Quantized, bias: Tensor | None) -> tuple[Quantized, Tensor | None]:
    """Moves each expert's even rows before its odd ones."""
    experts, rows, _ = q.shape

    def reorder(tensor: Tensor) -> Tensor:
        pairs = tensor.reshape(experts, rows // 2, 2, tensor.numel() // (experts * rows))
        return pairs.transpose(1, 2).contiguous().view(tensor.shape)

    scale = q.scale if q.scale is None or is_tensorwise(q.format) else reorder(q.scale)
    zero, bias = (None if each is None else reorder(each) for each in (q.zero, bias))
    return replace(q, codes=reorder(q.codes), scale=scale, zero=zero), bias


def nearest_activations(activations: str | None) -> str | None:
    """What experts take in place of a format that was chosen for linear layers. None is their
    default. Tokens are cast as they are gathered, so each has its own scales, and only in FP8."""
    if activations not in FORMATS or not FORMATS[activations].scale:
        return activations
    if not activations.startswith("fp8"):
        return None
    return activations.replace("tensor", "row").replace("128x128", "1x128")


def check_bias(argument: str, bias: Tensor | None, weight: Quantized) -> None:
    if bias is not None:
        require_unquantized(argument, bias)
        require_shape(argument, bias, weight.shape[:2])


class ExpertWeights(StoredWeight):
    """One projection of all experts, with any bias. Its state is a Linear's, stacked."""

    def __init__(
        self,
        q: Quantized,
        bias: Tensor | None,
        activations: str | None,
        dtype: torch.dtype,
        name: str,
    ) -> None:
        super().__init__()
        self.name, self.format, self.requested_activations = name, q.format, activations
        self.num_experts, self.weight_dtype = q.shape[0], dtype
        self._hold(q)
        self._set_buffers(bias=None if bias is None else bias.contiguous())
        self._prepare()

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.num_experts, self.out_features, self.in_features

    def _usual_activations(self) -> str:
        return nearest_activations(super()._usual_activations()) or half_name(self.weight_dtype)
