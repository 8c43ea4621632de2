#include "cli/request_shapes.h"

#include <string.h>

#include "cli/input/model/converted.h"
#include "cli/input/shape_columns.h"
#include "cli/request_stages.h"
#include "gen/operations.h"
#include "gen/pack/weights.h"

enum { MAX_RANKS = 1024 };

static bool takes(const gm_request *request, const char *key) {
    return gm_key_find(key, request->problem.operation->keys) != NULL;
}

static gm_shape_kind kind_of(const gm_given *given, const gm_request *request) {
    const gm_operation *operation = request->problem.operation;
    if (operation->axes == GM_AXES)
        return takes(request, "experts") ? GM_EXPERT_LAYERS : GM_GEMMS;
    const bool casts_weights =
        operation == &gm_cast_op && gm_option_text(given, MODEL) && !gm_option_text(given, TOKENS);
    return casts_weights || gm_prepares_weights(&request->problem) ? GM_WEIGHTS : GM_ACTIVATIONS;
}

/* The option that `groups` in a list stands for. */
static const char *count_key(const gm_request *request) {
    return takes(request, "experts") ? "experts" : "groups";
}

/* Whether the problem goes with groups at all. A cast of activations needs them only where its
 * scales run down the columns. */
static bool uses_groups(const gm_request *request) {
    const gm_shape_kind kind = request->shapes.kind;
    if (kind == GM_EXPERT_LAYERS)
        return true;
    if (kind == GM_ACTIVATIONS && !gm_asks_for(&request->keys, "transpose") &&
        !gm_asks_for(&request->keys, "both"))
        return false;
    const gm_named_shape trial = {
        .shape = gm_empty_shape(gm_kind_axes(kind)),
        .experts = {2, .grouping = kind == GM_WEIGHTS ? "batched" : NULL}};
    return gm_request_item_problem(request, &trial, &trial.shape, &(gm_problem){0}, NULL) ==
           GEMMILL_OK;
}

static gemmill_status read_ranks(const gm_given *given, gm_option option, int *ranks,
                                 gemmill_error *error) {
    const char *text = gm_option_text(given, option);
    *ranks = 1;
    return text ? gm_parse_count(option == TP ? "--tp" : "--ep", text, 1, MAX_RANKS, ranks, error)
                : GEMMILL_OK;
}

static gemmill_status read_model(const gm_given *given, gm_request *request, gemmill_error *error) {
    const char *tokens = gm_option_text(given, TOKENS);
    const char *operation = request->problem.operation->name;
    if (request->shapes.kind == GM_ACTIVATIONS && request->problem.operation != &gm_cast_op)
        return gm_invalid(error, "--model gives no shapes of scales; for %s use --shapes",
                          operation);
    if (request->shapes.kind == GM_WEIGHTS && tokens)
        return gm_invalid(error, "--tokens does not apply to %s, which takes weights; leave it out",
                          operation);
    if (request->shapes.kind != GM_WEIGHTS && !tokens)
        return gm_invalid(error,
                          "--model needs --tokens, as in: --model config.json --tokens 16,4096");
    static const char *const own_keys[] = {"groups", "grouping", "experts", "top-k"};
    for (size_t i = 0; i < GM_COUNT(own_keys); i++)
        if (takes(request, own_keys[i]) && gm_setting(&request->keys, own_keys[i]))
            return gm_invalid(error,
                              "give --model or --%s, not both; to divide a model's experts among "
                              "GPUs, use --ep",
                              own_keys[i]);
    gm_model_request model = {gm_option_text(given, MODEL), .tokens = tokens ? tokens : "1"};
    GM_TRY(read_ranks(given, TP, &model.tensor_ranks, error));
    GM_TRY(read_ranks(given, EP, &model.expert_ranks, error));
    return gm_shape_list_add_model(&request->shapes, &model, gm_print_warning, NULL, error);
}

/* An option serves the shapes that have no value of their own, so there must be one. */
static gemmill_status check_options_are_used(const gm_request *request, gemmill_error *error) {
    const char *const keys[] = {count_key(request), "top-k", "grouping"};
    bool lacking[GM_COUNT(keys)] = {false};
    for (size_t i = 0; i < request->shapes.count; i++) {
        const gm_experts *own = &request->shapes.items[i].experts;
        lacking[0] |= !own->count;
        lacking[1] |= !own->top_k;
        lacking[2] |= !own->grouping;
    }
    for (size_t i = 0; i < GM_COUNT(keys); i++)
        if (!lacking[i] && takes(request, keys[i]) && gm_setting(&request->keys, keys[i]))
            return gm_invalid(error, "every shape in the list has its own --%s; leave that out",
                              keys[i]);
    if (request->preset && request->shapes.first_grouped.count && takes(request, "grouping") &&
        gm_setting(&request->keys, "grouping"))
        return gm_invalid(error,
                          "the shapes of --preset %s count the rows of all groups; for --grouping, "
                          "list your own with --shapes",
                          request->preset);
    return GEMMILL_OK;
}

