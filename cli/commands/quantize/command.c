#include <stdlib.h>
#include <string.h>

#include "cli/commands/quantize/checkpoint.h"
#include "cli/commands/quantize/gpu.h"
#include "cli/key_options.h"
#include "cli/request.h"
#include "gen/cast/problem.h"
#include "gen/core/sparsity.h"

/* In the order of `options`. argp takes keys below 256 for short options. */
enum { FORMAT = 256, SCALE, SPARSE, PRUNE, INCLUDE, EXCLUDE, FORCE, JSON, CSV, END };

static const struct argp_option options[] = {
    {"format", FORMAT, "F", 0,
     "fp8-row (default), fp8-tensor, fp8-1x128 or fp8-128x128, each also with -e5m2 or -fnuz; "
     "int8-row; mxfp8, mxfp8-e5m2, mxfp6-e2m3, mxfp6-e3m2, mxfp4; nvfp4; int4-g128, int4-g64, "
     "int4-g32 or int4-row, each also with -zp (their scales are fp16 for fp16 weights, unless "
     "--scale-dtype is given); with --sparse, also bf16 or fp16",
     1},
    {"scale", SCALE, "S", 0, "For fp8-tensor: use this scale (value = element * S)", 1},
    {"sparse", SPARSE, NULL, 0,
     "Store two values of each four along a row, and where they were. Weights with more nonzeros "
     "are refused",
     1},
    {"prune", PRUNE, NULL, 0, "With --sparse: keep the two largest of each four, and drop the rest",
     1},
    {"include", INCLUDE, "PATTERN", 0,
     "Cast these tensors, even if they are embeddings, lm_head or MoE routers", 2},
    {"exclude", EXCLUDE, "PATTERN", 0, "Copy these tensors as they are", 2},
    {"force", FORCE, NULL, 0, "Replace OUT if it is a file", 3},
    {"json", JSON, NULL, 0, "Print one JSON object a tensor", 3},
    {"csv", CSV, NULL, 0, "Print CSV", 3},
    {0}};

typedef struct given {
    gm_quantize_request request;
    gm_settings cast;
    const char *texts[END - FORMAT]; /* NULL if absent */
} given;

static const char *text_of(const given *self, int option) {
    return self->texts[option - FORMAT];
}

static void take_path(struct argp_state *state, const char *argument,
                      gm_quantize_request *request) {
    if (state->arg_num > 1)
        argp_error(state, "unexpected argument '%s'; for several shards, give their folder",
                   argument);
    if (!*argument)
        argp_error(state, "%s is empty", state->arg_num ? "OUT" : "IN");
    if (strcmp(argument, "-") == 0)
        argp_error(state, "%s is '-', but a checkpoint cannot pass through a pipe; name a file",
                   state->arg_num ? "OUT" : "IN");
    *(state->arg_num ? &request->output : &request->input) = argument;
}

