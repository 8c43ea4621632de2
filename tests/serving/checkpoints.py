"""Tiny checkpoints in the schemes that people serve, each with transformers' model of its values.

Half of a layer is no whole number of groups or blocks, and two ranks may share a key head.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from engines import GPUS, VOCABULARY  # isort: skip

import gemmill
import torch
import transformers
from safetensors.torch import load_file, save_file

transformers.logging.set_verbosity_error()
DEVICE = "cuda" if GPUS else "cpu"

_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 384,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "num_key_value_heads": 1,
    "head_dim": 32,
    "initializer_range": 0.08,
    "tie_word_embeddings": False,
}
_MIXTURE = {"num_experts_per_tok": 4, "moe_intermediate_size": 384}
# Every expert takes every token, so that no rounding changes the routing.
_MODELS = {
    "llama": {"num_hidden_layers": 2, "attention_bias": True},
    "qwen3_moe": _MIXTURE | {"num_experts": 4},
    "gpt_oss": _MIXTURE | {"num_local_experts": 4, "num_key_value_heads": 2, "sliding_window": 8},
    "gemma2": {"attn_logit_softcapping": None, "tie_word_embeddings": True},
    "deepseek_v3": _MIXTURE
    | {"n_routed_experts": 4, "n_shared_experts": 1, "routed_scaling_factor": 2.5}
    | {"first_k_dense_replace": 0, "n_group": 1, "topk_group": 1, "num_key_value_heads": 4}
    | {"q_lora_rank": None, "kv_lora_rank": 128, "qk_nope_head_dim": 32, "qk_rope_head_dim": 32}
    | {"v_head_dim": 32, "topk_method": "noaux_tc", "scoring_func": "sigmoid"},
}

# Bounds on the error, for activations of 16 bits; for FP8 ones; and with weights cast to FP8 too.
EXACT, FP8_INPUTS, FP8 = 0.04, 0.14, 0.2


class Checkpoint(NamedTuple):
    folder: Path
    model: transformers.PreTrainedModel  # in fp32
    bound: float


def _open(folder: Path) -> transformers.PreTrainedModel:
    return transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)


def dense(kind: str) -> Checkpoint:
    """In bf16. The matrices differ in size, so no two have the same scale."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **_SIZES | _MODELS[kind])
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    for name, each in model.named_parameters():
        if name.endswith("bias"):
            each.normal_(0, 0.2)
        elif "norm" in name:
            each.uniform_(0.5, 1.5)
        elif "embed" in name:
            each.normal_()
        elif re.search("(k|up)_proj.weight", name):
            each.mul_(0.6)
    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    model.bfloat16().save_pretrained(folder)
    return Checkpoint(folder, _open(folder), FP8)


def _cast(weight: torch.Tensor, format: str) -> tuple[gemmill.Quantized, torch.Tensor]:
    q = gemmill.cast(weight.contiguous().to(DEVICE), format)
    return q, gemmill.dequantize(q, torch.float32).cpu()


def _rewrite(kind: str, scheme: dict, bound: float, convert) -> Checkpoint:
    """`convert` gives the values of a tensor, and what stands for it in the checkpoint."""
    folder = dense(kind).folder
    file, values, stored = folder / "model.safetensors", {}, {}
    for name, tensor in load_file(file).items():
        values[name], tensors = convert(name, tensor) or (tensor, {name: tensor})
        stored |= {key: each.contiguous().cpu() for key, each in tensors.items()}
    save_file({name: each.contiguous() for name, each in values.items()}, file, {"format": "pt"})
    model = _open(folder)
    file.unlink()  # The model may have it mapped.
    save_file(stored, file, {"format": "pt"})
    set_scheme(folder, scheme)
    return Checkpoint(folder, model, bound)


def set_scheme(folder: Path, scheme: dict) -> None:
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"quantization_config": scheme}))


def edited(checkpoint: Checkpoint, edit) -> Path:
    """`edit` takes all its tensors by name, and gives those that the folder is to have."""
    file = checkpoint.folder / "model.safetensors"
    tensors = {name: each.clone() for name, each in load_file(file).items()}
    file.unlink()  # The model may have it mapped.
    save_file(edit(tensors), file)
    return checkpoint.folder


def _linear(kind: str, format: str, scheme: dict, bound: float, write, left="") -> Checkpoint:
    """`write` gives a layer's tensors. Layers whose names have `left` stay in bf16."""

    def convert(name, weight):
        if not name.endswith("_proj.weight") or (left and left in name):
            return None
        q, values = _cast(weight, format)
        return values, {name.removesuffix("weight") + part: t for part, t in write(q).items()}

    return _rewrite(kind, scheme, bound, convert)


