/* The figures are those of the configuration classes in transformers 5.17. */
#include "cli/input/model/family.h"

#include <string.h>

#include "gen/core/parse.h"

const char *const gm_model_keys[GM_MODEL_KEYS] = {
    [GM_HIDDEN] = "hidden_size",
    [GM_INTERMEDIATE] = "intermediate_size",
    [GM_HEADS] = "num_attention_heads",
    [GM_KV_HEADS] = "num_key_value_heads",
    [GM_HEAD_DIM] = "head_dim",
    [GM_VOCABULARY] = "vocab_size",
    [GM_DEPTH] = "num_hidden_layers",
    [GM_ROUTED_EXPERTS] = "num_experts",
    [GM_EXPERTS_PER_TOKEN] = "num_experts_per_tok",
    [GM_EXPERT_INTERMEDIATE] = "moe_intermediate_size",
    [GM_SHARED_EXPERTS] = "n_shared_experts",
    [GM_FIRST_DENSE] = "first_k_dense_replace",
    [GM_SPARSE_STEP] = "decoder_sparse_step",
    [GM_SHARED_INTERMEDIATE] = "shared_expert_intermediate_size",
    [GM_SHARED_MLP] = "shared_intermediate_size",
    [GM_INTERLEAVE_STEP] = "interleave_moe_layer_step",
    [GM_DENSE_INTERMEDIATE] = "intermediate_size_mlp",
    [GM_Q_RANK] = "q_lora_rank",
    [GM_KV_RANK] = "kv_lora_rank",
    [GM_NOPE_DIM] = "qk_nope_head_dim",
    [GM_ROPE_DIM] = "qk_rope_head_dim",
    [GM_V_DIM] = "v_head_dim",
    [GM_INDEX_HEADS] = "index_n_heads",
    [GM_INDEX_DIM] = "index_head_dim",
    [GM_O_GROUPS] = "o_groups",
    [GM_O_RANK] = "o_lora_rank",
    [GM_FULL_ATTENTION_STEP] = "full_attention_interval",
    [GM_DELTA_KEY_HEADS] = "linear_num_key_heads",
    [GM_DELTA_VALUE_HEADS] = "linear_num_value_heads",
    [GM_DELTA_KEY_DIM] = "linear_key_head_dim",
    [GM_DELTA_VALUE_DIM] = "linear_value_head_dim",
    [GM_MAMBA_HEADS] = "mamba_n_heads",
    [GM_MAMBA_GROUPS] = "mamba_n_groups",
    [GM_MAMBA_STATE] = "mamba_d_state",
    [GM_MAMBA_EXPAND] = "mamba_expand",
};

// clang-format off
/* A family's defaults start with the seven up to GM_DEPTH, and go on with these. */
#define ROUTED(experts, per_token) [GM_ROUTED_EXPERTS] = (experts), (per_token)
#define QWEN_MOE(experts, per_token, width) ROUTED(experts, per_token), (width), [GM_SPARSE_STEP] = 1
#define DEEPSEEK_MOE(experts, per_token, width, shared, first_dense)                               \
    ROUTED(experts, per_token), (width), (shared), (first_dense)
#define LATENT(q_rank, kv_rank, nope, v) [GM_Q_RANK] = (q_rank), (kv_rank), (nope), 64, (v)
#define INDEXER(heads) [GM_INDEX_HEADS] = (heads), 128
#define DELTA_NET [GM_FULL_ATTENTION_STEP] = 4, 16, 32, 128, 128

#define QWEN2_VL                                                                                   \
    {8192, 29568, 64, 8, 0, 152064}, .has_qkv_bias = true, .ignores_head_dim = true
#define DEEPSEEK_V3                                                                                \
    7168, 18432, 128, 0, 0, 129280, 61, DEEPSEEK_MOE(256, 8, 2048, 1, 3), LATENT(1536, 512, 128, 128)
#define GRANITE_MOE 4096, 11008, 32, 0, 0, 32000, 32, ROUTED(8, 2)

