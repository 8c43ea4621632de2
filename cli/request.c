#include "cli/request.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/explore/plot.h"
#include "cli/input/source_file.h"
#include "cli/request_shapes.h"
#include "cli/request_stages.h"
#include "gen/gemm/pairs.h"
#include "gen/operations.h"
#include "runtime/backend.h"

/* Where `format` is no key, --format names the weights, and A gets the format that suits them. */
static gemmill_status format_to_operands(const gm_operation *operation, gm_settings *keys,
                                         gemmill_error *error) {
    const char *format = gm_setting(keys, "format");
    if (!format || !gm_key_find("b", operation->keys))
        return GEMMILL_OK;
    const gm_format *b;
    GM_TRY(gm_format_find(format, &b, error));
    gm_set(keys, "format", NULL);
    gm_set(keys, "b", format);
    if (operation == &gm_gemm_op)
        gm_set(keys, "a", gm_usual_a(b)->name);
    return GEMMILL_OK;
}

static gemmill_status read_keys(const gm_given *given, gm_settings *keys,
                                const gm_operation **found, gemmill_error *error) {
    if (!gm_option_text(given, OPERATION))
        return gm_invalid(error, "name the operation and the shape, such as: gemm 4096x4096x4096");
    const gm_operation *operation;
    GM_TRY(gm_operation_find(gm_option_text(given, OPERATION), &operation, error));
    *keys = given->keys;
    for (int row = 0; row < GM_MAX_KEYS; row++)
        if (keys->texts[row] && !gm_key_takes_commas(&gm_keys[row]) &&
            strchr(keys->texts[row], ','))
            return gm_invalid(error, "'%.80s' has a comma, but one value is expected",
                              keys->texts[row]);
    GM_TRY(format_to_operands(operation, keys, error));
    for (const gm_key *key = gm_keys; key->name; key++)
        if (key->help && gm_setting(keys, key->name) && !gm_key_find(key->name, operation->keys))
            return gm_invalid(error, "--%s does not apply to %s; leave it out", gm_key_option(key),
                              operation->name);
    *found = operation;
    return GEMMILL_OK;
}

/* All but the shape. */
static gemmill_status read_problem(const gm_given *given, gm_settings *keys, gm_problem *problem,
                                   gemmill_error *error) {
    GM_TRY(read_keys(given, keys, &problem->operation, error));
    return gm_problem_make(problem->operation, gm_empty_shape(problem->operation->axes), keys,
                           problem, error);
}

/* A list may give keys that the problem needs, such as the number of experts, so it is read first.
 */
static gemmill_status read_shapes_and_problem(const gm_given *given, gm_request *request,
                                              gemmill_error *error) {
    GM_TRY(read_keys(given, &request->keys, &request->problem.operation, error));
    GM_TRY(gm_request_read_shapes(given, request, error));
    const gm_named_shape sample = {.shape = gm_empty_shape(request->problem.operation->axes),
                                   .experts = request->shapes.first_grouped};
    return gm_request_item_problem(request, &sample, &sample.shape, &request->problem, error);
}

static gemmill_status read_named_gpu(const gm_given *given, gm_gpu *gpu, gemmill_error *error) {
    return gm_option_text(given, GPU) ? gm_gpu_find(gm_option_text(given, GPU), gpu, error)
                                      : gm_gpu_for_arch(gm_option_text(given, ARCH), gpu, error);
}

static gemmill_status read_gpu(const gm_given *given, gm_request *request, gemmill_error *error) {
    request->gpu_named = gm_option_text(given, GPU) != NULL;
    request->arch_named = gm_option_text(given, ARCH) != NULL;
    if (request->gpu_named || request->arch_named)
        return read_named_gpu(given, &request->gpu, error);
    const gm_backend *backend;
    request->gpu = gm_gpu_default();
    if (request->emulate ||
        (!gm_option_text(given, DEVICE) && gm_backend_find(&backend, NULL) != GEMMILL_OK))
        return GEMMILL_OK;
    gm_identity identity;
    const gemmill_status status =
        gm_backend_for_device(request->device, &backend, &identity, &request->gpu, error);
    if (status == GEMMILL_FAILED)
        gm_append(error->message, sizeof error->message,
                  ". To compile or estimate for another GPU, name it with --gpu or --arch");
    return status;
}