static gemmill_status read_list(const gm_given *given, gm_request *request, gemmill_error *error) {
    request->shapes.ungrouped |= !uses_groups(request);
    if (request->preset)
        return gm_shape_list_add_preset(&request->shapes, request->preset, error);
    const char *file = gm_option_text(given, SHAPES);
    return file ? gm_shape_list_add_file(&request->shapes, file, error)
                : read_model(given, request, error);
}

gemmill_status gm_request_read_shapes(const gm_given *given, gm_request *request,
                                      gemmill_error *error) {
    const char *text = gm_option_text(given, SHAPE);
    const gm_shape_kind kind = request->shapes.kind = kind_of(given, request);
    request->preset = gm_option_text(given, PRESET);
    request->from_list = gm_lists_shapes(given);
    if (request->from_list == (text != NULL))
        return gm_invalid(error, "give exactly one of a shape (%s), --preset, --shapes and --model",
                          gm_kind_pattern(kind));
    if (request->from_list) {
        GM_TRY(read_list(given, request, error));
        return check_options_are_used(request, error);
    }
    gm_shape shape;
    GM_TRY(gm_shape_parse_axes(text, gm_kind_axes(kind), &shape, error));
    return gm_shape_list_add(&request->shapes, NULL, &shape, (gm_experts){0}, error);
}

/* The converted model decides all else. */
static const char *needless_option(const gm_given *given) {
    static const gm_option options[] = {TP, EP, CONFIG, SOURCE};
    for (size_t i = 0; i < GM_COUNT(options); i++)
        if (gm_option_text(given, options[i]))
            return gm_option_name(options[i]);
    for (const gm_key *key = gm_keys; key->name; key++)
        if (key->help && gm_setting(&given->keys, key->name) && strcmp(key->name, "format") != 0 &&
            strcmp(key->name, "out") != 0 && strcmp(key->name, "batch-invariant") != 0)
            return gm_key_option(key);
    return NULL;
}

gemmill_status gm_request_read_converted(const gm_given *given, bool for_tuning,
                                         gm_request *request, gemmill_error *error) {
    const gm_model_request model = {gm_option_text(given, MODEL), gm_option_text(given, TOKENS), 1,
                                    1};
    const char *format = gm_setting(&given->keys, "format");
    const char *dtype = gm_setting(&given->keys, "out");
    const char *needless = needless_option(given);
    if (needless)
        return gm_invalid(error,
                          "with no operation, --model stands for a converted model, which takes no "
                          "--%s; leave that out, or name an operation, such as gemm",
                          needless);
    if (!model.tokens)
        return gm_invalid(error,
                          "--model needs --tokens, as in: --model config.json --tokens 1..4096");
    gm_converted how = {.batch_invariant = gm_asks_for(&given->keys, "batch-invariant"),
                        .for_tuning = for_tuning};
    if (format)
        GM_TRY(gm_format_find(format, &how.format, error));
    if (dtype)
        GM_TRY(gm_dtype_find("--out-dtype", dtype, &how.dtype, error));
    request->from_list = true;
    return gm_shape_list_add_converted(&request->shapes, &model, how, gm_print_warning, NULL,
                                       error);
}

/* An --activation replaces the model's, together with the constants that go with it. */
static void add_list_keys(const gm_shape_list *list, gm_settings *keys) {
    const bool replaced = gm_setting(keys, "activation") != NULL;
    for (const struct gm_list_key *key = list->keys; key < list->keys + list->key_count; key++)
        if (!gm_setting(keys, key->name) && !(replaced && strstr(key->name, "swiglu-")))
            gm_set(keys, key->name, key->value.text);
}

static void set_count(gm_settings *keys, const char *name, int count, gm_value *text) {
    gm_append(text->text, sizeof text->text, "%d", count);
    if (count)
        gm_set(keys, name, text->text);
}

gemmill_status gm_request_item_problem(const gm_request *request, const gm_named_shape *item,
                                       const gm_shape *shape, gm_problem *problem,
                                       gemmill_error *error) {
    if (item->problem) {
        *problem = *item->problem;
        problem->shape = *shape;
        return GEMMILL_OK;
    }
    if (item->origin.stage)
        return gm_request_stage_problem(request, item, shape, problem, error);
    const gm_operation *operation = request->problem.operation;
    const gm_experts *own = &item->experts;
    *problem = (gm_problem){.operation = operation, .shape = *shape};
    if (own->count && !takes(request, count_key(request)))
        return gm_invalid(error, "%s takes no groups, and this shape has %d", operation->name,
                          own->count);
    gm_settings keys = request->keys;
    gm_value count = {""};
    gm_value top_k = {""};
    add_list_keys(&request->shapes, &keys);
    set_count(&keys, count_key(request), own->count, &count);
    set_count(&keys, "top-k", own->top_k, &top_k);
    if (own->grouping && takes(request, "grouping"))
        gm_set(&keys, "grouping", own->grouping);
    /* Among shapes with groups, one that has none is dense, whatever their grouping. */
    if (request->shapes.first_grouped.count && !gm_setting(&keys, "groups") && !own->grouping) {
        gm_set(&keys, "grouping", NULL);
        gm_set(&keys, "expected-m", NULL);
    }
    return gm_problem_make(operation, *shape, &keys, problem, error);
}
