/* The family and the sizes that a config.json gives. */
#include <inttypes.h>
#include <string.h>

#include "cli/input/model/model.h"

/* 0 if the key is absent or null. */
static gemmill_status read_size(const json_t *object, const char *key, int64_t *size,
                                gemmill_error *error) {
    const json_t *value = json_object_get(object, key);
    const char *digits = json_string_value(value);
    const double number = json_number_value(value);
    *size = number >= 0 && number <= GM_MAX_EXTENT ? (int64_t)number : -1;
    if (!value || json_is_null(value) ||
        (json_is_number(value) && (double)*size == number && *size >= 0) ||
        (digits && gm_scan_count(&digits, size) && !*digits && *size <= GM_MAX_EXTENT))
        return GEMMILL_OK;
    char shown[64] = "";
    json_dumpb(value, shown, sizeof shown - 1, JSON_ENCODE_ANY);
    return gm_invalid(error, "%s is %s, but must be one whole number from 1 to %d", key, shown,
                      GM_MAX_EXTENT);
}

/* Families differ in what they call the number of experts, and most take more than one name. */
static const char *key_name(const gm_model *model, gm_model_key key) {
    static const char *const aliases[] = {"num_experts", "num_local_experts", "n_routed_experts"};
    for (size_t i = 0; key == GM_ROUTED_EXPERTS && i < GM_COUNT(aliases); i++)
        if (json_object_get(model->text, aliases[i]))
            return aliases[i];
    return gm_model_keys[key];
}

static bool is_read(const gm_model_family *family, gm_model_key key) {
    if (key == GM_KV_HEADS)
        return family->attention < GM_LATENT;
    if (key == GM_HEAD_DIM)
        return family->attention != GM_LATENT && !family->ignores_head_dim;
    return key < GM_DEPTH || family->defaults[key];
}

static bool may_be_zero(gm_model_key key) {
    return key == GM_VOCABULARY || key == GM_ROUTED_EXPERTS || key == GM_EXPERTS_PER_TOKEN ||
           key == GM_SHARED_EXPERTS || key == GM_FIRST_DENSE || key == GM_SHARED_INTERMEDIATE ||
           key == GM_SHARED_MLP;
}

/* A null asks for what follows from the other sizes, or says that the model lacks that part. */
static bool may_be_null(const gm_model_family *family, gm_model_key key) {
    return key == GM_VOCABULARY || key == GM_KV_HEADS || key == GM_Q_RANK ||
           key == GM_EXPERTS_PER_TOKEN || key == GM_SHARED_EXPERTS || key == GM_FIRST_DENSE ||
           (key == GM_HEAD_DIM && !family->defaults[key]);
}

/* A key that is absent takes its default. */
static gemmill_status read_key(gm_model *model, gm_model_key key, gemmill_error *error) {
    const char *name = key_name(model, key);
    const json_t *given = json_object_get(model->text, name);
    int64_t *size = &model->sizes[key];
    if (!given) {
        *size = gm_max(0, model->family.defaults[key]);
        gm_value item = {""};
        gm_append(item.text, sizeof item.text, "%s=%" PRId64, name, *size);
        if (*size && key != GM_VOCABULARY && key != GM_DEPTH && key != GM_FULL_ATTENTION_STEP)
            gm_append_item(model->defaulted, sizeof model->defaulted, item.text);
        return GEMMILL_OK;
    }
    GM_TRY(read_size(model->text, name, size, error));
    if (*size > 0 || (json_is_null(given) ? may_be_null(&model->family, key) : may_be_zero(key)))
        return GEMMILL_OK;
    return gm_invalid(error, "%s is not a number above 0", name);
}

static gemmill_status complete_heads(int64_t *sizes, gemmill_error *error) {
    if (!sizes[GM_KV_HEADS])
        sizes[GM_KV_HEADS] = sizes[GM_HEADS];
    if (!sizes[GM_HEAD_DIM] && sizes[GM_HIDDEN] % sizes[GM_HEADS] != 0)
        return gm_invalid(error,
                          "%" PRId64 " heads do not divide a hidden_size of %" PRId64
                          ", and there is no head_dim",
                          sizes[GM_HEADS], sizes[GM_HIDDEN]);
    if (!sizes[GM_HEAD_DIM])
        sizes[GM_HEAD_DIM] = sizes[GM_HIDDEN] / sizes[GM_HEADS];
    if (sizes[GM_HEADS] % sizes[GM_KV_HEADS] != 0)
        return gm_invalid(error,
                          "num_key_value_heads, %" PRId64 ", does not divide "
                          "num_attention_heads, %" PRId64,
                          sizes[GM_KV_HEADS], sizes[GM_HEADS]);
    return GEMMILL_OK;
}