static bool is_stdin(const char *path) {
    return path && strcmp(path, "-") == 0;
}

static gemmill_status read_configs(const gm_command *command, const gm_given *given,
                                   gm_request *request, gemmill_error *error) {
    if (!is_stdin(gm_option_text(given, CONFIG))) {
        request->config = gm_option_text(given, CONFIG);
        return gm_pins_parse(request->config, &request->pins, error);
    }
    if (!(command->takes & GM_TAKES_CONFIG_LIST))
        return gm_invalid(error, "%s takes one --config; gen, compile and bench take a list",
                          command->name);
    if (is_stdin(gm_option_text(given, SHAPES)) || is_stdin(gm_option_text(given, MODEL)))
        return gm_invalid(error, "--config - reads the standard input, so the shapes need a file");
    return gm_config_list_read(&request->configs, error);
}

static gemmill_status read_shard(const char *text, gm_work_shard *shard, gemmill_error *error) {
    const char *cursor = text;
    int64_t index;
    int64_t count;
    if (!gm_scan_count(&cursor, &index) || *cursor++ != '/' || !gm_scan_count(&cursor, &count) ||
        *cursor || index < 1 || index > count || count > GM_MAX_SHAPES)
        return gm_invalid(error, "--shard %.80s: write I/N, with I from 1 to N, such as 1/8", text);
    *shard = (gm_work_shard){(size_t)index - 1, (size_t)count};
    return GEMMILL_OK;
}

/* Shards take the configs of a list in turn, or else the shapes. */
static void keep_shard(gm_request *request) {
    const gm_work_shard shard = request->shard;
    gm_config_list *configs = &request->configs;
    gm_shape_list *shapes = &request->shapes;
    const bool by_config = configs->count >= shard.count;
    size_t kept = 0;
    for (size_t i = 0; i < (by_config ? configs->count : shapes->count); i++) {
        if (i % shard.count != shard.index && by_config)
            free(configs->items[i].text);
        else if (i % shard.count != shard.index)
            gm_named_shape_free(&shapes->items[i]);
        else if (by_config)
            configs->items[kept++] = configs->items[i];
        else
            shapes->items[kept++] = shapes->items[i];
    }
    *(by_config ? &configs->count : &shapes->count) = kept;
    if (kept == 0)
        gm_print_warning("there are more shards than shapes, so this one has nothing to do", NULL);
}

static gemmill_status read_budget(const char *text, double *seconds, gemmill_error *error) {
    char *end;
    *seconds = strtod(text, &end);
    if (*end || !(*seconds > 0 && *seconds < 1e9))
        return gm_invalid(error, "--budget %.80s: give the seconds for each shape, such as 30",
                          text);
    return GEMMILL_OK;
}

/* A damaged table stops a command that would write to it. Others go on with its sound entries. */
static gemmill_status open_tuning(bool writes, gm_request *request, gemmill_error *error) {
    request->tuning = malloc(sizeof *request->tuning);
    if (!request->tuning)
        return gm_no_memory(error);
    const gemmill_status status =
        gm_tuning_open(request->tuning, writes ? request->output : NULL, error);
    if (writes && !*request->tuning->path)
        return gm_fail(error, "there is no tuning table, because HOME is not set; give -o FILE");
    if (status == GEMMILL_OK)
        return status;
    gm_append(error->message, sizeof error->message, ". %s",
              writes ? "The table was left as it is: mend it, or name another with -o"
                     : "What is damaged is not used");
    if (!writes)
        gm_print_warning(error->message, NULL);
    return writes ? status : GEMMILL_OK;
}

/* What the heading of --source says stands in for what the command line leaves out. Its GPU does
 * only where no real one is used. */
