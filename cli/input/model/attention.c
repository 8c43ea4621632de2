/* The projections of attention, and of the recurrent layers that stand in for it. */
#include "cli/input/model/model.h"

/* With more GPUs than there are of these, each GPU keeps a copy of one. */
static gemmill_status split_or_copy(const gm_model *model, gm_model_key key, int64_t *part,
                                    gemmill_error *error) {
    *part = 1;
    return model->tensor_ranks % model->sizes[key] == 0 ? GEMMILL_OK
                                                        : gm_model_split(model, key, part, error);
}

static gemmill_status add_grouped_query(gm_model *model, int64_t heads, gemmill_error *error) {
    const int64_t hidden = model->sizes[GM_HIDDEN];
    const int64_t head_dim = model->sizes[GM_HEAD_DIM];
    const int64_t gates = model->family.attention == GM_GATED_QUERY ? heads : 0;
    int64_t kv_heads;
    GM_TRY(split_or_copy(model, GM_KV_HEADS, &kv_heads, error));
    gm_model_add(model, "qkv_proj", gm_size_product(heads + gates + 2 * kv_heads, head_dim),
                 hidden);
    gm_model_add(model, "o_proj", hidden, gm_size_product(heads, head_dim));
    return GEMMILL_OK;
}

/* It picks the keys that a query attends to. Every GPU has all of it. */
static gemmill_status add_indexer(gm_model *model, const char *keys_name, int64_t keys,
                                  gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    if (!sizes[GM_Q_RANK])
        return gm_invalid(error, "an indexer needs a %s above 0", gm_model_keys[GM_Q_RANK]);
    gm_model_add(model, "indexer.q_b_proj",
                 gm_size_product(sizes[GM_INDEX_HEADS], sizes[GM_INDEX_DIM]), sizes[GM_Q_RANK]);
    gm_model_add(model, keys_name, keys, sizes[GM_HIDDEN]);
    gm_model_add(model, "indexer.weights_proj", sizes[GM_INDEX_HEADS], sizes[GM_HIDDEN]);
    return GEMMILL_OK;
}

/* Every GPU makes the whole of the latent vectors, and expands them for its own heads. */
static gemmill_status add_latent(gm_model *model, int64_t heads, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    const int64_t hidden = sizes[GM_HIDDEN];
    const int64_t queries = gm_size_product(heads, sizes[GM_NOPE_DIM] + sizes[GM_ROPE_DIM]);
    const int64_t latent = sizes[GM_KV_RANK] + sizes[GM_ROPE_DIM];
    if (sizes[GM_Q_RANK]) {
        gm_model_add(model, "qkv_a_proj", sizes[GM_Q_RANK] + latent, hidden);
        gm_model_add(model, "q_b_proj", queries, sizes[GM_Q_RANK]);
    } else {
        gm_model_add(model, "q_proj", queries, hidden);
        gm_model_add(model, "kv_a_proj", latent, hidden);
    }
    gm_model_add(model, "kv_b_proj", gm_size_product(heads, sizes[GM_NOPE_DIM] + sizes[GM_V_DIM]),
                 sizes[GM_KV_RANK]);
    gm_model_add(model, "o_proj", hidden, gm_size_product(heads, sizes[GM_V_DIM]));
    return sizes[GM_INDEX_HEADS] ? add_indexer(model, "indexer.k_proj", sizes[GM_INDEX_DIM], error)
                                 : GEMMILL_OK;
}

/* Which of its two compressors DeepSeek-V4 has. Older configs give each layer's ratio. */
static gemmill_status find_compressors(const gm_model *model, bool *heavy, bool *sparse,
                                       gemmill_error *error) {
    enum { SPARSE_RATIO = 4, HEAVY_RATIO = 128, FIRST_SPARSE_LAYER = 3 };
    const json_t *types;
    const json_t *ratios;
    GM_TRY(gm_model_layer_list(model, "layer_types", &types, error));
    GM_TRY(gm_model_layer_list(model, "compress_ratios", &ratios, error));
    const bool listed = types || ratios;
    *heavy = !listed || gm_model_count_type(model, types, "heavily_compressed_attention") > 0;
    *sparse = listed ? gm_model_count_type(model, types, "compressed_sparse_attention") > 0
                     : model->sizes[GM_DEPTH] > FIRST_SPARSE_LAYER;
    for (int64_t layer = 0; !types && layer < model->sizes[GM_DEPTH]; layer++) {
        const double ratio = json_number_value(json_array_get(ratios, (size_t)layer));
        *heavy |= ratio == HEAVY_RATIO;
        *sparse |= ratio == SPARSE_RATIO;
    }
    return GEMMILL_OK;
}

