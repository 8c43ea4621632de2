"""The method for vLLM's layers of experts. vLLM routes the tokens, and sums the ranks' results."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from vllm.config import get_current_vllm_config
from vllm.model_executor.layers.fused_moe import FusedMoEMethodBase

from .._torch.expert_weights import nearest_activations
from .._torch.experts import Experts
from .._torch.formats import ceil_div
from .._torch.quantized import Quantized
from .._torch.schemes.experts import stack_experts
from .._torch.schemes.method import Method
from .method import TENSOR_NAMES, Loader
from .shards import column_unit, cut_columns, cut_rows
from .startup import Call

# By vLLM's names, the keywords of Experts.
_ACTIVATIONS: dict[str, dict[str, Any]] = {
    "silu": {"activation": "swiglu"},
    "gelu": {"activation": "geglu"},
    "gelu_tanh": {"activation": "geglu-tanh"},
    "swigluoai": {"activation": "swiglu-clamped", "interleaved": True},
    "silu_no_mul": {"activation": "silu"},
    "gelu_no_mul": {"activation": "gelu"},
    "gelu_tanh_no_mul": {"activation": "gelu-tanh"},
}
# vLLM calls an expert's gate w1, its up w3 and its down w2. The first two together are w13.
_STACKS = ("w13", "w2")


def _check_options(parallel: Any) -> None:
    """These work only inside vLLM's own kernels for experts."""
    if get_current_vllm_config().lora_config is not None:
        raise ValueError("gemmill cannot serve experts with --enable-lora; merge the adapter first")
    if parallel.use_all2all_kernels and not parallel.use_ag_rs_all2all_kernels:
        raise ValueError("gemmill needs --all2all-backend allgather_reducescatter")


def _activation(layer: Any) -> dict[str, Any]:
    name = layer.activation.value
    if name in ("silu", "swigluoai_uninterleave") and layer.swiglu_limit is not None:
        is_plain = name == "silu"
        return {
            "activation": "swiglu-clamped",
            "swiglu_limit": layer.swiglu_limit,
            "swiglu_alpha": 1.0 if is_plain else layer.swiglu_alpha or 1.0,
            "swiglu_beta": 0 if is_plain else layer.swiglu_beta or 0,
        }
    if name not in _ACTIVATIONS:
        raise ValueError(f"gemmill has no experts with the activation {name!r}")
    return _ACTIVATIONS[name]


def _local_experts(layer: Any) -> range:
    if layer.expert_map is None:
        return range(layer.local_num_experts)
    held = torch.nonzero(layer.expert_map >= 0).flatten().tolist()
    if held != [*range(held[0], held[-1] + 1)]:
        raise ValueError("gemmill needs --expert-placement-strategy linear")
    return range(held[0], held[-1] + 1)


def _share(width: int, unit: int, rank: int, ranks: int) -> tuple[int, int]:
    """A rank's columns of down. Only the layer sees them, so they can be whole groups of scales."""
    groups = ceil_div(width, unit)
    if groups < ranks:
        raise ValueError(
            f"an expert has {groups} groups of {unit} columns, too few for {ranks} ranks; "
            "pass --enable-expert-parallel"
        )
    return rank * groups // ranks * unit, min((rank + 1) * groups // ranks * unit, width)