static gemmill_status read_source(const gm_command *command, gm_given *given, gm_request *request,
                                  gemmill_error *error) {
    const char *path = gm_option_text(given, SOURCE);
    gm_given heading;
    gm_problem written;
    gm_pins pins;
    gm_gpu gpu;
    GM_TRY(gm_source_file_read(path, &request->source, &request->heading, &heading, error));
    GM_TRY(read_problem(&heading, &(gm_settings){0}, &written, error));
    GM_TRY(gm_shape_parse_axes(gm_option_text(&heading, SHAPE), written.operation->axes,
                               &request->source_shape, error));
    GM_TRY(gm_pins_parse(gm_option_text(&heading, CONFIG), &pins, error));
    GM_TRY(read_named_gpu(&heading, &gpu, error));
    const bool runs = command->takes & (GM_TAKES_TRIALS | GM_TAKES_EMULATE) && !request->emulate;
    const bool has_gpu = runs || gm_option_text(given, GPU) || gm_option_text(given, ARCH);
    for (gm_option option = FIRST_OPTION; option < END; option++) {
        const bool replaced = ((option == GPU || option == ARCH) && has_gpu) ||
                              (option == SHAPE && gm_lists_shapes(given));
        if (!gm_option_text(given, option) && !replaced)
            given->texts[option - FIRST_OPTION] = gm_option_text(&heading, option);
    }
    /* A --format that is given still wins: format_to_operands replaces a and b. */
    for (int row = 0; row < GM_MAX_KEYS; row++)
        if (!given->keys.texts[row])
            given->keys.texts[row] = heading.keys.texts[row];
    gm_pins asked;
    GM_TRY(read_problem(given, &request->keys, &request->problem, error));
    if (is_stdin(gm_option_text(given, CONFIG)))
        return gm_invalid(error, "a source has one config: give --source or --config -, not both");
    GM_TRY(gm_pins_parse(gm_option_text(given, CONFIG), &asked, error));
    written.shape = request->problem.shape = request->source_shape;
    if (strcmp(gm_problem_text(&written).text, gm_problem_text(&request->problem).text) != 0 ||
        !gm_pins_allow(&asked, &pins.values))
        return gm_invalid(error,
                          "%s was generated for %s --config %s, and the options differ; leave "
                          "them out, or change its heading with its code",
                          path, gm_problem_arguments(&written).text,
                          gm_option_text(&heading, CONFIG));
    given->texts[CONFIG - FIRST_OPTION] = gm_option_text(&heading, CONFIG);
    request->source_arch = gpu.arch;
    return GEMMILL_OK;
}

/* Lists of configs are drawn by tile: those of configs always, and those that bench is given. */
static gemmill_status prepare_plot(const gm_command *command, gm_request *request,
                                   gemmill_error *error) {
    GM_TRY(gm_plot_check(request->plot, error));
    const char *measured = request->configs.count > 0 ? "us" : NULL;
    request->rows = gm_plot_rows_new(command->takes & GM_TAKES_TRIALS ? measured : "predicted_us");
    return request->rows ? GEMMILL_OK : gm_no_memory(error);
}

static gemmill_status read_work(const gm_command *command, gm_given *given, gm_request *request,
                                gemmill_error *error) {
    const bool searches = command->takes & GM_TAKES_SEARCH;
    if (gm_option_text(given, BUDGET))
        GM_TRY(read_budget(gm_option_text(given, BUDGET), &request->budget, error));
    if (gm_option_text(given, SOURCE))
        GM_TRY(read_source(command, given, request, error));
    GM_TRY(read_configs(command, given, request, error));
    if (command->takes & GM_TAKES_CONVERTED && gm_option_text(given, MODEL) &&
        !gm_option_text(given, OPERATION))
        GM_TRY(gm_request_read_converted(given, searches, request, error));
    else
        GM_TRY(read_shapes_and_problem(given, request, error));
    if (request->source.data && request->shapes.first_grouped.count)
        return gm_invalid(error, "a source has its groups compiled in; give shapes without any");
    if (!searches)
        keep_shard(request);
    GM_TRY(read_gpu(given, request, error));
    if (gm_option_text(given, SMS))
        GM_TRY(
            gm_parse_count("--sms", gm_option_text(given, SMS), 1, INT_MAX, &request->sms, error));
    request->gpu = gm_gpu_part(&request->gpu, request->sms);
    if (command->takes & (GM_TAKES_STAGES | GM_TAKES_TUNABLE_STAGES))
        GM_TRY(gm_request_list_stages(
            request, command->takes & GM_TAKES_TUNABLE_STAGES || request->configs.count > 0,
            error));
    if (request->source.data)
        GM_TRY(gm_source_file_check(request, error));
    if (request->plot)
        GM_TRY(prepare_plot(command, request, error));
    return gm_option_text(given, UNTUNED) ? GEMMILL_OK : open_tuning(searches, request, error);
}

