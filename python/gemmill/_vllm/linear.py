"""The method for vLLM's linear layers, which may be fused and may be split among ranks."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from vllm.model_executor.layers.linear import (
    LinearMethodBase,
    RowParallelLinear,
    UnquantizedLinearMethod,
)

from .._torch.formats import is_tensorwise, usual_activations
from .._torch.modules import Linear, forward_with_bias
from .._torch.quantized import Quantized
from .._torch.schemes.method import Method
from .._torch.weights import encode
from .method import TENSOR_NAMES, Loader, parameter
from .shards import Partition, column_unit, cut_columns, cut_rows, join, runs
from .startup import Call

# Which part of a fused layer a tensor is for. None is all of it.
ShardId = str | int | tuple[int, ...] | None
_QKV = {"q": 0, "k": 1, "v": 2}
_APART = 2**32  # more than any weight's rows
# Latent attention reads these weights by multiplying an identity, which a fixed scale would round.
_READ_BACK = "kv_b_proj"


class LinearMethod(Loader, LinearMethodBase):  # type: ignore[misc]
    weight_name = "weight"

    def __init__(self, prefix: str, names: list[str], format: str, reader: Method | None) -> None:
        """`names` are those of the checkpoint's layers that this one fuses."""
        super().__init__(prefix, format, reader)
        self.names = names
        self.parts: list[Linear] = []  # one below another; usually there is one
        self.padding = 0  # columns of weights before this rank's own, which meet zeros

    def create_weights(
        self,
        layer: nn.Module,
        input_size_per_partition: int,
        output_partition_sizes: list[int],
        input_size: int,
        output_size: int,
        params_dtype: torch.dtype,
        **attributes: Any,
    ) -> None:
        self.shape = sum(output_partition_sizes), input_size_per_partition
        self.input_size = input_size
        if self.reader is None:
            self._add_dense(layer, {"weight": self.shape}, output_dim=0, input_dim=1, **attributes)
            return
        for name, axis in TENSOR_NAMES.items():
            self._add_placeholder(layer, name, partial(self._receive, name), output_dim=axis)

    def _receive(
        self, name: str, param: Tensor, loaded_weight: Tensor, loaded_shard_id: ShardId = None
    ) -> None:
        self.received[loaded_shard_id][name] = loaded_weight.cpu()

    def _name_of(self, shard: Any) -> str:
        index = _QKV.get(shard, shard)
        return self.names[index] if index in range(len(self.names)) else self.prefix

    def _fits(self, layer: Any, sources: Tensor, shard: ShardId, q: Quantized, first: int) -> bool:
        """Has the layer load the numbers of q's rows, which begin at `first`, into `sources`."""
        rows, columns = q.shape
        try:
            numbers = first + torch.arange(rows)
            layer.weight_loader(sources, numbers, *([] if shard is None else [shard]))
        except (AssertionError, RuntimeError):
            return False
        taken = int((sources >= first).sum())
        return columns == self.input_size and bool(rows <= taken * layer.tp_size)

    def _take_rows(self, layer: Any) -> list[Partition]:
        """This rank's. Only the layer's loader knows which they are, so it loads their numbers."""
        sources = parameter(torch.full(self.shape[:1], -1), output_dim=0)
        wholes: list[Partition] = []
        for shard, tensors in self.received.items():
            name = self._name_of(shard)
            whole = self._read(name, tensors, layer.params_dtype)
            if not self._fits(layer, sources, shard, whole.weight, len(wholes) * _APART):
                raise ValueError(f"{name} has the shape {whole.weight.shape}, unlike the model's")
            wholes.append(whole)
        if (sources < 0).any():
            raise ValueError("the checkpoint lacks some of its weights")
        partitions = []
        for start, stop in runs(sources):
            whole = wholes[start // _APART]
            rows = cut_rows(whole.weight, start % _APART, stop % _APART)
            partitions.append(whole._replace(weight=rows))
        return partitions

    def _take_shard(self, layer: Any) -> list[Partition]:
        """Where the shard begins within a group of scales, it takes the whole group."""
        partitions = self._take_rows(layer)
        if isinstance(layer, RowParallelLinear):
            [partition], start = partitions, layer.tp_rank * self.shape[1]
            self.padding = start % column_unit(partition.weight)
            columns = cut_columns(partition.weight, start - self.padding, start + self.shape[1])
            partitions = [partition._replace(weight=columns)]
        return join(partitions)

    def _make_part(self, partition: Partition, dtype: torch.dtype) -> Linear:
        weight, activations, input_scale = partition
        if self.prefix.endswith(_READ_BACK):
            input_scale = None
        chosen = activations or usual_activations(weight.format, False, dtype)
        if is_tensorwise(chosen) and input_scale is None:
            # A scale for the whole batch would let one request change the results of another.
            activations = chosen.replace("tensor", "row")
        return Linear(weight, None, activations, input_scale, dtype=dtype, name=self.prefix)

    def _build(self, layer: Any) -> tuple[str, Call | None]:
        if self.reader is None:
            partitions = [Partition(encode(layer.weight.data, self.format))]
        else:
            partitions = self._take_shard(layer)
            if len(partitions) == 1 and partitions[0].weight.scale is None:  # left unquantized
                layer.weight = parameter(partitions[0].weight.codes)
                layer.quant_method = UnquantizedLinearMethod()
                layer.quant_method.process_weights_after_loading(layer)
                return "not quantized", None
        self.parts = [self._make_part(each, layer.params_dtype) for each in partitions]
        return repr(self.parts), partial(self._rehearse, layer)

    def _rehearse(self, layer: Any, tokens: int) -> None:
        is_added = not layer.skip_bias_add
        is_added &= not (isinstance(layer, RowParallelLinear) and layer.tp_rank)
        x = torch.empty(tokens, self.shape[1], dtype=layer.params_dtype, device=self.device)
        with torch.no_grad():
            self.apply(layer, x, layer.bias if is_added else None)

    def apply(self, layer: nn.Module, x: Tensor, bias: Tensor | None = None) -> Tensor:
        if self.padding:
            x = nn.functional.pad(x, (self.padding, 0))
        if len(self.parts) == 1:
            return forward_with_bias(self.parts[0], x, bias)
        result = torch.cat([forward_with_bias(each, x, None) for each in self.parts], -1)
        return result if bias is None else result + bias