/* One head is both key and value. The output goes through a batched GEMM, a group of heads each. */
static gemmill_status add_compressed(gm_model *model, int64_t heads, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    const int64_t hidden = sizes[GM_HIDDEN];
    const int64_t head_dim = sizes[GM_HEAD_DIM];
    const int64_t queries = gm_size_product(heads, head_dim);
    int64_t groups;
    GM_TRY(gm_model_split(model, GM_O_GROUPS, &groups, error));
    if (groups > GM_MAX_GROUPS)
        return gm_invalid(error, "o_groups gives a GPU %d groups, but a GEMM has at most %d",
                          (int)groups, GM_MAX_GROUPS);
    gm_model_add(model, "qkv_a_proj", sizes[GM_Q_RANK] + head_dim, hidden);
    gm_model_add(model, "q_b_proj", queries, sizes[GM_Q_RANK]);
    model->layers[model->layer_count++] = (gm_linear){
        "o_a_proj", sizes[GM_O_RANK], queries / groups, {(int)groups, .grouping = "batched"}};
    gm_model_add(model, "o_b_proj", hidden, gm_size_product(groups, sizes[GM_O_RANK]));
    bool heavy;
    bool sparse;
    GM_TRY(find_compressors(model, &heavy, &sparse, error));
    if (heavy)
        gm_model_add(model, "hca.kv_gate_proj", 2 * head_dim, hidden);
    if (!sparse)
        return GEMMILL_OK;
    gm_model_add(model, "csa.kv_gate_proj", 4 * head_dim, hidden);
    return add_indexer(model, "indexer.kv_gate_proj", 4 * sizes[GM_INDEX_DIM], error);
}

static gemmill_status add_delta_net(gm_model *model, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    int64_t key_heads;
    int64_t value_heads;
    GM_TRY(gm_model_split(model, GM_DELTA_KEY_HEADS, &key_heads, error));
    GM_TRY(gm_model_split(model, GM_DELTA_VALUE_HEADS, &value_heads, error));
    const int64_t keys = gm_size_product(key_heads, sizes[GM_DELTA_KEY_DIM]);
    const int64_t values = gm_size_product(value_heads, sizes[GM_DELTA_VALUE_DIM]);
    gm_model_add(model, "linear_attn.in_proj_qkvz", 2 * (keys + values), sizes[GM_HIDDEN]);
    gm_model_add(model, "linear_attn.in_proj_ba", 2 * value_heads, sizes[GM_HIDDEN]);
    gm_model_add(model, "linear_attn.out_proj", sizes[GM_HIDDEN], values);
    return GEMMILL_OK;
}

/* Mamba-2 projects to x and its gate, to B and C for each group, and to a step for each head. */
static gemmill_status add_mamba(gm_model *model, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    int64_t heads;
    int64_t groups;
    GM_TRY(gm_model_split(model, GM_MAMBA_HEADS, &heads, error));
    GM_TRY(split_or_copy(model, GM_MAMBA_GROUPS, &groups, error));
    const int64_t head_dim = sizes[GM_MAMBA_EXPAND] * sizes[GM_HIDDEN] / sizes[GM_MAMBA_HEADS];
    const int64_t inner = gm_size_product(heads, head_dim);
    const int64_t states = gm_size_product(groups, sizes[GM_MAMBA_STATE]);
    gm_model_add(model, "mamba.in_proj", 2 * (inner + states) + heads, sizes[GM_HIDDEN]);
    gm_model_add(model, "mamba.out_proj", sizes[GM_HIDDEN], inner);
    return GEMMILL_OK;
}

/* Unless the config lists its layers, Qwen has attention at every step, and Granite nowhere. */
static gemmill_status count_recurrent_layers(const gm_model *model, int64_t *count,
                                             gemmill_error *error) {
    const int64_t depth = model->sizes[GM_DEPTH];
    const int64_t step = model->sizes[GM_FULL_ATTENTION_STEP];
    const json_t *types;
    GM_TRY(gm_model_layer_list(model, "layer_types", &types, error));
    if (!types && !step)
        GM_TRY(gm_model_layer_list(model, "layers_block_type", &types, error));
    *count = types ? gm_model_count_type(model, types, "linear_attention") +
                         gm_model_count_type(model, types, "mamba")
                   : depth - (step ? depth / step : 0);
    return GEMMILL_OK;
}

static gemmill_status add_softmax_attention(gm_model *model, gemmill_error *error) {
    const gm_attention_kind kind = model->family.attention;
    int64_t heads;
    GM_TRY(gm_model_split(model, GM_HEADS, &heads, error));
    return kind == GM_LATENT       ? add_latent(model, heads, error)
           : kind == GM_COMPRESSED ? add_compressed(model, heads, error)
                                   : add_grouped_query(model, heads, error);
}

gemmill_status gm_model_add_attention(gm_model *model, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    int64_t recurrent = 0;
    if (sizes[GM_DELTA_KEY_HEADS] || sizes[GM_MAMBA_HEADS])
        GM_TRY(count_recurrent_layers(model, &recurrent, error));
    if (recurrent == 0 || recurrent < sizes[GM_DEPTH])
        GM_TRY(add_softmax_attention(model, error));
    if (recurrent == 0)
        return GEMMILL_OK;
    return sizes[GM_MAMBA_HEADS] ? add_mamba(model, error) : add_delta_net(model, error);
}
