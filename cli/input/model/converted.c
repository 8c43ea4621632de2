#include "cli/input/model/converted.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/input/model/tokens.h"
#include "gen/cast/prologue_problem.h"
#include "gen/core/composite.h"
#include "gen/gemm/pairs.h"
#include "gen/operations.h"

/* Those in which convert fuses both attention and the MLPs. */
static const char fused_types[] =
    " deepseek_v2 deepseek_v3 gemma gemma2 gemma3_text glm4_moe gpt_oss granite llama llama4_text "
    "minimax_m2 ministral mistral mixtral olmo2 olmo3 olmoe qwen2 qwen2_moe qwen3 qwen3_moe ";

typedef struct lister {
    gm_shape_list *list;
    const gm_model *model;
    gm_converted how;
    const gm_element *half; /* the dtype, or bf16 for fp32 */
    const gm_format *activations;
    const char *gate;         /* of the dense MLPs */
    gm_label weight_keys;     /* those that a GEMM and an expert layer share */
    gm_shape_list of_experts; /* it has only keys */
    gm_extent tokens;
} lister;

static gemmill_status add_item(const lister *self, const char *name, const char *part,
                               const gm_problem *problem, gemmill_error *error) {
    const gm_long_label text = gm_problem_text(problem);
    for (size_t i = 0; i < self->list->count; i++)
        if (strcmp(gm_problem_text(self->list->items[i].problem).text, text.text) == 0)
            return GEMMILL_OK;
    gm_label title = {""};
    gm_append(title.text, sizeof title.text, "%s%s%s", name, *part ? "." : "", part);
    GM_TRY(gm_shape_list_add(self->list, title.text, &problem->shape, (gm_experts){0}, error));
    gm_problem *copy = self->list->items[self->list->count - 1].problem = malloc(sizeof *copy);
    if (!copy)
        return gm_no_memory(error);
    *copy = *problem;
    return GEMMILL_OK;
}

static gemmill_status add_problem(const lister *self, const char *name, const char *part,
                                  const char *text, gemmill_error *error) {
    gm_problem problem;
    GM_TRY(gm_about(gm_problem_parse(text, &problem, error), error, "%s", name));
    if (!problem.operation->stages)
        return add_item(self, name, part, &problem, error);
    gm_composite composite;
    gm_composite_of(&problem, &composite);
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++)
        if (!self->how.for_tuning || gm_has_configs_as_stage(&stage->problem))
            GM_TRY(add_item(self, name, stage->name, &stage->problem, error));
    return GEMMILL_OK;
}

static gemmill_status add_cast(const lister *self, const gm_linear *layer, gemmill_error *error) {
    if (!self->activations->scale)
        return GEMMILL_OK;
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=cast,rows=%s,cols=%" PRId64 ",in=%s,format=%s",
              gm_extent_text(self->tokens).text, layer->k, self->how.dtype->name,
              self->activations->name);
    return add_problem(self, layer->name, "input", text.text, error);
}

static gemmill_status add_gemm(const lister *self, const gm_linear *layer, const gm_format *a,
                               bool bias, const char *epilogue, gemmill_error *error) {
    gm_long_label text = {""};
    gm_append(text.text, sizeof text.text,
              "op=gemm,m=%s,n=%" PRId64 ",k=%" PRId64 ",a=%s,out=%s,bias=%d,%s%s",
              gm_extent_text(self->tokens).text, layer->n, layer->k, a->name, self->how.dtype->name,
              bias, self->weight_keys.text, epilogue);
    return add_problem(self, layer->name, "", text.text, error);
}

/* Whether a layer's codes and scales stay right with another's below them. */
static bool can_merge(const gm_format *format, int64_t rows) {
    enum { PACKED_ROWS = 16 };
    return !gm_has_tensor_scale(format) && rows % gm_max(format->block_rows, PACKED_ROWS) == 0;
}

/* Layers with one input, which `layer` has merged. Each has `first` or `last` of its rows. */
static gemmill_status add_siblings(const lister *self, gm_linear layer, int64_t first, int64_t last,
                                   bool bias, gemmill_error *error) {
    GM_TRY(add_cast(self, &layer, error));
    if (!can_merge(self->how.format, first) || !can_merge(self->how.format, last)) {
        layer.n = first;
        GM_TRY(add_gemm(self, &layer, self->activations, bias, "", error));
        layer.n = last;
    }
    return add_gemm(self, &layer, self->activations, bias, "", error);
}

static gemmill_status add_linear(const lister *self, const gm_linear *layer, bool bias,
                                 gemmill_error *error) {
    GM_TRY(add_cast(self, layer, error));
    return add_gemm(self, layer, self->activations, bias, "", error);
}

static bool is_set(const gm_model *model, const char *key, bool usually) {
    const json_t *value = json_object_get(model->text, key);
    return value ? json_is_true(value) : usually;
}

