"""Laying the weights of several layers end to end, so that one GEMM does the work of all.

Each layer's buffers become views of the merged ones, so no weight is held twice.
"""

import weakref
from collections.abc import Sequence
from itertools import accumulate
from operator import is_
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from . import device
from .formats import FORMATS
from .internals import is_exporting
from .marks import MARK
from .stored import StoredWeight

# Packed scales lie in tiles of this many rows. It also keeps each layer's columns aligned.
_ROWS = 16


def _buffers_of(layers: Sequence[StoredWeight]) -> list[Any]:
    return [each for layer in layers for each in layer._buffers.values()]


def _kind(layer: StoredWeight) -> object:
    buffers = {name: (each.dtype, each.device) for name, each in _stored(layer).items()}
    layout = layer.format, layer.in_features, layer._layouts, layer._packing
    return *layout, layer._input_format, buffers


def _stored(layer: StoredWeight) -> dict[str, Tensor]:
    return {name: each for name, each in layer._buffers.items() if name != MARK}  # type: ignore[misc]


def _is_stored_by_rows(layer: StoredWeight) -> bool:
    """Whether its tensors stay right with another layer's below them."""
    known, tensors = FORMATS[layer.format], _buffers_of([layer])
    block = known.block[0] if known.scale else 1
    return (
        all(type(each) is Tensor and device.is_gpu(each) for each in tensors)
        and block > 0
        and layer.out_features % max(block, _ROWS) == 0
        and not known.is_two_level
        and layer._layouts == ("plain", "", "")
        and layer.input_scale is None
        and layer.bias is layer._buffers.get("bias")
    )


def _concatenate(parts: Sequence[Tensor]) -> tuple[Tensor, Sequence[Tensor]]:
    """The flat whole, and a view of it for each part.

    Parts that lie end to end already stay where they are, since a CUDA graph may have them.
    """
    flat = [each.reshape(-1).view(torch.uint8) for each in parts]
    sizes = [len(each) for each in flat]
    storages = {each.untyped_storage().data_ptr() for each in flat}
    starts = [*accumulate(sizes[:-1], initial=flat[0].data_ptr())]
    if len(storages) == 1 and starts == [each.data_ptr() for each in flat]:
        whole = flat[0].as_strided([sum(sizes)], [1])
    else:
        whole = torch.cat(flat)
    whole = whole.view(parts[0].dtype)
    views = whole.split_with_sizes([each.numel() for each in parts])
    return whole, [view.view(part.shape) for view, part in zip(views, parts, strict=True)]


def with_own_storage(view: Tensor) -> Tensor:
    """The same memory, in a storage that ends where the view does. Savers store whole storages."""
    is_plain = type(view) is Tensor and device.is_gpu(view) and view.is_contiguous()
    if not is_plain or view.untyped_storage().nbytes() == view.nbytes:
        return view
    start = view.storage_offset() * view.element_size()
    storage = view.untyped_storage()[start : start + view.nbytes]
    return view.new_empty(0).set_(storage, 0, view.shape, view.stride())


class Merger:
    """Keeps some layers' weights merged whenever they can be. The layers own it."""

    def __init__(self, layers: Sequence[StoredWeight]) -> None:
        self._layers = [weakref.ref(each) for each in layers]
        for each in layers:
            vars(each)["_merger"] = self
        self.renew()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of a layer has none, until its parent makes one."""
        return type(None), ()

    def renew(self) -> None:
        """A layer calls this when its buffers have changed."""
        self._merged: tuple[Any, ...] | None = None
        self._views: list[Tensor] = []
        layers = [layer for each in self._layers if (layer := each()) is not None]
        if len(layers) < len(self._layers) or not all(map(_is_stored_by_rows, layers)):
            return
        first = layers[0]
        if any(_kind(each) != _kind(first) for each in layers):
            return
        merged = {}
        for name, tensor in _stored(first).items():
            whole, views = _concatenate([_stored(each)[name] for each in layers])
            shape = [-1] if name == "bias" else [*tensor.shape[:-2], -1, tensor.shape[-1]]
            merged[name] = whole.view(shape)
            for layer, view in zip(layers, views, strict=True):
                layer._set_buffers(**{name: view})
        self._merged = (
            *(merged.get("bias"), first._input_format, None, first._input_layout, first.format),
            (sum(each.out_features for each in layers), first.in_features),
            *(first._layouts, first._packing, merged["weight"]),
            *(merged.get(f"weight_{name}") for name in ("scale", "scale_2", "indices", "zero")),
        )
        self._views = _buffers_of(layers)
        self._addresses = [each.data_ptr() for each in self._views]

    def arguments(self, layers: Sequence[StoredWeight]) -> tuple[Any, ...] | None:
        """As Linear._arguments, for all the layers as one; or None if they are not merged.

        That includes buffers that were swapped with no word to their layer, as by functional_call.
        """
        buffers = _buffers_of(layers)
        if len(buffers) != len(self._views) or not all(map(is_, buffers, self._views)):
            return None
        if is_dynamo_compiling():  # An exported program would store them beside the layers' own.
            return None if is_exporting() else self._merged
        return self._merged if [*map(Tensor.data_ptr, buffers)] == self._addresses else None