/* Without a type there are no defaults: the sizes must be there, and are read as Llama's. */
static gemmill_status check_untyped(const gm_model *model, gemmill_error *error) {
    for (gm_model_key key = 0; key < GM_KV_HEADS; key++)
        if (!json_object_get(model->text, gm_model_keys[key]))
            return gm_invalid(error,
                              "it has neither model_type nor %s, so it is not a model's "
                              "config.json",
                              gm_model_keys[key]);
    int64_t experts;
    GM_TRY(read_size(model->text, key_name(model, GM_ROUTED_EXPERTS), &experts, error));
    return experts ? gm_invalid(error, "it has experts, so it needs a model_type") : GEMMILL_OK;
}

static gemmill_status find_family(gm_model *model, gemmill_error *error) {
    const json_t *nested = json_object_get(model->top, "text_config");
    model->text = json_is_object(nested) ? nested : model->top;
    const char *type = json_string_value(json_object_get(model->top, "model_type"));
    const char *text_type = json_string_value(json_object_get(nested, "model_type"));
    if (!type && !text_type)
        return check_untyped(model, error);
    bool wraps;
    GM_TRY(gm_model_family_find(type, text_type, &model->family, &wraps, error));
    if (!type || !wraps || model->text != model->top)
        return GEMMILL_OK;
    /* With no text_config, gemma3 is the default gemma3_text. What wraps another's family has sizes
     * of its own then, and sizes at the top would be ignored. */
    const bool own_family = strncmp(model->family.type, type, strlen(type)) == 0;
    if (!own_family || json_object_get(model->top, gm_model_keys[GM_HIDDEN]))
        return gm_invalid(error, "a %s keeps its sizes in a text_config, and this has none", type);
    model->text = NULL;
    return GEMMILL_OK;
}

gemmill_status gm_model_read_config(gm_model *model, gemmill_error *error) {
    GM_TRY(find_family(model, error));
    for (gm_model_key key = 0; key < GM_MODEL_KEYS; key++)
        if (is_read(&model->family, key))
            GM_TRY(read_key(model, key, error));
    if (model->sizes[GM_DEPTH] > GM_MAX_DEPTH)
        return gm_invalid(error, "%s is at most %d", gm_model_keys[GM_DEPTH], GM_MAX_DEPTH);
    return is_read(&model->family, GM_KV_HEADS) ? complete_heads(model->sizes, error) : GEMMILL_OK;
}

gemmill_status gm_model_layer_list(const gm_model *model, const char *key, const json_t **list,
                                   gemmill_error *error) {
    const json_t *given = json_object_get(model->text, key);
    *list = json_is_null(given) ? NULL : given;
    if (!*list || (int64_t)json_array_size(*list) >= model->sizes[GM_DEPTH])
        return GEMMILL_OK;
    return gm_invalid(error, "%s must be a list with an entry for each of the %" PRId64 " layers",
                      key, model->sizes[GM_DEPTH]);
}

int64_t gm_model_count_type(const gm_model *model, const json_t *list, const char *type) {
    int64_t count = 0;
    for (int64_t layer = 0; layer < model->sizes[GM_DEPTH]; layer++) {
        const char *entry = json_string_value(json_array_get(list, (size_t)layer));
        count += entry && strcmp(entry, type) == 0;
    }
    return count;
}

gemmill_status gm_model_split(const gm_model *model, gm_model_key key, int64_t *part,
                              gemmill_error *error) {
    const int64_t whole = model->sizes[key];
    *part = whole / model->tensor_ranks;
    if (whole % model->tensor_ranks == 0)
        return GEMMILL_OK;
    int nearest = model->tensor_ranks;
    while (whole % nearest != 0 || model->sizes[GM_HEADS] % nearest != 0)
        nearest--;
    return gm_invalid(error, "--tp %d does not divide %s, which is %" PRId64 "; try --tp %d",
                      model->tensor_ranks, gm_model_keys[key], whole, nearest);
}