/* Merged, the first GEMM applies the activation, and casts its result if that is to be FP8. */
static gemmill_status add_mlp(const lister *self, const gm_linear *gate_up, const gm_linear *down,
                              gemmill_error *error) {
    const bool bias = is_set(self->model, "mlp_bias", false);
    const gm_format *a = self->activations;
    if (!can_merge(self->how.format, down->k)) {
        GM_TRY(add_siblings(self, *gate_up, down->k, down->k, bias, error));
        return add_linear(self, down, bias, error);
    }
    const gm_format *hidden =
        gm_is_fp8(a->element) ? gm_format_with(a->element, GM_PER_TILE) : NULL;
    gm_label epilogue = {""};
    gm_append(epilogue.text, sizeof epilogue.text, ",activation=%s%s%s", self->gate,
              hidden ? ",out-format=" : "", hidden ? hidden->name : "");
    GM_TRY(add_cast(self, gate_up, error));
    GM_TRY(add_gemm(self, gate_up, a, bias, epilogue.text, error));
    return hidden ? add_gemm(self, down, hidden, bias, "", error)
                  : add_linear(self, down, bias, error);
}

/* A router gives its weights in the model's dtype or in fp32, so both are listed. */
static gemmill_status add_experts(const lister *self, const gm_linear *down, gemmill_error *error) {
    gm_extent tokens = self->tokens;
    tokens.high = gm_min(tokens.high, GM_MAX_EXTENT / down->experts.top_k);
    const gm_element *out = self->activations->scale ? self->half : self->activations->element;
    const char *const weight_types[] = {self->how.dtype->name, "fp32"};
    for (size_t i = 0; i < GM_COUNT(weight_types); i++) {
        gm_long_label text = {""};
        gm_append(text.text, sizeof text.text,
                  "op=moe,tokens=%s,hidden=%" PRId64 ",width=%" PRId64
                  ",experts=%d,top-k=%d,out=%s,index-dtype=int64,weight-dtype=%s,%s",
                  gm_extent_text(tokens).text, down->n, down->k, down->experts.count,
                  down->experts.top_k, out->name, weight_types[i], self->weight_keys.text);
        for (int key = 0; key < self->of_experts.key_count; key++) {
            const struct gm_list_key *each = &self->of_experts.keys[key];
            /* Gate and up are separated, unless they share blocks of scales. */
            if (strcmp(each->name, "interleaved") != 0 || self->how.format->block_rows > 1)
                gm_append(text.text, sizeof text.text, ",%s=%s", each->name, each->value.text);
        }
        GM_TRY(add_problem(self, "experts", "", text.text, error));
    }
    return GEMMILL_OK;
}

/* Some of the model's layers take the next one with them. */
static gemmill_status add_layers(const lister *self, gemmill_error *error) {
    const gm_model *model = self->model;
    const int64_t *sizes = model->sizes;
    const bool is_gpt_oss = model->family.experts == GM_GPT_OSS_EXPERTS;
    const bool is_qwen2 = model->family.has_qkv_bias && !is_gpt_oss; /* it has no such key */
    const bool bias = !is_qwen2 && is_set(model, "attention_bias", is_gpt_oss);
    const bool qkv_bias = is_qwen2 ? is_set(model, "qkv_bias", true) : bias;
    const bool o_bias = bias && strcmp(model->family.type, "glm4_moe") != 0;
    const int64_t latent = sizes[GM_KV_RANK] + sizes[GM_ROPE_DIM];
    for (const gm_linear *layer = model->layers; layer < model->layers + model->layer_count;
         layer++) {
        const char *name = layer->name;
        if (strcmp(name, "qkv_proj") == 0) {
            const int64_t keys = sizes[GM_KV_HEADS] * sizes[GM_HEAD_DIM];
            GM_TRY(add_siblings(self, *layer, layer->n - 2 * keys, keys, qkv_bias, error));
        } else if (strcmp(name, "qkv_a_proj") == 0) {
            GM_TRY(add_siblings(self, *layer, layer->n - latent, latent, bias, error));
        } else if (strcmp(name, "q_proj") == 0) {
            const gm_linear both = {"qkv_a_proj", layer->n + latent, layer->k, {0}};
            GM_TRY(add_siblings(self, both, layer->n, latent, bias, error));
            layer++;
        } else if (layer->experts.count) {
            GM_TRY(add_experts(self, layer + 1, error));
            layer++;
        } else if (strstr(name, "gate_up_proj")) {
            GM_TRY(add_mlp(self, layer, layer + 1, error));
            layer++;
        } else {
            GM_TRY(add_linear(self, layer, o_bias && strcmp(name, "o_proj") == 0, error));
        }
    }
    return GEMMILL_OK;
}

static gemmill_status add_norm(const lister *self, const char *name, int64_t width,
                               gemmill_error *error) {
    const json_t *eps = json_object_get(self->model->text, "rms_norm_eps");
    if (width > GM_MOST_NORM_COLUMNS || width % GM_PROLOGUE_RUN != 0)
        return GEMMILL_OK;
    gm_label text = {""};
    gm_append(text.text, sizeof text.text,
              "op=cast,rows=1..%d,cols=%" PRId64 ",in=%s,format=%s,prologue=rmsnorm,weight=1",
              GM_MAX_EXTENT, width, self->half->name, self->half->name);
    if (json_is_number(eps))
        gm_append(text.text, sizeof text.text, ",eps=%.17g", json_number_value(eps));
    return add_problem(self, name, "", text.text, error);
}