static gemmill_status read_layer_work(bool profiles, gm_given *given, gm_request *request,
                                      gemmill_error *error) {
    gm_label size;
    request->problem.operation = &gm_gemm_op; /* a layer has the shapes of one */
    GM_TRY(read_gpu(given, request, error));
    GM_TRY(gm_layer_request_read(given, profiles, &request->gpu, &size, &request->layer, error));
    request->shapes.ungrouped = true;
    GM_TRY(gm_request_read_shapes(given, request, error));
    if (request->shapes.first_grouped.count)
        return gm_invalid(error, "these layers are dense, but the list has groups; for those use "
                                 "'gemmill bench gemm' or 'gemmill bench moe'");
    keep_shard(request);
    if (request->plot)
        GM_TRY(gm_plot_check(request->plot, error));
    const bool plans =
        profiles || request->layer.measures_gemms || request->layer.measures_ceilings;
    return plans && !gm_option_text(given, UNTUNED) ? open_tuning(false, request, error)
                                                    : GEMMILL_OK;
}

gemmill_status gm_request_parse(const gm_command *command, int argc, char **argv,
                                gm_request *request, gemmill_error *error) {
    *request = (gm_request){.problem.operation = &gm_gemm_op, .shard.count = 1, .sms = INT_MAX};
    gm_given given;
    GM_TRY(gm_options_parse(command, argc, argv, &given, error));
    request->style = gm_option_text(&given, JSON)  ? GM_JSON
                     : gm_option_text(&given, CSV) ? GM_CSV
                                                   : GM_TABLE;
    request->emulate = gm_option_text(&given, EMULATE);
    request->explain = gm_option_text(&given, EXPLAIN);
    request->no_check = gm_option_text(&given, NO_CHECK);
    request->once = gm_option_text(&given, ONCE);
    request->as_called = gm_option_text(&given, AS_CALLED);
    request->skewed = gm_option_text(&given, SKEWED);
    request->exhaustive = gm_option_text(&given, EXHAUSTIVE);
    request->output = gm_option_text(&given, OUTPUT);
    request->plot = gm_option_text(&given, PLOT);
    request->name = gm_option_text(&given, NAME);
    if (gm_option_text(&given, DEVICE))
        GM_TRY(gm_parse_count("--device", gm_option_text(&given, DEVICE), 0, INT_MAX,
                              &request->device, error));
    if (gm_option_text(&given, MERGE)) {
        request->merge_files = given.words;
        request->merge_count = given.word_count;
        return open_tuning(true, request, error);
    }
    if (gm_option_text(&given, SHARD))
        GM_TRY(read_shard(gm_option_text(&given, SHARD), &request->shard, error));
    if (command->takes & GM_TAKES_LAYER)
        return read_layer_work(command->takes & GM_TAKES_PROFILE, &given, request, error);
    return command->takes & GM_TAKES_PROBLEM ? read_work(command, &given, request, error)
                                             : GEMMILL_OK;
}

void gm_request_free(gm_request *request) {
    gm_shape_list_free(&request->shapes);
    gm_config_list_free(&request->configs);
    gm_text_free(&request->source);
    gm_text_free(&request->heading);
    gm_plot_rows_free(request->rows);
    if (request->tuning)
        gm_tuning_free(request->tuning);
    free(request->tuning);
}

gm_selector gm_request_selector(const gm_request *request) {
    return (gm_selector){request->tuning, &request->gpu, &request->pins, gm_print_warning, NULL};
}