class ExpertsMethod(Loader, FusedMoEMethodBase):  # type: ignore[misc]
    weight_name = "w13_weight"

    def __init__(self, layer: Any, prefix: str, format: str, reader: Method | None) -> None:
        _check_options(layer.moe_config.moe_parallel_config)
        FusedMoEMethodBase.__init__(self, layer.moe_config)
        super().__init__(prefix, format, reader)
        self.keywords, self.local = _activation(layer), _local_experts(layer)
        # gpt-oss copies straight into its parameters, which would be lost on the meta device.
        self.uses_meta_device &= not self.moe.has_bias

    def create_weights(
        self,
        layer: nn.Module,
        num_experts: int,
        hidden_size: int,
        intermediate_size_per_partition: int,
        params_dtype: torch.dtype,
        **attributes: Any,
    ) -> None:
        if self.reader is None:
            width = intermediate_size_per_partition
            rows = width * (2 if self.moe.is_act_and_mul else 1)
            shapes: dict[str, tuple[int, ...]] = {
                "w13_weight": (num_experts, rows, hidden_size),
                "w2_weight": (num_experts, hidden_size, width),
            }
            if self.moe.has_bias:
                shapes |= {"w13_bias": (num_experts, rows), "w2_bias": (num_experts, hidden_size)}
            self._add_dense(layer, shapes, **attributes)
            return
        for stack in _STACKS:
            for name in (*TENSOR_NAMES, "bias"):
                receive = partial(self._receive, stack, name)
                vars(receive)["supports_moe_loading"] = True
                self._add_placeholder(layer, f"{stack}_{name}", receive)

    def _receive(
        self,
        stack: str,
        name: str,
        param: Tensor,
        loaded_weight: Tensor,
        weight_name: str,
        shard_id: str | None,
        expert_id: int | None,
        return_success: bool = False,
    ) -> bool:
        """Only gpt-oss gives no shard_id. It gives the stacks of this rank, cut already."""
        if shard_id is None and loaded_weight.dtype == torch.uint8 and name == "weight":
            name = "weight_packed"
        is_stack = shard_id is None or loaded_weight.dim() == 3
        first = self.local.start if expert_id is None else expert_id
        is_taken = False
        for expert, tensor in enumerate(loaded_weight if is_stack else [loaded_weight], first):
            if expert in self.local:
                self.received[expert, shard_id or f"cut {stack}"][name] = tensor.cpu()
                is_taken = True
        return is_taken

    def _take_expert(
        self, layer: Any, expert: int
    ) -> tuple[list[Quantized], list[Tensor], str | None]:
        """This rank's share of its matrices and of any biases, and its activations."""
        names = {
            "w1": layer.ckpt_gate_proj_name,
            "w3": layer.ckpt_up_proj_name,
            "w2": layer.ckpt_down_proj_name,
        }
        is_cut = (expert, "cut w2") in self.received
        if is_cut:
            names = {"cut w13": "gate_up_proj", "cut w2": "down_proj"}
        elif not self.moe.is_act_and_mul:
            del names["w3"]
        partitions, biases = [], []
        for shard, name in names.items():
            tensors, path = self.received[expert, shard], f"{self.prefix}.{expert}.{name}"
            partitions.append(self._read(path, tensors, layer.params_dtype))
            if self.moe.has_bias:
                if "bias" not in tensors:
                    raise ValueError(f"the tensor {path}.bias is missing")
                biases.append(tensors["bias"].to(self.device, layer.params_dtype))
        *first, down = [each.weight for each in partitions]
        if not is_cut:
            rank = self.moe.tp_rank
            start, stop = _share(down.shape[1], column_unit(down), rank, self.moe.tp_size)
            first, down = [cut_rows(q, start, stop) for q in first], cut_columns(down, start, stop)
            if biases:  # The ranks' results are summed, so only one adds down's.
                biases = [*(each[start:stop] for each in biases[:-1]), biases[-1] * (rank == 0)]
        return [*first, down], biases, partitions[-1].activations

    def _take_stacks(self, layer: Any) -> tuple[Quantized, Quantized, dict[str, Any]]:
        matrices, biases, activations = zip(
            *(self._take_expert(layer, each) for each in self.local), strict=True
        )
        is_linear_in_up = not self.moe.has_bias and "clamped" not in self.keywords["activation"]
        gate_up, down = stack_experts(self.prefix, matrices, is_linear_in_up)
        keywords: dict[str, Any] = {"activations": nearest_activations(activations[0])}
        if self.moe.has_bias:
            keywords["gate_up_bias"] = torch.stack([torch.cat(each[:-1]) for each in biases])
            keywords["down_bias"] = torch.stack([each[-1] for each in biases])
        return gate_up, down, keywords

    def _build(self, layer: Any) -> tuple[str, Call]:
        keywords: dict[str, Any]
        if self.reader is None:
            gate_up, down, keywords = layer.w13_weight, layer.w2_weight, {"format": self.format}
            if self.moe.has_bias:
                keywords |= {"gate_up_bias": layer.w13_bias, "down_bias": layer.w2_bias}
        else:
            gate_up, down, keywords = self._take_stacks(layer)
        self.experts = Experts(
            gate_up,
            down,
            **keywords,
            **self.keywords,
            weight_input=layer.apply_router_weight_on_input,
            first_expert=self.local.start,
            dtype=layer.params_dtype,
            name=self.prefix,
        )
        return repr(self.experts), partial(self._rehearse, layer)

    def _rehearse(self, layer: Any, tokens: int) -> None:
        x = torch.empty(tokens, layer.hidden_size, dtype=layer.params_dtype, device=self.device)
        index = x.new_zeros(tokens, layer.top_k, dtype=torch.int32)
        self.experts(x, index, index.float())

    def get_fused_moe_quant_config(self, layer: nn.Module) -> None:
        """Only vLLM's own kernels read one."""

    def maybe_make_prepare_finalize(self, *_: object, **__: object) -> None:
        """With none, vLLM gathers the tokens of all ranks before `apply`, and scatters after."""

    def apply(
        self,
        layer: nn.Module,
        x: Tensor,
        topk_weights: Tensor,
        topk_ids: Tensor,
        shared_experts: object,
        shared_experts_input: Tensor | None,
    ) -> Tensor:
        """vLLM runs the shared experts itself, as linear layers."""
        return self.experts.forward(x, topk_ids, topk_weights)