static error_t take(int key, char *argument, struct argp_state *state) {
    given *self = state->input;
    gm_quantize_request *request = &self->request;
    if (key == INCLUDE || key == EXCLUDE) {
        gm_pattern *pattern = &request->patterns[request->pattern_count++];
        pattern->include = key == INCLUDE;
        gm_take_once(state, options[key - FORMAT].name, argument, &pattern->text);
        return 0;
    }
    if (key >= FORMAT && key < END) {
        gm_take_once(state, options[key - FORMAT].name, argument, &self->texts[key - FORMAT]);
        return 0;
    }
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &self->cast;
        return 0;
    case ARGP_KEY_ARG:
        take_path(state, argument, request);
        return 0;
    case ARGP_KEY_END:
        if (!request->output)
            argp_error(state, "give IN and OUT, such as: model.safetensors model-fp8.safetensors");
        if (text_of(self, JSON) && text_of(self, CSV))
            argp_error(state, "give --json or --csv, not both");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static gemmill_status read_cast(const given *self, const char *format, gm_conversion *conversion,
                                gemmill_error *error) {
    gm_settings keys = self->cast;
    keys.given_scale_name = "scale";
    gm_set(&keys, "format", format);
    if (text_of(self, SCALE)) {
        GM_TRY(gm_parse_magnitude("scale", text_of(self, SCALE), &conversion->given_scale, error));
        gm_set(&keys, "given-scale", "1");
    }
    gm_problem problem;
    GM_TRY(gm_problem_make(&gm_cast_op, gm_empty_shape(GM_MATRIX_AXES), &keys, &problem, error));
    conversion->cast = problem.cast;
    conversion->fixed_scale_type = problem.scale_type != NULL;
    return GEMMILL_OK;
}

/* Without scales, only the options that transpose a matrix mean anything. */
static gemmill_status read_unscaled(const given *self, const gm_format *format,
                                    gm_conversion *conversion, gemmill_error *error) {
    const char *option = text_of(self, SCALE) ? "scale" : NULL;
    for (const gm_key *key = gm_keys; key->name && !option; key++)
        if (key->help && gm_setting(&self->cast, key->name) &&
            strcmp(key->name, "transpose") != 0 && strcmp(key->name, "both") != 0)
            option = gm_key_option(key);
    if (option)
        return gm_invalid(error, "--%s applies to scales, and %s has none: leave it out", option,
                          format->name);
    GM_TRY(read_cast(self, NULL, conversion, error));
    conversion->cast.format = format;
    return GEMMILL_OK;
}

static gemmill_status read_conversion(const given *self, gm_conversion *conversion,
                                      gemmill_error *error) {
    if (text_of(self, PRUNE) && !text_of(self, SPARSE))
        return gm_invalid(error, "--prune needs --sparse, as in: --sparse --prune");
    if (text_of(self, PRUNE) && gm_setting(&self->cast, "both"))
        return gm_invalid(error, "--prune does not go with --both: a matrix and its transpose "
                                 "would lose different values; leave one out");
    conversion->sparsity = text_of(self, PRUNE)    ? GM_SPARSE_BY_PRUNING
                           : text_of(self, SPARSE) ? GM_SPARSE_AS_GIVEN
                                                   : GM_NOT_SPARSE;
    if (text_of(self, SPARSE) && text_of(self, FORMAT)) {
        const gm_format *format;
        GM_TRY(gm_format_find(text_of(self, FORMAT), &format, error));
        GM_TRY(gm_check_sparse_format(format, error));
        if (format->scaling == GM_UNSCALED)
            return read_unscaled(self, format, conversion, error);
    }
    return read_cast(self, text_of(self, FORMAT), conversion, error);
}

static gemmill_status run(int argc, char **argv, given *self, gemmill_error *error) {
    struct argp_option key_options[GM_MAX_KEYS];
    const struct argp keys = gm_key_argp(GM_QUANTIZE_KEYS, 1, key_options);
    const struct argp_child children[] = {{&keys, 0, NULL, 0}, {0}};
    const struct argp parser = {
        .options = options,
        .parser = take,
        .args_doc = "IN OUT",
        .doc = GM_QUANTIZE_SUMMARY
        " IN and OUT are both files, or both folders."
        "\vThe weights of linear layers are cast, but for the head and MoE routers; the rest is "
        "copied. A model's folder becomes a compressed-tensors checkpoint where it can. A PATTERN "
        "is a part of a tensor's name or, if it has * ? "
        "or [, a glob for the whole name. Give as many as needed: the last that matches decides.",
        .children = children};
    gm_quantize_request *request = &self->request;
    argp_err_exit_status = GEMMILL_INVALID;
    if (!request->patterns || argp_parse(&parser, argc, argv, 0, NULL, self) != 0)
        return gm_no_memory(error);
    request->force = text_of(self, FORCE) != NULL;
    request->style = text_of(self, JSON) ? GM_JSON : text_of(self, CSV) ? GM_CSV : GM_TABLE;
    GM_TRY(read_conversion(self, &request->conversion, error));
    gm_gpu_caster caster;
    gm_gpu_caster_open(&caster, NULL);
    request->caster = &caster.caster;
    const gemmill_status status = gm_quantize_checkpoint(request, error);
    request->caster = NULL;
    gm_gpu_caster_close(&caster);
    return status;
}

gemmill_status gm_run_quantize(int argc, char **argv) {
    given self = {.request.patterns = calloc((size_t)argc, sizeof(gm_pattern))};
    gemmill_error error;
    const gemmill_status status = run(argc, argv, &self, &error);
    free(self.request.patterns);
    if (status == GEMMILL_OK)
        return GEMMILL_OK;
    gm_make_printable(error.message);
    gm_complain(&error);
    gm_resend_signal();
    return status;
}