static const gm_model_family families[] = {
    {"llama", .defaults = {4096, 11008, 32, 0, 0, 32000}},
    {"llama4_text", .defaults = {5120, 8192, 40, 8, 128, 202048, 48, ROUTED(16, 1),
                                 [GM_INTERLEAVE_STEP] = 1, [GM_DENSE_INTERMEDIATE] = 16384},
     .experts = GM_LLAMA4_EXPERTS, .has_one_shared_expert = true},

    {"mistral", .defaults = {4096, 14336, 32, 8, 0, 32000}},
    {"ministral", .defaults = {4096, 14336, 32, 8, 0, 32000}},
    {"mixtral", .defaults = {4096, 14336, 32, 8, 0, 32000, 32, ROUTED(8, 2)}},
    {"mistral4", .defaults = {4096, 12288, 32, 0, 0, 131072, 36,
                              DEEPSEEK_MOE(128, 4, 2048, 1, GM_NO_DEFAULT), LATENT(1024, 256, 64, 128)},
     .attention = GM_LATENT},

    {"qwen2", .defaults = {4096, 22016, 32, 32, 0, 151936}, .has_qkv_bias = true},
    {"qwen2_moe", .defaults = {2048, 5632, 16, 16, 0, 151936, 24, QWEN_MOE(60, 4, 1408),
                               [GM_SHARED_INTERMEDIATE] = 5632},
     .has_qkv_bias = true},
    {"qwen2_vl", .defaults = QWEN2_VL},
    {"qwen2_vl_text", .defaults = QWEN2_VL},
    {"qwen2_5_vl", .defaults = QWEN2_VL},
    {"qwen2_5_vl_text", .defaults = QWEN2_VL},
    {"qwen3", .defaults = {4096, 22016, 32, 32, 128, 151936}},
    {"qwen3_moe", .defaults = {2048, 6144, 32, 4, 0, 151936, 24, QWEN_MOE(128, 8, 768)}},
    {"qwen3_vl_text", .defaults = {4096, 22016, 32, 32, 128, 151936}},
    {"qwen3_vl_moe_text", .defaults = {2048, 5632, 16, 16, 0, 151936, 24, QWEN_MOE(60, 4, 1408)}},
    {"qwen3_next", .defaults = {2048, 5632, 16, 2, 256, 151936, 48, QWEN_MOE(512, 10, 512),
                                [GM_SHARED_INTERMEDIATE] = 512, DELTA_NET},
     .attention = GM_GATED_QUERY},
    {"qwen3_5_text", .defaults = {4096, 12288, 16, 4, 256, 248320, 32, DELTA_NET},
     .attention = GM_GATED_QUERY},
    {"qwen3_5_moe_text", .defaults = {2048, 0, 16, 2, 256, 248320, 40, ROUTED(256, 8),
                                      [GM_EXPERT_INTERMEDIATE] = 512, [GM_SHARED_INTERMEDIATE] = 512,
                                      DELTA_NET},
     .attention = GM_GATED_QUERY},

    {"gemma", .defaults = {3072, 24576, 16, 16, 256, 256000}},
    {"gemma2", .defaults = {2304, 9216, 8, 4, 256, 256000}},
    {"gemma3_text", .defaults = {2304, 9216, 8, 4, 256, 262208}},

    {"gpt_oss", .defaults = {2880, 2880, 64, 8, 64, 201088, 36, ROUTED(128, 4)},
     .experts = GM_GPT_OSS_EXPERTS, .has_qkv_bias = true},

    {"deepseek_v2", .defaults = {4096, 11008, 32, 0, 0, 102400, 32,
                                 DEEPSEEK_MOE(64, GM_NO_DEFAULT, 1407, 2, GM_NO_DEFAULT),
                                 LATENT(1536, 512, 128, 128)},
     .attention = GM_LATENT},
    {"deepseek_v3", .defaults = {DEEPSEEK_V3}, .attention = GM_LATENT},
    {"deepseek_v32", .defaults = {DEEPSEEK_V3, INDEXER(64)},
     .attention = GM_LATENT, .reads_mlp_layer_types = true},
    {"deepseek_v4", .defaults = {4096, 0, 64, 0, 512, 129280, 43, ROUTED(256, 6),
                                 [GM_EXPERT_INTERMEDIATE] = 2048, [GM_Q_RANK] = 1024, INDEXER(64),
                                 [GM_O_GROUPS] = 8, [GM_O_RANK] = 1024},
     .attention = GM_COMPRESSED, .experts = GM_CLAMPED_EXPERTS, .has_one_shared_expert = true},
    {"kimi_k2", .defaults = {DEEPSEEK_V3}, .attention = GM_LATENT},
    {"minimax_m2", .defaults = {3072, 1536, 48, 8, 128, 200064, 62, ROUTED(256, 8)}},

    {"glm", .defaults = {4096, 13696, 32, 2, 128, 151552}, .has_qkv_bias = true},
    {"glm4", .defaults = {4096, 13696, 32, 2, 128, 151552}, .has_qkv_bias = true},
    {"glm4v_text", .defaults = {4096, 13696, 32, 2, 0, 151552},
     .has_qkv_bias = true, .ignores_head_dim = true},
    {"glm4_moe", .defaults = {4096, 10944, 96, 8, 0, 151552, 46, DEEPSEEK_MOE(128, 8, 1408, 1, 1)}},
    {"glm4v_moe_text", .defaults = {4096, 10944, 96, 8, 0, 151424, 46,
                                    DEEPSEEK_MOE(128, 8, 1408, 1, 1)},
     .has_qkv_bias = true},
    {"glm4_moe_lite", .defaults = {2048, 10240, 20, 0, 0, 154880, 47,
                                   DEEPSEEK_MOE(64, 4, 1536, 1, 1), LATENT(768, 512, 192, 256)},
     .attention = GM_LATENT, .reads_mlp_layer_types = true},
    {"glm_moe_dsa", .defaults = {6144, 12288, 64, 0, 0, 154880, 78, DEEPSEEK_MOE(256, 8, 2048, 1, 3),
                                 LATENT(2048, 512, 192, 256), INDEXER(32)},
     .attention = GM_LATENT, .reads_mlp_layer_types = true},

    {"phi", .defaults = {2048, 8192, 32, 0, 0, 51200}, .has_qkv_bias = true, .has_ungated_mlp = true},
    {"phi3", .defaults = {3072, 8192, 32, 0, 0, 32064}},
    {"phimoe", .defaults = {4096, 6400, 32, 8, 0, 32064, 32, ROUTED(16, 2)}},

    {"olmo", .defaults = {4096, 11008, 32, 0, 0, 50304}},
    {"olmo2", .defaults = {4096, 11008, 32, 0, 0, 50304}},
    {"olmo3", .defaults = {4096, 11008, 32, 0, 0, 50304}},
    {"olmoe", .defaults = {2048, 2048, 16, 0, 0, 50304, 16, ROUTED(64, 8)}},
    {"flex_olmo", .defaults = {4096, 11008, 32, 0, 0, 100352, 32, ROUTED(7, 5)}},

    {"granite", .defaults = {4096, 11008, 32, 0, 0, 32000}},
    {"granitemoe", .defaults = {GRANITE_MOE}},
    {"granitemoeshared", .defaults = {GRANITE_MOE, [GM_SHARED_MLP] = GM_NO_DEFAULT}},
    {"granitemoehybrid", .defaults = {GRANITE_MOE, [GM_SHARED_MLP] = 1024, [GM_MAMBA_HEADS] = 128,
                                      [GM_MAMBA_GROUPS] = 1, [GM_MAMBA_STATE] = 256,
                                      [GM_MAMBA_EXPAND] = 2}},
};
// clang-format on

