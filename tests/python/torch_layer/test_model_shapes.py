"""--model, against the models that transformers builds on the meta device from the same configs."""

import json
import os
import re
import subprocess
from collections import Counter

import torch
from common import Case, needs

TYPES = """
    deepseek_v2 deepseek_v3 deepseek_v32 deepseek_v4 flex_olmo glm glm4 glm4_moe glm4_moe_lite
    glm4v_moe_text glm4v_text glm_moe_dsa gpt_oss granite granitemoe granitemoehybrid
    granitemoeshared llama4_text minimax_m2 mistral4 mixtral olmo olmo2 olmo3 olmoe phi phi3 phimoe
    qwen2_moe qwen3_5_moe_text qwen3_5_text qwen3_moe qwen3_next qwen3_vl_moe_text
"""

# What these need besides their defaults.
REQUIRED = {
    "deepseek_v2": {"num_experts_per_tok": 6},
    "glm4_moe": {"head_dim": 128},
    "glm4v_moe_text": {"head_dim": 128},
}

# No two are alike, so that a size which is read from the wrong key shows.
OTHER_SIZES = {
    "hidden_size": 1536,
    "intermediate_size": 1000,
    "intermediate_size_mlp": 1100,
    "moe_intermediate_size": 200,
    "shared_expert_intermediate_size": 300,
    "shared_intermediate_size": 350,
    "num_attention_heads": 12,
    "num_key_value_heads": 4,
    "head_dim": 96,
    "num_experts": 24,
    "num_local_experts": 24,
    "n_routed_experts": 24,
    "n_shared_experts": 7,
    "num_experts_per_tok": 3,
    "q_lora_rank": 136,
    "kv_lora_rank": 72,
    "qk_nope_head_dim": 40,
    "qk_rope_head_dim": 16,
    "v_head_dim": 88,
    "index_n_heads": 5,
    "index_head_dim": 48,
    "o_groups": 2,
    "o_lora_rank": 104,
    "linear_num_key_heads": 6,
    "linear_num_value_heads": 18,
    "linear_key_head_dim": 20,
    "linear_value_head_dim": 28,
    "mamba_n_heads": 64,
    "mamba_n_groups": 8,
    "mamba_d_state": 24,
    "mamba_expand": 3,
}

DEPTH = 4
LAYOUTS = [
    ("deepseek_v2", {"q_lora_rank": None, "first_k_dense_replace": 1}),
    ("deepseek_v3", {"first_k_dense_replace": DEPTH}),
    ("deepseek_v32", {"mlp_layer_types": ["sparse"] * DEPTH}),
    ("deepseek_v4", {"compress_ratios": [0, 128, 0, 128]}),
    ("deepseek_v4", {"layer_types": ["compressed_sparse_attention"] * DEPTH}),
    ("glm4_moe_lite", {"mlp_layer_types": ["dense"] * DEPTH}),
    ("granitemoehybrid", {"layer_types": ["mamba", "attention"] * 2, "num_local_experts": 0}),
    ("granitemoehybrid", {"layers_block_type": ["full_attention"] * DEPTH}),
    ("llama4_text", {"interleave_moe_layer_step": 2}),
    ("qwen3_next", {"full_attention_interval": 1, "mlp_only_layers": [0]}),
    ("qwen3_next", {"layer_types": ["linear_attention"] * DEPTH}),
]

# A weight adds its outputs to the projection of the first pattern that its name ends in.
FUSED = [
    (r"router|\.gate|shared_expert_gate", None),
    (r"indexer\.(wq_b|q_b_proj)", "indexer.q_b_proj"),
    (r"indexer\.wk", "indexer.k_proj"),
    (r"weights_proj", "indexer.weights_proj"),
    (r"indexer\.(kv|gate)_proj", "indexer.kv_gate_proj"),
    (r"compressor\.(kv|gate)_proj", "{compressor}.kv_gate_proj"),
    (r"in_proj_(qkvz|qkv|z)", "linear_attn.in_proj_qkvz"),
    (r"in_proj_(ba|b|a)", "linear_attn.in_proj_ba"),
    (r"(linear_attn|mamba)\.(in|out)_proj", r"\g<0>"),
    (r"q_a_proj|\.kv_proj", "qkv_a_proj"),
    (r"kv_a_proj_with_mqa", "{latent}"),
    (r"q_proj", "{query}"),
    (r"[kv]_proj", "qkv_proj"),
    (r"(q_b|kv_b|o_a|o_b|o)_proj", r"\g<0>"),
    (r"dense", "o_proj"),
    (r"\.(experts\.(gate_up|down)_proj)", r"\1"),
    (r"shared_experts?\.(gate|up)_proj", "shared_expert.gate_up_proj"),
    (r"shared_experts?\.down_proj", "shared_expert.down_proj"),
    (r"input_linear", "{shared}gate_up_proj"),
    (r"output_linear", "{shared}down_proj"),
    (r"(gate|up)_proj", "gate_up_proj"),
    (r"fc1", "up_proj"),
    (r"down_proj|fc2", "down_proj"),
]


