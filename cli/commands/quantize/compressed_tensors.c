#include "cli/commands/quantize/compressed_tensors.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands/quantize/architectures.h"

typedef struct scheme {
    const char *format;      /* ours, or NULL for INT4 */
    const char *storage;     /* what compressed-tensors calls a format */
    const char *weights;     /* its strategy for them */
    const char *activations; /* the same, or NULL where gemmill too leaves them in bf16 */
    const char *scale_dtype;
    bool has_experts; /* whether transformers decodes experts right as it stacks them */
} scheme;

static const scheme schemes[] = {
    {"fp8-row", "float-quantized", "channel", "token", NULL, true},
    {"fp8-tensor", "float-quantized", "tensor", "tensor", NULL, true},
    {"fp8-128x128", "float-quantized", "block", "group", NULL, false},
    {"int8-row", "int-quantized", "channel", "token", NULL, false},
    {"mxfp8", "mxfp8-quantized", "group", NULL, "torch.uint8", false},
    {"mxfp4", "mxfp4-pack-quantized", "group", NULL, "torch.uint8", true},
    {"nvfp4", "nvfp4-pack-quantized", "tensor_group", NULL, "torch.float8_e4m3fn", false},
};

/* By whether it has groups, and zero points, which transformers does not look for in experts. */
static const scheme int4_schemes[2][2] = {
    {{NULL, "pack-quantized", "channel", NULL, NULL, true},
     {NULL, "pack-quantized", "channel", NULL, NULL, false}},
    {{NULL, "pack-quantized", "group", NULL, NULL, true},
     {NULL, "pack-quantized", "group", NULL, NULL, false}},
};

static const scheme *scheme_for(const gm_format *format) {
    if (gm_is_int4(format))
        return &int4_schemes[format->block_columns > 0][format->zero_points];
    for (size_t i = 0; i < GM_COUNT(schemes); i++)
        if (strcmp(schemes[i].format, format->name) == 0)
            return &schemes[i];
    return NULL;
}

GM_PRINTF(1, 2) static gm_obstacle because(const char *format, ...) {
    gm_obstacle obstacle;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(obstacle.text, sizeof obstacle.text, format, arguments);
    va_end(arguments);
    return obstacle;
}

static const gm_obstacle none;

/* transformers ties the head unless it is told not to. */
static bool is_untied_head(const char *name, const json_t *config) {
    return strcmp(name, "lm_head.weight") == 0 &&
           json_is_false(json_object_get(config, "tie_word_embeddings"));
}

static gm_obstacle obstacle_in_tensor(const gm_cursor *at, const gm_format *format,
                                      const json_t *config, const char *renaming_type) {
    const char *name = at->tensor->name;
    if (at->decision->quantized_before)
        return because("'%.200s' was quantized before", name);
    if (at->decision->reason && !at->decision->usual_reason && renaming_type)
        return because("transformers renames the layers of %.60s, so it cannot be told that "
                       "'%.200s' is excluded",
                       renaming_type, name);
    if (at->decision->reason && gm_is_of_experts(at->tensor) && gm_ends_with(name, ".weight") &&
        at->tensor->rank == 2 && !gm_is_fp8(format->element))
        return because("transformers would look for experts in %s too, and drop those left",
                       format->name);
    if (at->decision->reason)
        return none;
    if (!gm_ends_with(name, ".weight") ||
        (at->decision->usual_reason && !is_untied_head(name, config)))
        return because("'%.200s' is cast, and may not be the weight of a plain linear layer", name);
    if (format->block_columns && at->tensor->shape[1] % format->block_columns != 0)
        return because(
            "compressed-tensors needs rows of whole blocks of %d, which '%.200s' lacks%s",
            format->block_columns, name,
            gm_is_int4(format) ? "; smaller groups may fit, and int4-row does" : "");
    if (at->tensor->slice.stack && !gm_type_with(config, GM_STACKS_EXPERTS) &&
        !gm_type_with(config, GM_STACKS_W1_W3_W2))
        return because("transformers has no scheme for the experts of this model, such as '%.200s'",
                       at->tensor->slice.stack);
    if (gm_is_of_experts(at->tensor) && !scheme_for(format)->has_experts)
        return because("transformers misreads experts in %s, though not in fp8-row", format->name);
    return none;
}

/* transformers decodes weights with scales of one byte to bf16, and INT4 to the type of its scales.
 * It converts tensors to the config's type, which makes them agree, but none that it renames. */
