/* A model's MLPs: dense ones, the shared expert that every token visits, and routed experts. */
#include <float.h>
#include <inttypes.h>
#include <string.h>

#include "cli/input/model/model.h"

/* Layers have experts at every step. Qwen lists exceptions, and Llama 4 may list them all. */
static int64_t count_steps(const gm_model *model, int64_t step) {
    const bool llama4 = model->sizes[GM_INTERLEAVE_STEP] > 0;
    const json_t *list = json_object_get(model->text, llama4 ? "moe_layers" : "mlp_only_layers");
    bool listed[GM_MAX_DEPTH] = {false};
    for (size_t i = 0; i < json_array_size(list); i++) {
        const double layer = json_number_value(json_array_get(list, i));
        if (layer >= 0 && layer < GM_MAX_DEPTH)
            listed[(int)layer] = true;
    }
    int64_t count = 0;
    for (int layer = 0; layer < model->sizes[GM_DEPTH]; layer++)
        count += llama4 && json_is_array(list) ? listed[layer]
                                               : (layer + 1) % step == 0 && !listed[layer];
    return count;
}

static gemmill_status count_expert_layers(const gm_model *model, int64_t *count,
                                          gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    const int64_t step = gm_max(sizes[GM_INTERLEAVE_STEP], sizes[GM_SPARSE_STEP]);
    const json_t *types = NULL;
    if (model->family.reads_mlp_layer_types)
        GM_TRY(gm_model_layer_list(model, "mlp_layer_types", &types, error));
    *count = !sizes[GM_ROUTED_EXPERTS] ? 0
             : types                   ? gm_model_count_type(model, types, "sparse")
             : step                    ? count_steps(model, step)
                                       : gm_max(0, sizes[GM_DEPTH] - sizes[GM_FIRST_DENSE]);
    return GEMMILL_OK;
}

static gemmill_status add_dense(gm_model *model, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    const gm_model_key key = sizes[GM_DENSE_INTERMEDIATE] ? GM_DENSE_INTERMEDIATE
                             : sizes[GM_SHARED_MLP]       ? GM_SHARED_MLP
                                                          : GM_INTERMEDIATE;
    int64_t width;
    GM_TRY(gm_model_split(model, key, &width, error));
    if (model->family.has_ungated_mlp)
        gm_model_add(model, "up_proj", width, sizes[GM_HIDDEN]);
    else
        gm_model_add(model, "gate_up_proj", 2 * width, sizes[GM_HIDDEN]);
    gm_model_add(model, "down_proj", sizes[GM_HIDDEN], width);
    return GEMMILL_OK;
}

/* Several shared experts are one MLP of their total width. */
static gemmill_status add_shared(gm_model *model, int64_t expert_width, gemmill_error *error) {
    const int64_t *sizes = model->sizes;
    const int64_t count = model->family.has_one_shared_expert ? 1 : sizes[GM_SHARED_EXPERTS];
    int64_t width = gm_size_product(count, expert_width);
    if (count == 0)
        GM_TRY(gm_model_split(model, sizes[GM_SHARED_MLP] ? GM_SHARED_MLP : GM_SHARED_INTERMEDIATE,
                              &width, error));
    if (width == 0)
        return GEMMILL_OK;
    gm_model_add(model, "shared_expert.gate_up_proj", 2 * width, sizes[GM_HIDDEN]);
    gm_model_add(model, "shared_expert.down_proj", sizes[GM_HIDDEN], width);
    return GEMMILL_OK;
}

static gemmill_status divide_experts(const gm_model *model, gm_experts *local,
                                     gemmill_error *error) {
    const int64_t experts = model->sizes[GM_ROUTED_EXPERTS];
    const int64_t top_k = model->sizes[GM_EXPERTS_PER_TOKEN];
    if (top_k == 0 || top_k > experts)
        return gm_invalid(error, "%s must be from 1 to the number of experts, which is %" PRId64,
                          gm_model_keys[GM_EXPERTS_PER_TOKEN], experts);
    int nearest = model->expert_ranks;
    while (experts % nearest != 0)
        nearest--;
    if (nearest != model->expert_ranks)
        return gm_invalid(error, "--ep %d does not divide the %" PRId64 " experts; try --ep %d",
                          model->expert_ranks, experts, nearest);
    int64_t each = gm_min(experts / nearest, GM_MAX_GROUPS);
    while (experts % each != 0)
        each--;
    if (experts / each != nearest)
        return gm_invalid(error,
                          "a GPU takes at most %d experts, and it has %" PRId64 "; try --ep %d",
                          GM_MAX_GROUPS, experts, (int)(experts / each));
    *local = (gm_experts){(int)each, .top_k = (int)top_k};
    return GEMMILL_OK;
}