def fused_name(name, others):
    uncompressed_query = "kv_a_proj" in others and "q_a_proj" not in others
    pattern, target = next(each for each in FUSED if re.search(f"({each[0]})$", name))
    return target and re.search(f"(?:{pattern})$", name).expand(target).format(
        compressor="csa" if "indexer" in others else "hca",
        latent="kv_a_proj" if uncompressed_query else "qkv_a_proj",
        query="q_proj" if uncompressed_query else "qkv_proj",
        shared="shared_expert." if "experts" in others else "",
    )


def weights(layer):
    """The name, the groups, N and K of each matrix."""
    for name, module in layer.named_modules():
        if isinstance(module, torch.nn.Linear):
            groups = getattr(module, "n_groups", 0)
            yield name, groups, module.out_features // max(1, groups), module.in_features
        elif name.endswith(".experts"):
            for part in ("gate_up_proj", "down_proj"):
                groups, n, k = getattr(module, part).shape
                transposed = getattr(module, "is_transposed", "Llama4" in type(module).__name__)
                yield (f"{name}.{part}", groups, *((k, n) if transposed else (n, k)))


def built_shapes(config):
    """The name, the groups, M, N and K of each GEMM for one token."""
    import transformers

    transformers.logging.set_verbosity_error()
    built = transformers.AutoConfig.for_model(**config)
    with torch.device("meta"):
        model = transformers.AutoModel.from_config(built)
    shapes = set()
    for layer in model.layers:
        found = list(weights(layer))
        names = " ".join(name for name, *_ in found)
        outputs = Counter()
        for name, groups, n, k in found:
            outputs[fused_name(name, names), groups, k] += n
        for (name, groups, k), n in outputs.items():
            if name:
                rows = built.num_experts_per_tok if name.startswith("experts.") else 1
                shapes.add((name, groups, rows, n, k))
    return shapes


def listed_shapes(config):
    command = "configs gemm --model - --tokens 1 --gpu h100 --explain --json"
    done = subprocess.run(
        [os.environ["GEMMILL"], *command.split()],
        input=json.dumps(config),
        capture_output=True,
        text=True,
    )
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows, done.stderr
    return {(row["name"], row.get("groups", 0), row["m"], row["n"], row["k"]) for row in rows}


def other_sizes(model_type):
    import transformers

    known = transformers.AutoConfig.for_model(model_type).to_dict()
    sizes = {key: size for key, size in OTHER_SIZES.items() if key in known}
    if "kv_lora_rank" in sizes:
        sizes["num_key_value_heads"] = sizes["num_attention_heads"]
        sizes.pop("head_dim", None)
    return sizes


@needs("transformers")
class ModelShapes(Case):
    def compare(self, model_type, keys):
        config = {"model_type": model_type, "num_hidden_layers": DEPTH, "pad_token_id": None}
        config |= REQUIRED.get(model_type, {}) | keys
        with self.subTest(**config):
            self.assertEqual(listed_shapes(config), built_shapes(config))

    def test_defaults(self):
        for model_type in TYPES.split():
            self.compare(model_type, {})

    def test_every_size_is_read_from_its_own_key(self):
        for model_type in TYPES.split():
            self.compare(model_type, other_sizes(model_type))

    def test_a_config_chooses_the_kinds_of_layer(self):
        for model_type, keys in LAYOUTS:
            self.compare(model_type, keys)