/* Multimodal models, with the family of a text_config that names none. */
static const struct wrapper {
    const char *type;
    const char *text_type;
    int64_t defaults[GM_DEPTH]; /* unless 0, in place of the family's */
} wrappers[] = {
    {"audioflamingo3", .text_type = "qwen2"},
    {"deepseek_vl", .text_type = "llama"},
    {"deepseek_vl_hybrid", .text_type = "llama"},
    {"fast_vlm", .text_type = "qwen2"},
    {"gemma3", .text_type = "gemma3_text"},
    {"glm4v", .text_type = "glm4v_text"},
    {"glm4v_moe", .text_type = "glm4v_moe_text"},
    {"glmasr", "llama", {2048, 6144, 16, 4, 0, 59264}},
    {"got_ocr2", .text_type = "qwen2"},
    {"idefics2", .text_type = "mistral"},
    {"idefics3", .text_type = "llama"},
    {"internvl", .text_type = "qwen2"},
    {"janus", .text_type = "llama"},
    {"kimi_k25", .text_type = "deepseek_v3"},
    {"lighton_ocr", .text_type = "qwen3"},
    {"llama4", .text_type = "llama4_text"},
    {"llava", .text_type = "llama"},
    {"llava_next", .text_type = "llama"},
    {"llava_next_video", .text_type = "llama"},
    {"llava_onevision", .text_type = "qwen2"},
    {"mistral3", .text_type = "mistral"},
    {"paligemma", .text_type = "gemma"},
    {"perception_lm", .text_type = "llama"},
    {"qwen2_audio", .text_type = "qwen2"},
    {"qwen3_5", .text_type = "qwen3_5_text"},
    {"qwen3_5_moe", .text_type = "qwen3_5_moe_text"},
    {"qwen3_asr", .text_type = "qwen3"},
    {"qwen3_vl", .text_type = "qwen3_vl_text"},
    {"qwen3_vl_moe", .text_type = "qwen3_vl_moe_text"},
    {"shieldgemma2", .text_type = "gemma3_text"},
    {"smolvlm", .text_type = "llama"},
    {"vipllava", .text_type = "llama"},
    {"voxtral", "llama", {3072, 8192, 0, 8, 128, 131072}},
};

gemmill_status gm_model_family_find(const char *type, const char *text_type,
                                    gm_model_family *family, bool *wraps, gemmill_error *error) {
    const struct wrapper *wrapper = NULL;
    for (size_t i = 0; type && i < GM_COUNT(wrappers); i++)
        if (strcmp(wrappers[i].type, type) == 0)
            wrapper = &wrappers[i];
    *wraps = wrapper != NULL;
    if (!text_type)
        text_type = wrapper ? wrapper->text_type : type;
    int index;
    GM_TRY(GM_PARSE_CHOICE("model_type", text_type, families, &index, error));
    *family = families[index];
    for (int key = 0; wrapper && key < GM_DEPTH; key++)
        if (wrapper->defaults[key])
            family->defaults[key] = wrapper->defaults[key];
    return GEMMILL_OK;
}
