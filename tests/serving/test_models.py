"""What some models have besides a Llama's layers."""

import json

import checkpoints as c
import torch
from engines import GPUS, Case, start
from safetensors.torch import save_file


def _latent_weights(model):
    """As latent attention reads them."""
    from vllm.model_executor.layers.quantization.utils import quant_utils

    layer = model.model.layers[0].self_attn.kv_b_proj
    return quant_utils.get_and_maybe_dequant_weights(layer, torch.bfloat16).tolist()


def _with_cache_scales(tensors):
    """The values grow past FP8's range, and the layer after them makes up for it."""
    for name in [*tensors]:
        if name.endswith(("v_proj.weight_scale_inv", "v_proj.bias")):
            tensors[name] *= 4096
        elif name.endswith("o_proj.weight_scale_inv"):
            tensors[name] /= 4096
            attention = name.removesuffix("o_proj.weight_scale_inv")
            tensors[f"{attention}k_proj.k_scale"] = torch.tensor(1 / 32)
            tensors[f"{attention}v_proj.v_scale"] = torch.tensor(4096 / 32)
    return tensors


def _merge_new_adapter(model, folder, rank=8):
    """It changes the model, and writes that change as peft would."""
    tensors, targets = {}, ("q_proj", "up_proj", "down_proj")
    for name, layer in model.named_modules():
        if name.endswith(targets):
            a, b = (
                torch.randn(rank, layer.in_features) / 8,
                torch.randn(layer.out_features, rank) / 8,
            )
            layer.weight.data += b @ a
            stem = f"base_model.model.{name}.lora"
            tensors |= {f"{stem}_A.weight": a, f"{stem}_B.weight": b}
    folder.mkdir()
    save_file(tensors, folder / "adapter_model.safetensors")
    config = {"r": rank, "lora_alpha": rank, "target_modules": targets}
    (folder / "adapter_config.json").write_text(json.dumps(config))
    return folder


class Models(Case):
    def test_scales_of_the_kv_cache(self):
        checkpoint = c.fp8_blocks("llama")
        folder = c.edited(checkpoint, _with_cache_scales)
        started = start(folder, kv_cache_dtype="fp8", enforce_eager=True)
        self.assert_serves(started, checkpoint.model, c.FP8)

    def test_shared_experts_and_latent_weights(self):
        _, model, bound = checkpoint = c.fp8_static("deepseek_v3")
        inexact = {"model.layers.0.self_attn.kv_b_proj.input_scale": torch.tensor(0.047)}
        folder = c.edited(checkpoint, lambda tensors: tensors | inexact)
        started = start(folder, enforce_eager=not GPUS, look=_latent_weights)
        weights = torch.tensor(self.assert_serves(started, model, bound).seen)
        expected = model.model.layers[0].self_attn.kv_b_proj.weight
        torch.testing.assert_close(weights, expected, rtol=2**-7, atol=0)

    def test_lora(self):
        folder, model, bound = c.gptq("llama")
        adapter = _merge_new_adapter(model, folder / "adapter")
        lora = {
            "enable_lora": True,
            "lora_target_modules": ["qkv_proj", "gate_up_proj", "down_proj"],
        }
        started = start(folder, adapter=adapter, enforce_eager=not GPUS, **lora)
        self.assert_serves(started, model, bound)

    def test_the_compiler_leaves_other_norms_and_activations(self):
        folder, model, bound = c.dense("gemma2")
        problems = self.assert_serves(start(folder), model, bound).problems
        self.assertNotRegex(" ".join(problems), "rmsnorm|swiglu")
