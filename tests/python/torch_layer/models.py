"""Tiny models of transformers, with random weights, and their folders."""

import io
import json
import os
import subprocess
import warnings
from contextlib import contextmanager, redirect_stderr

import torch
from common import gemmill, new_folder

DECODER = {
    "vocab_size": 96,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "initializer_range": 0.1,
    "pad_token_id": 0,
}
MIXTURE = DECODER | {"num_experts_per_tok": 4, "moe_intermediate_size": 64}
VISION = DECODER | {"image_size": 16, "patch_size": 8}
BART = {"vocab_size": 96, "d_model": 64, "init_std": 0.1}
for stack in ("encoder", "decoder"):
    BART |= {f"{stack}_layers": 1, f"{stack}_attention_heads": 2, f"{stack}_ffn_dim": 64}

# Every expert takes every token, so that no rounding changes the routing.
TINY = {
    "llama": ("LlamaForCausalLM", DECODER),
    "qwen3": ("Qwen3ForCausalLM", DECODER | {"head_dim": 32}),
    "neox": ("GPTNeoXForCausalLM", DECODER),
    "bert": ("BertForMaskedLM", DECODER),
    "bart": ("BartForConditionalGeneration", BART),
    "marian": ("MarianMTModel", BART | {"pad_token_id": 0, "decoder_start_token_id": 0}),
    "gpt2": ("GPT2LMHeadModel", {"vocab_size": 96, "n_embd": 64, "n_layer": 1, "n_head": 2}),
    "t5": (
        "T5ForConditionalGeneration",
        {"vocab_size": 96, "d_model": 64, "d_ff": 64, "d_kv": 32, "num_layers": 1, "num_heads": 2}
        | {"decoder_start_token_id": 0},
    ),
    "mixtral": ("MixtralForCausalLM", MIXTURE | {"num_local_experts": 4}),
    "qwen2-moe": (
        "Qwen2MoeForCausalLM",
        MIXTURE | {"num_experts": 4, "shared_expert_intermediate_size": 64},
    ),
    "qwen3-moe": ("Qwen3MoeForCausalLM", MIXTURE | {"num_experts": 4}),
    "deepseek-v3": (
        "DeepseekV3ForCausalLM",
        MIXTURE
        | {"n_routed_experts": 4, "n_group": 1, "topk_group": 1, "first_k_dense_replace": 0}
        | {"q_lora_rank": 64, "kv_lora_rank": 64, "v_head_dim": 32}
        | {"qk_rope_head_dim": 16, "qk_nope_head_dim": 16},
    ),
    "gpt-oss": ("GptOssForCausalLM", MIXTURE | {"num_local_experts": 4, "head_dim": 32}),
    "llama4": (
        "Llama4ForCausalLM",
        MIXTURE | {"num_local_experts": 4, "head_dim": 32, "intermediate_size_mlp": 64},
    ),
    "hunyuan": (
        "HunYuanMoEV1ForCausalLM",
        DECODER | {"num_experts": 4, "moe_topk": [4], "head_dim": 32},
    ),
    "llava": (
        "LlavaForConditionalGeneration",
        {"text_config": DECODER, "vision_config": VISION, "vision_feature_layer": -1},
    ),
    "roberta-classifier": ("RobertaForSequenceClassification", DECODER),
    "bart-classifier": ("BartForSequenceClassification", BART),
    "modernbert": ("ModernBertForMaskedLM", DECODER | {"tie_word_embeddings": False}),
    "distilbert": ("DistilBertModel", {"vocab_size": 96, "dim": 64, "n_layers": 1, "n_heads": 2}),
    "vit": ("ViTForImageClassification", VISION),
    "gemma3": (
        "Gemma3ForConditionalGeneration",
        {"text_config": DECODER | {"head_dim": 32}, "vision_config": VISION}
        | {"mm_tokens_per_image": 4},
    ),
}

TOKENS = torch.arange(3, 15)[None]


@contextmanager
def quietly():
    with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
        warnings.simplefilter("ignore")
        yield


def tiny(kind, dtype=torch.bfloat16, **changes):
    import transformers

    transformers.logging.set_verbosity_error()
    name, keys = TINY[kind]
    model_class = getattr(transformers, name)
    return model_class(model_class.config_class(**keys | changes)).to(dtype).eval()


@torch.no_grad()
def logits(model, tokens=TOKENS):
    tokens = tokens.to(model.device)
    more = {"decoder_input_ids": tokens} if model.config.is_encoder_decoder else {}
    with quietly():
        return model(tokens, **more).logits


def saved(model, **options):
    folder = new_folder()
    with quietly():
        model.save_pretrained(folder, **options)
    return folder


def reopened(model, folder, **options):
    with quietly():
        return type(model).from_pretrained(folder, **options)


class Result:
    """What `gemmill quantize` makes of a folder."""

    def __init__(self, source, options=""):
        self.folder = new_folder()
        command = [gemmill._files.COMMAND, "quantize", source, self.folder, "--json"]
        # The bytes are the same on the CPU, which has nothing to start or compile.
        on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "-1"}
        done = subprocess.run(command + options.split(), env=on_cpu, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        rows = map(json.loads, done.stdout.splitlines())
        self.cast = {row["tensor"] for row in rows if row["status"] == "cast"}
        self.said = done.stderr
        config = json.loads((self.folder / "config.json").read_text())
        self.config = config.get("quantization_config")
