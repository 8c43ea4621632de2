/* From a model's config.json to a list of shapes, and a note of what the list leaves out. */
#include "cli/input/model/model.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/input/model/tokens.h"
#include "cli/input/text_file.h"
#include "gen/core/file.h"

static gemmill_status load_json(const char *path, json_t **root, gemmill_error *error) {
    gm_text text = {0};
    gemmill_status status = gm_read_text(path, GM_JSON_LIMIT, &text, error);
    if (status == GEMMILL_OK) {
        gm_json_zero_non_finite(text.data);
        status = gm_json_parse(text.data, text.size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, root,
                               error);
    }
    gm_text_free(&text);
    return status;
}

/* The experts' down projection, which is the last layer of a model that has any. Else NULL. */
static const gm_linear *routed_layer(const gm_model *model) {
    const gm_linear *last = &model->layers[model->layer_count - 1];
    return last->experts.top_k ? last : NULL;
}

/* Activations are cast as one matrix where the cast takes no groups. */
static bool is_left_out(const gm_shape_list *list, const gm_linear *layer) {
    return layer->experts.count && list->ungrouped && list->kind != GM_ACTIVATIONS;
}

static void note_other_parts(const gm_model *model, gm_label *note) {
    static const char *const towers[][2] = {{"vision_config", ", the vision tower"},
                                            {"audio_config", ", the audio tower"}};
    for (size_t i = 0; i < GM_COUNT(towers); i++)
        if (json_is_object(json_object_get(model->top, towers[i][0])))
            gm_append(note->text, sizeof note->text, "%s", towers[i][1]);
    if (json_object_get(model->text, "cross_attention_layers"))
        gm_append(note->text, sizeof note->text, ", cross-attention");
    const json_t *bias = json_object_get(model->text, "attention_bias");
    const bool disabled =
        json_is_false(json_object_get(model->text, "qkv_bias")) || json_is_false(bias);
    if ((model->family.has_qkv_bias && !disabled) || json_is_true(bias))
        gm_append(note->text, sizeof note->text, ", attention's bias (unless --bias)");
    if (model->family.experts == GM_GPT_OSS_EXPERTS)
        gm_append(note->text, sizeof note->text, ", the experts' bias (likewise)");
}

static gm_label what_is_left_out(const gm_model *model, const gm_shape_list *list) {
    if (list->kind == GM_EXPERT_LAYERS)
        return (gm_label){"with moe, --model covers the routed experts alone; gemm has the rest"};
    const int64_t *sizes = model->sizes;
    gm_label note = {"--model does not cover lm_head"};
    if (sizes[GM_VOCABULARY] > 0)
        gm_append(note.text, sizeof note.text, " (N=%" PRId64 ", K=%" PRId64 ")",
                  gm_ceil_div(sizes[GM_VOCABULARY], model->tensor_ranks), sizes[GM_HIDDEN]);
    if (routed_layer(model))
        gm_append(note.text, sizeof note.text, ", the router (N=%" PRId64 ", K=%" PRId64 ")",
                  sizes[GM_ROUTED_EXPERTS], sizes[GM_HIDDEN]);
    for (int i = 0; i < model->layer_count; i++)
        if (is_left_out(list, &model->layers[i]))
            gm_append(note.text, sizeof note.text, ", %s (this problem takes no groups)",
                      model->layers[i].name);
    note_other_parts(model, &note);
    return note;
}

static gemmill_status read_model(gm_model *model, gemmill_error *error) {
    GM_TRY(gm_model_read_config(model, error));
    GM_TRY(gm_model_add_attention(model, error));
    GM_TRY(gm_model_add_feed_forward(model, error));
    for (const gm_linear *each = model->layers; each < model->layers + model->layer_count; each++)
        if (gm_min(each->n, each->k) < 1 || gm_max(each->n, each->k) > GM_MAX_EXTENT)
            return gm_invalid(error, "its sizes give %s a dimension that is not from 1 to %d",
                              each->name, GM_MAX_EXTENT);
    return GEMMILL_OK;
}

static gemmill_status add_shapes(gm_shape_list *list, const gm_model *model, gm_extent tokens,
                                 gemmill_error *error) {
    if (list->kind == GM_EXPERT_LAYERS) {
        const gm_linear *down = routed_layer(model);
        return gm_shape_list_add_expert_layer(list, "experts", tokens, down, error);
    }
    for (int i = 0; i < model->layer_count; i++)
        if (!is_left_out(list, &model->layers[i]))
            GM_TRY(gm_shape_list_add_linear(list, tokens, &model->layers[i], error));
    return GEMMILL_OK;
}

static gm_path config_path(const char *path) {
    struct stat facts;
    return gm_path_of("%s%s", strcmp(path, "-") == 0 ? "/dev/stdin" : path,
                      stat(path, &facts) == 0 && S_ISDIR(facts.st_mode) ? "/config.json" : "");
}

gemmill_status gm_model_open(gm_model *model, const gm_model_request *request,
                             gemmill_warning_handler *warn, void *user, gemmill_error *error) {
    *model =
        (gm_model){.tensor_ranks = request->tensor_ranks, .expert_ranks = request->expert_ranks};
    GM_TRY(gm_tokens_check(request->tokens, error));
    const gm_path file = config_path(request->path);
    json_t *root = NULL;
    gemmill_status status = load_json(file.text, &root, error);
    model->top = root;
    if (status == GEMMILL_OK)
        status = read_model(model, error);
    if (*model->defaulted) {
        char note[1024] = "";
        gm_append(note, sizeof note, "keys that the config leaves out take the defaults of %s: %s",
                  model->family.type, model->defaulted);
        warn(note, user);
    }
    return gm_about(status, error, "%.800s", file.text);
}

void gm_model_close(gm_model *model) {
    json_decref((json_t *)model->top);
}

static gemmill_status add_model(gm_shape_list *list, const gm_model *model,
                                const gm_model_request *request, gemmill_error *error) {
    if (list->kind == GM_EXPERT_LAYERS)
        GM_TRY(gm_about(routed_layer(model)
                            ? gm_model_layer_keys(model, list, error)
                            : gm_invalid(error, "it has no routed experts; for its layers use "
                                                "gemm in place of moe"),
                        error, "%.800s", config_path(request->path).text));
    for (const char *cursor = request->tokens; cursor;) {
        gm_extent tokens;
        GM_TRY(gm_tokens_next(&cursor, &tokens, error));
        GM_TRY(add_shapes(list, model, tokens, error));
    }
    return GEMMILL_OK;
}

gemmill_status gm_shape_list_add_model(gm_shape_list *list, const gm_model_request *request,
                                       gemmill_warning_handler *warn, void *user,
                                       gemmill_error *error) {
    gm_model model;
    gemmill_status status = gm_model_open(&model, request, warn, user, error);
    if (status == GEMMILL_OK)
        status = add_model(list, &model, request, error);
    if (status == GEMMILL_OK)
        warn(what_is_left_out(&model, list).text, user);
    gm_model_close(&model);
    return status;
}
