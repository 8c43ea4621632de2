/* The families of models that --model knows, and what transformers assumes of each. */
#ifndef GM_MODEL_FAMILY_H
#define GM_MODEL_FAMILY_H

#include "gen/core/base.h"

/* The numbers in a config.json. Every family has those before GM_DEPTH. */
typedef enum gm_model_key {
    GM_HIDDEN,
    GM_INTERMEDIATE,
    GM_HEADS,
    GM_KV_HEADS,
    GM_HEAD_DIM,
    GM_VOCABULARY,
    GM_DEPTH,

    GM_ROUTED_EXPERTS,
    GM_EXPERTS_PER_TOKEN,
    GM_EXPERT_INTERMEDIATE, /* without it, an expert has GM_INTERMEDIATE */
    GM_SHARED_EXPERTS,      /* each is as wide as a routed one */
    GM_FIRST_DENSE,         /* the number of layers before the first with experts */
    GM_SPARSE_STEP,         /* every so many layers, one has experts */
    GM_SHARED_INTERMEDIATE, /* of Qwen's shared expert */
    GM_SHARED_MLP,          /* Granite's GM_SHARED_INTERMEDIATE */
    GM_INTERLEAVE_STEP,     /* Llama 4's GM_SPARSE_STEP */
    GM_DENSE_INTERMEDIATE,  /* of Llama 4's dense layers */

    GM_Q_RANK, /* latent attention */
    GM_KV_RANK,
    GM_NOPE_DIM,
    GM_ROPE_DIM,
    GM_V_DIM,
    GM_INDEX_HEADS, /* the indexer of DeepSeek's sparse attention */
    GM_INDEX_DIM,
    GM_O_GROUPS, /* DeepSeek-V4's grouped output projection */
    GM_O_RANK,

    GM_FULL_ATTENTION_STEP, /* in the layers between, Qwen has Gated DeltaNet */
    GM_DELTA_KEY_HEADS,
    GM_DELTA_VALUE_HEADS,
    GM_DELTA_KEY_DIM,
    GM_DELTA_VALUE_DIM,

    GM_MAMBA_HEADS,
    GM_MAMBA_GROUPS,
    GM_MAMBA_STATE,
    GM_MAMBA_EXPAND,
    GM_MODEL_KEYS
} gm_model_key;

extern const char *const gm_model_keys[GM_MODEL_KEYS];

/* The default of a key that a family reads, but has no number for. */
enum { GM_NO_DEFAULT = -1 };

typedef enum gm_attention_kind {
    GM_GROUPED_QUERY,
    GM_GATED_QUERY, /* the same, with an output gate for each query */
    GM_LATENT,
    GM_COMPRESSED /* DeepSeek-V4's */
} gm_attention_kind;

typedef enum gm_expert_kind {
    GM_PLAIN_EXPERTS,   /* gated by hidden_act */
    GM_LLAMA4_EXPERTS,  /* the same, but the router's weight scales the input */
    GM_CLAMPED_EXPERTS, /* SwiGLU of values within swiglu_limit */
    GM_GPT_OSS_EXPERTS
} gm_expert_kind;

typedef struct gm_model_family {
    const char *type;
    /* For a key that is left out. 0 means that it follows from the other sizes or, from GM_DEPTH
     * on, that the family does not read it. */
    int64_t defaults[GM_MODEL_KEYS];
    gm_attention_kind attention;
    gm_expert_kind experts;
    bool has_qkv_bias;
    bool ignores_head_dim;
    bool has_ungated_mlp;
    bool has_one_shared_expert; /* whatever the config says */
    bool reads_mlp_layer_types;
} gm_model_family;

/* The family of a config's language model. `type` is the config's model_type, and `text_type` that
 * of its text_config, or NULL. `*wraps` tells whether `type` keeps its sizes in a text_config. */
gemmill_status gm_model_family_find(const char *type, const char *text_type,
                                    gm_model_family *family, bool *wraps, gemmill_error *error);

#endif