static bool would_mix_types(const gm_shards *shards, const gm_conversion *conversion,
                            const json_t *config) {
    bool renames = gm_may_rename(config);
    bool other_type = false;
    for (gm_cursor at = {0}; gm_next_tensor(shards, &at);) {
        renames |= gm_is_of_experts(at.tensor) || gm_ends_with(at.tensor->name, "Norm.gamma") ||
                   gm_ends_with(at.tensor->name, "embed_out.weight");
        if (at.decision->reason)
            continue;
        const gm_cast cast = gm_cast_for(conversion, at.tensor);
        other_type |=
            cast.wide != (gm_is_int4(cast.format) ? cast.format->scale : &gm_elements[GM_BF16]);
    }
    return renames && other_type;
}

gm_obstacle gm_find_obstacle(const gm_shards *shards, const gm_conversion *conversion,
                             const json_t *config) {
    const gm_cast *cast = &conversion->cast;
    const char *unknown = conversion->sparsity                      ? "sparse weights"
                          : cast->scale_layout == GM_BLOCKED_SCALES ? "blocked scales"
                          : cast->transpose || cast->both           ? "transposed weights"
                          : !scheme_for(cast->format)               ? cast->format->name
                                                                    : NULL;
    if (unknown)
        return because("transformers and vLLM share no scheme for %s", unknown);
    const char *type = gm_type_with(config, GM_NOT_LINEAR);
    if (type)
        return because("the layers of %.60s are not nn.Linear", type);
    if ((type = gm_type_with(config, GM_RESHAPES)))
        return because("transformers splits, joins, ties or widens the layers of %.60s", type);
    if (cast->format->scale->bytes == 1 && would_mix_types(shards, conversion, config))
        return because("transformers runs this model in %s only if IN is bf16", cast->format->name);
    if (gm_is_int4(cast->format) && would_mix_types(shards, conversion, config))
        return because("transformers runs this model in %s only if IN is bf16 or fp16, with scales "
                       "of the same type",
                       cast->format->name);
    const char *renaming_type = gm_type_with(config, GM_RENAMES_LAYERS);
    bool experts_cast = false;
    bool experts_left = false;
    for (gm_cursor at = {0}; gm_next_tensor(shards, &at);) {
        const gm_obstacle obstacle = obstacle_in_tensor(&at, cast->format, config, renaming_type);
        if (*obstacle.text)
            return obstacle;
        *(at.decision->reason ? &experts_left : &experts_cast) |= gm_is_of_experts(at.tensor);
    }
    return experts_cast && experts_left ? because("only some of the experts are cast") : none;
}

static json_t *arguments_of(const gm_format *format, const char *strategy, bool dynamic) {
    json_t *arguments =
        json_pack("{s:i,s:s,s:b,s:b,s:s}", "num_bits", gm_is_4_bit(format->element) ? 4 : 8, "type",
                  format->element->exponent_bits ? "float" : "int", "symmetric",
                  !format->zero_points, "dynamic", dynamic, "strategy", strategy);
    if (scheme_for(format)->scale_dtype)
        gm_json_set(arguments, "scale_dtype", json_string(scheme_for(format)->scale_dtype));
    if (gm_ends_with(strategy, "group"))
        gm_json_set(arguments, "group_size", json_integer(format->block_columns));
    if (strcmp(strategy, "block") == 0)
        gm_json_set(arguments, "block_structure",
                    json_pack("[i,i]", format->block_rows, format->block_columns));
    return arguments;
}

static json_t *config_of(const char *storage, json_t *ignore, json_t *group) {
    return json_pack("{s:s,s:s,s:s,s:{s:o},s:o}", "quant_method", "compressed-tensors", "format",
                     storage, "quantization_status", "compressed", "config_groups", "group_0",
                     group, "ignore", ignore);
}

json_t *gm_readable_config(const gm_shards *shards, const gm_conversion *conversion,
                           const gm_inventory *inventory, const json_t *config) {
    const gm_format *format = conversion->cast.format;
    const scheme *chosen = scheme_for(format);
    /* vLLM's head is no Linear, so it has to be named. */
    json_t *targets = json_pack("[s]", "Linear");
    for (gm_cursor at = {0}; gm_next_tensor(shards, &at);)
        if (!at.decision->reason && is_untied_head(at.tensor->name, config) &&
            json_array_size(targets) == 1)
            gm_json_append(targets, json_string("re:.*lm_head$"));
    return config_of(chosen->storage, gm_ignore_list(shards, inventory, config),
                     json_pack("{s:o,s:s,s:o,s:o}", "targets", targets, "format", chosen->storage,
                               "weights", arguments_of(format, chosen->weights, false),
                               "input_activations",
                               chosen->activations ? arguments_of(format, chosen->activations, true)
                                                   : json_null()));
}

/* transformers would pass over a quant_method of our own with a warning, and use codes as weights.
 * A type that compressed-tensors does not know is an error, which quotes it. */
json_t *gm_refusing_config(void) {
    return config_of("gemmill", json_array(),
                     json_pack("{s:[s],s:{s:s}}", "targets", "Linear", "weights", "type",
                               "only gemmill.load reads this checkpoint"));
}