def fp8_blocks(kind: str) -> Checkpoint:
    scheme = {"quant_method": "fp8", "weight_block_size": [128, 128]}

    def write(q):
        return {"weight": q.codes, "weight_scale_inv": q.scale}

    return _linear(kind, "fp8-128x128", scheme, FP8_INPUTS, write)


def fp8_static(kind: str) -> Checkpoint:
    scheme = {"quant_method": "fp8", "activation_scheme": "static"}

    def write(q):
        scales = {"weight_scale": q.scale.view(()), "input_scale": torch.tensor(0.05)}
        return {"weight": q.codes, **scales}

    return _linear(kind, "fp8-tensor", scheme, FP8_INPUTS, write, left="1.mlp")


def nvfp4(kind: str) -> Checkpoint:
    def write(q):
        return {"weight": q.codes, "weight_scale": q.scale, "weight_scale_2": q.scale_2.view(())}

    scheme = {"quant_method": "modelopt", "quant_algo": "NVFP4"}
    return _linear(kind, "nvfp4", scheme, EXACT, write)


def _words(nibbles: torch.Tensor, order=range(8)) -> torch.Tensor:
    """Eight neighbours in a row make a word."""
    eights = nibbles.cpu().long().unflatten(1, (-1, 8))[..., [*order]]
    return (eights << 4 * torch.arange(8)).sum(2).int()


def _nibbles(q: gemmill.Quantized) -> torch.Tensor:
    return torch.stack([q.codes & 15, q.codes >> 4], 2).flatten(1)


def gptq(kind: str) -> Checkpoint:
    def write(q):
        tensors = {"qweight": _words(_nibbles(q)).t(), "scales": q.scale.t().half()}
        zeros = _words(torch.full(q.scale.t().shape, 7))
        return tensors | {"qzeros": zeros, "g_idx": torch.arange(q.shape[1]).int() // 128}

    scheme = {"quant_method": "gptq", "bits": 4, "group_size": 128, "sym": True, "desc_act": False}
    return _linear(kind, "int4-g128", scheme, EXACT, write)


def awq(kind: str) -> Checkpoint:
    def write(q):
        order = 0, 2, 4, 6, 1, 3, 5, 7
        words = {"qweight": _words(_nibbles(q).t(), order), "qzeros": _words(q.zero.t(), order)}
        return words | {"scales": q.scale.t()}

    scheme = {"quant_method": "awq", "bits": 4, "group_size": 128, "zero_point": True}
    return _linear(kind, "int4-g128-zp", scheme, EXACT, write)


def gpt_oss_mxfp4() -> Checkpoint:
    def convert(name, stack):
        if not name.endswith("_proj"):
            return None
        q, values = _cast(stack.mT, "mxfp4")
        blocks = q.codes.view(*q.shape[:2], -1, 16)
        scales = q.scale.view(torch.uint8).view(blocks.shape[:3])
        return values.mT, {f"{name}_blocks": blocks, f"{name}_scales": scales}

    return _rewrite("gpt_oss", {"quant_method": "mxfp4"}, EXACT, convert)


def from_quantize(kind: str, format: str, bound: float) -> Checkpoint:
    """What the command writes for compressed-tensors."""
    source = dense(kind).folder
    folder = source.with_name(f"{source.name}-{format}")
    command = [sys.executable, "-m", "gemmill", "quantize", source, folder, "--format", format]
    subprocess.run(command, check=True, capture_output=True)
    values = {
        name: each if torch.is_tensor(each) else gemmill.dequantize(each, torch.float32)
        for name, each in gemmill.load(folder, device=DEVICE).items()
    }
    (source / "model.safetensors").unlink()
    save_file({n: t.cpu() for n, t in values.items()}, source / "model.safetensors")
    return Checkpoint(folder, _open(source), bound)


def mxfp8_on_both_sides(kind: str) -> Checkpoint:
    blocks = {"type": "float", "num_bits": 8, "strategy": "group", "group_size": 32}
    group = {"targets": ["Linear"], "weights": blocks, "input_activations": blocks}
    scheme = {"quant_method": "compressed-tensors", "format": "mxfp8-quantized"}

    def write(q):
        return {"weight": q.codes, "weight_scale": q.scale.view(torch.uint8)}

    return _linear(kind, "mxfp8", scheme | {"config_groups": {"group_0": group}}, FP8_INPUTS, write)