static gemmill_status add_experts(gm_model *model, gemmill_error *error) {
    const int64_t hidden = model->sizes[GM_HIDDEN];
    const gm_model_key key =
        model->sizes[GM_EXPERT_INTERMEDIATE] ? GM_EXPERT_INTERMEDIATE : GM_INTERMEDIATE;
    int64_t width;
    gm_experts local;
    GM_TRY(gm_model_split(model, key, &width, error));
    GM_TRY(divide_experts(model, &local, error));
    GM_TRY(add_shared(model, width, error));
    model->layers[model->layer_count++] =
        (gm_linear){"experts.gate_up_proj", 2 * width, hidden, local};
    model->layers[model->layer_count++] = (gm_linear){"experts.down_proj", hidden, width, local};
    return GEMMILL_OK;
}

gemmill_status gm_model_add_feed_forward(gm_model *model, gemmill_error *error) {
    int64_t expert_layers;
    GM_TRY(count_expert_layers(model, &expert_layers, error));
    if (expert_layers == 0 && model->expert_ranks > 1)
        return gm_invalid(error, "it has no routed experts for --ep to divide; leave that out");
    if (expert_layers == 0 || expert_layers < model->sizes[GM_DEPTH])
        GM_TRY(add_dense(model, error));
    return expert_layers > 0 ? add_experts(model, error) : GEMMILL_OK;
}

gemmill_status gm_model_gate(const gm_model *model, const char **gate, gemmill_error *error) {
    static const char *const gates[][2] = {{"silu", "swiglu"},
                                           {"swish", "swiglu"},
                                           {"gelu", "geglu"},
                                           {"gelu_new", "geglu-tanh"},
                                           {"gelu_pytorch_tanh", "geglu-tanh"}};
    const bool is_gemma = strncmp(model->family.type, "gemma", strlen("gemma")) == 0;
    const char *key =
        is_gemma && strcmp(model->family.type, "gemma") != 0 ? "hidden_activation" : "hidden_act";
    const char *name = json_string_value(json_object_get(model->text, key));
    const char *usual = is_gemma ? "gelu_pytorch_tanh" : "silu";
    int index;
    GM_TRY(GM_PARSE_CHOICE(key, name ? name : usual, gates, &index, error));
    *gate = gates[index][1];
    return GEMMILL_OK;
}

static gemmill_status add_gate_key(const gm_model *model, gm_shape_list *list,
                                   gemmill_error *error) {
    const char *gate;
    GM_TRY(gm_model_gate(model, &gate, error));
    gm_shape_list_set_key(list, "activation", gate);
    return GEMMILL_OK;
}

static gemmill_status add_clamp_keys(const gm_model *model, gm_shape_list *list,
                                     gemmill_error *error) {
    const json_t *given = json_object_get(model->text, "swiglu_limit");
    const double limit = given ? json_number_value(given) : 10;
    if (limit < FLT_MIN || limit > FLT_MAX)
        return gm_invalid(error, "swiglu_limit is not a number above 0");
    gm_shape_list_set_key(list, "activation", "swiglu-clamped");
    gm_shape_list_set_key(list, "swiglu-limit", gm_magnitude_text((float)limit).text);
    gm_shape_list_set_key(list, "swiglu-alpha", "1");
    gm_shape_list_set_key(list, "swiglu-beta", "0");
    return GEMMILL_OK;
}

gemmill_status gm_model_layer_keys(const gm_model *model, gm_shape_list *list,
                                   gemmill_error *error) {
    const gm_expert_kind kind = model->family.experts;
    if (kind == GM_CLAMPED_EXPERTS)
        return add_clamp_keys(model, list, error);
    if (kind == GM_LLAMA4_EXPERTS)
        gm_shape_list_set_key(list, "weight-input", "1");
    if (kind != GM_GPT_OSS_EXPERTS)
        return add_gate_key(model, list, error);
    gm_shape_list_set_key(list, "activation", "swiglu-clamped");
    gm_shape_list_set_key(list, "interleaved", "1");
    gm_shape_list_set_key(list, "bias", "1");
    return GEMMILL_OK;
}
