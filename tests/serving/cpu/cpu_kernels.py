"""The few kernels of vLLM's that the tests' models need on a CPU, in PyTorch. Its wheel has none.

None of them multiplies by a weight, so none stands in for anything that the plugin does.
"""

from itertools import pairwise

import torch
from torch import Tensor

_libraries = {name: torch.library.Library(name, "FRAGMENT") for name in ("_C", "_moe_C")}

# vLLM's compiler looks for these in a graph, and never finds them on a CPU.
for _name in (
    *("rms_norm", "rms_norm_static_fp8_quant", "rms_norm_dynamic_per_token_quant"),
    *("fused_add_rms_norm", "fused_add_rms_norm_static_fp8_quant"),
    *("silu_and_mul_quant", "fused_qk_norm_rope"),
):
    _libraries["_C"].define(f"{_name}() -> ()")


def kernel(parameters: str, result: str = "()", library: str = "_C"):
    def register(function):
        _libraries[library].define(f"{function.__name__}({parameters}) -> {result}")
        _libraries[library].impl(function.__name__, function, "CompositeExplicitAutograd")

    return register


@kernel("int[] nodes")
def init_cpu_memory_env(nodes):
    """There is no need to bind memory to a NUMA node."""


@kernel("Tensor(a!) out, Tensor x")
def silu_and_mul(out, x):
    gate, up = x.chunk(2, -1)
    out.copy_(torch.nn.functional.silu(gate) * up)


@kernel("Tensor(a!) out, Tensor x")
def gelu_tanh_and_mul(out, x):
    gate, up = x.chunk(2, -1)
    out.copy_(torch.nn.functional.gelu(gate, approximate="tanh") * up)


@kernel("Tensor positions, Tensor(a!) q, Tensor(b!)? k, int size, Tensor angles, bool is_neox")
def rotary_embedding(positions, q, k, size, angles, is_neox):
    from vllm.model_executor.layers.rotary_embedding import RotaryEmbedding

    rotated = RotaryEmbedding.forward_static(positions, q, k, size, size, angles, is_neox)
    q.copy_(rotated[0])
    k.copy_(rotated[1])


@kernel("Tensor starts, Tensor positions, Tensor blocks, Tensor(a!) slots, int size")
def compute_slot_mapping_kernel_impl(starts, positions, blocks, slots, size):
    for request, (start, end) in enumerate(pairwise(starts.tolist())):
        places = positions[start:end]
        slots[start:end] = blocks[request, places // size] * size + places % size


@kernel(
    "int requests, int heads, int kv_heads, int size, Tensor lengths, ScalarType dtype, "
    "Tensor starts, bool causal, int window, str isa, bool split, Tensor? dynamic",
    "Tensor",
)
def get_scheduler_metadata(*_):
    return torch.empty(0)


@kernel(
    "Tensor k, Tensor v, Tensor(a!) keys, Tensor(b!) values, Tensor slots, str isa, "
    "float k_scale, float v_scale, str dtype"
)
def cpu_attn_reshape_and_cache(k, v, keys, values, slots, _, k_scale, v_scale, dtype):
    """A cache is [blocks, heads, tokens in a block, head size]. One of bytes is in FP8."""
    size = keys.shape[2]
    for cache, new, scale in (keys, k, k_scale), (values, v, v_scale):
        if cache.dtype == torch.uint8:
            new = (new / scale).clamp(-448, 448).to(torch.float8_e4m3fn).view(torch.uint8)
        cache[slots // size, :, slots % size] = new[: len(slots)]


def _history(cache: Tensor, blocks: Tensor, length: int, heads: int) -> Tensor:
    used = blocks[: -(-length // cache.shape[2])]
    tokens = cache[used].transpose(0, 1).flatten(1, 2)[:, :length]
    return tokens.repeat_interleave(heads // len(tokens), 0).float()


@kernel(
    "Tensor q, Tensor keys, Tensor values, Tensor(a!) out, Tensor starts, Tensor lengths, "
    "float scale, bool causal, Tensor? slopes, int window, Tensor blocks, float cap, "
    "Tensor schedule, Tensor? sinks, Tensor? dynamic, float k_scale, float v_scale, str dtype"
)
def cpu_attention_with_kv_cache(q, keys, values, out, starts, lengths, scale, *rest):
    causal, slopes, window, blocks, cap, _, sinks, _, k_scale, v_scale, _ = rest
    if keys.dtype == torch.uint8:
        keys = keys.view(torch.float8_e4m3fn).float() * k_scale
        values = values.view(torch.float8_e4m3fn).float() * v_scale
    assert causal and slopes is None and not cap
    heads = q.shape[1]
    for request, (start, end) in enumerate(pairwise(starts.tolist())):
        length = int(lengths[request])
        k, v = (_history(each, blocks[request], length, heads) for each in (keys, values))
        scores = scale * q[start:end].transpose(0, 1).float() @ k.mT
        age = torch.arange(length - (end - start), length)[:, None] - torch.arange(length)
        scores.masked_fill_((age < 0) | (age >= (window if window > 0 else length)), -torch.inf)
        if sinks is not None:
            scores = torch.cat([scores, sinks.float().view(-1, 1, 1).expand(-1, end - start, 1)], 2)
        out[start:end] = (scores.softmax(2)[..., :length] @ v).transpose(0, 1)


@kernel(
    "Tensor(a!) weights, Tensor(b!) index, Tensor(c!) unused, Tensor logits, bool renormalize, "
    "Tensor? bias",
    library="_moe_C",
)
def topk_softmax(weights, index, _, logits, renormalize, bias):
    assert bias is None
    best, chosen = logits.float().softmax(1).topk(index.shape[1])
    weights.copy_(best / best.sum(1, keepdim=True) if renormalize else best)
    index.copy_(chosen)