/* One plan serves a norm at every count of tokens, and is not tuned. Gemma's stay in PyTorch, since
 * they add 1 to their weights. */
static gemmill_status add_norms(const lister *self, gemmill_error *error) {
    const gm_model *model = self->model;
    const char *type = model->family.type;
    if (self->how.for_tuning || self->how.dtype != self->half || strstr(type, "gemma"))
        return GEMMILL_OK;
    GM_TRY(add_norm(self, "input_layernorm", model->sizes[GM_HIDDEN], error));
    if (strstr(type, "qwen3") ||
        (strcmp(type, "glm4_moe") == 0 && is_set(model, "use_qk_norm", false)))
        GM_TRY(add_norm(self, "q_norm", model->sizes[GM_HEAD_DIM], error));
    return GEMMILL_OK;
}

/* A key of the whole config, or else of its language model. NULL if it is absent or null. */
static const json_t *find_anywhere(const gm_model *model, const char *key) {
    const json_t *value = json_object_get(model->top, key);
    value = value && !json_is_null(value) ? value : json_object_get(model->text, key);
    return json_is_null(value) ? NULL : value;
}

static gemmill_status read_dtype(const gm_model *model, const gm_element **dtype,
                                 gemmill_error *error) {
    static const char *const names[] = {
        [GM_BF16] = "bfloat16", [GM_FP16] = "float16", [GM_FP32] = "float32"};
    const char *name = json_string_value(find_anywhere(model, "dtype"));
    name = name ? name : json_string_value(find_anywhere(model, "torch_dtype"));
    int index = GM_BF16;
    if (name)
        GM_TRY(GM_PARSE_CHOICE("dtype", name, names, &index, error));
    *dtype = &gm_elements[index];
    return GEMMILL_OK;
}

static gemmill_status settle_keys(lister *self, gemmill_error *error) {
    const gm_model *model = self->model;
    gm_label type = {""};
    gm_append(type.text, sizeof type.text, " %s ", model->family.type);
    if (!strstr(fused_types, type.text))
        return gm_invalid(error,
                          "the command does not know the layers that convert makes of %s; name an "
                          "operation, such as gemm, or use gemmill.warm_up",
                          model->family.type);
    if (!self->how.format && find_anywhere(model, "quantization_config"))
        return gm_invalid(
            error, "it has a quantization_config; give the format of its weights with --format");
    if (!self->how.format)
        GM_TRY(gm_format_find("fp8-row", &self->how.format, error));
    const gm_format *b = self->how.format;
    if (!self->how.dtype)
        GM_TRY(read_dtype(model, &self->how.dtype, error));
    self->half = self->how.dtype->bytes == 2 ? self->how.dtype : &gm_elements[GM_BF16];
    self->activations = gm_is_int4(b) || gm_has_byte_scales(b)
                            ? gm_format_with(self->half, GM_UNSCALED)
                            : gm_usual_a(b);
    gm_append(self->weight_keys.text, sizeof self->weight_keys.text,
              "b=%s,packed=%d,batch-invariant=%d%s%s", b->name, gm_is_4_bit(b->element),
              self->how.batch_invariant, gm_is_int4(b) ? ",scale-dtype=" : "",
              gm_is_int4(b) ? self->half->name : "");
    GM_TRY(gm_model_layer_keys(model, &self->of_experts, error));
    return gm_model_gate(model, &self->gate, error);
}

/* The Python package has a plan for each band. */
static gemmill_status add_tokens(lister *self, gm_extent tokens, gemmill_error *error) {
    for (int64_t low = gm_max(tokens.low, 1); low <= tokens.high; low = self->tokens.high + 1) {
        self->tokens = (gm_extent){low, tokens.high, true};
        if (!self->how.for_tuning)
            gemmill_band(low, &self->tokens.low, &self->tokens.high);
        GM_TRY(add_layers(self, error));
    }
    return GEMMILL_OK;
}

static gemmill_status add_model(lister *self, const gm_model_request *request,
                                gemmill_error *error) {
    GM_TRY(gm_about(settle_keys(self, error), error, "%.800s", request->path));
    for (const char *cursor = request->tokens; cursor;) {
        gm_extent tokens;
        GM_TRY(gm_tokens_next(&cursor, &tokens, error));
        GM_TRY(add_tokens(self, tokens, error));
    }
    return self->list->count ? add_norms(self, error)
                             : gm_invalid(error, "--tokens must reach at least 1");
}

gemmill_status gm_shape_list_add_converted(gm_shape_list *list, const gm_model_request *request,
                                           gm_converted how, gemmill_warning_handler *warn,
                                           void *user, gemmill_error *error) {
    gm_model model;
    gemmill_status status = gm_model_open(&model, request, warn, user, error);
    if (status == GEMMILL_OK)
        status = add_model(&(lister){.list = list, .model = &model, .how = how}, request, error);
    if (status == GEMMILL_OK && model.text != model.top)
        warn("--model covers the language model alone", user);
    gm_model_close(&model);
    return status;
}
