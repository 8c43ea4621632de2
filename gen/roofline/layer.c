#include "gen/roofline/layer.h"

#include "gen/cast/prologue_problem.h"
#include "gen/core/keys.h"
#include "gen/core/text.h"
#include "gen/gemm/gemm.h"
#include "gen/gemm/pairs.h"

static const char *const keys[GM_LAYER_KEYS] = {
    "m", "n", "k", "layer", "recipe", "mode", "estimator", "mx", "fuse", "inference", "sparse"};

static const gm_layer_kind kinds[] = {
    {"linear", GM_LINEAR, {{2048, 8192, 4096}}},
    {"ln_linear", GM_NORM_LINEAR, {{16384, 7168, 8192}}},
    {"norm_ffn_norm", GM_FEED_FORWARD, {{8192, 14336, 4096}}},
    {"norm_ffn_norm_small", GM_FEED_FORWARD, {{2048, 3072, 4096}}},
};

static const gm_recipe recipes[] = {
    {"tensorwise", .formats = {"fp8-tensor", "fp8-tensor", "fp8-tensor-e5m2"}},
    {"delayed", {"fp8-tensor", "fp8-tensor", "fp8-tensor-e5m2"}, .delayed = true},
    {"rowwise", {"fp8-row", "fp8-row", "fp8-row"}, .pow2 = true},
    {"rowwise_with_gw_hp",
     {"fp8-row", "fp8-row", "fp8-row"},
     .pow2 = true,
     .wide_weight_gradient = true},
    {"blockwise", .formats = {"fp8-1x128", "fp8-128x128", "fp8-1x128"}},
    {"mxfp8", .formats = {"mxfp8", "mxfp8", "mxfp8"}},
    {"mxfp4", .formats = {"mxfp4", "mxfp4", "mxfp4"}},
};

const gm_recipe *gm_recipe_listed(size_t index) {
    return index < GM_COUNT(recipes) ? &recipes[index] : NULL;
}

const char *const gm_mode_names[GM_MODES] = {"fwd_bwd", "fwd", "cast_only", "cast_with_to_blocked",
                                             "cast_only_dim0_dim1"};

const char *const gm_estimator_names[GM_ESTIMATORS] = {"gemmill", "torchao"};

const char *const gm_side_names[GM_SIDES] = {"lowp", "ref"};

const char *const gm_port_names[GM_PORTS] = {"x",  "w", "w2", "gain", "gain2", "dy",    "y",
                                             "dx", "q", "qt", "dw",   "dw2",   "dgain", "dgain2"};

const gm_format *gm_layer_format(const gm_layer *layer, gm_role role, bool fnuz) {
    const gm_format *format = gm_formats;
    gm_format_find(layer->recipe->formats[role], &format, NULL);
    if (role == GM_AS_ACTIVATION && layer->inference && layer->mx != GM_FOLDED)
        format = gm_usual_a(format);
    if (!fnuz || format->element->class != GM_CLASS_FP8 || gm_has_byte_scales(format))
        return format;
    const gm_format *twin = gm_formats;
    while (twin->element->class != GM_CLASS_FNUZ || twin->block_rows != format->block_rows ||
           twin->block_columns != format->block_columns)
        twin++;
    return twin;
}

gemmill_status gm_layer_resize(gm_layer *layer, const gm_shape *shape, gemmill_error *error) {
    for (int axis = 0; axis < GM_AXES; axis++) {
        const gm_extent extent = shape->axis[axis];
        const bool doubled = axis == GM_N && layer->kind->topology == GM_FEED_FORWARD;
        const int most = doubled ? GM_MAX_EXTENT / 2 : GM_MAX_EXTENT;
        if (extent.ranged || extent.low < 1 || extent.low > most)
            return gm_invalid(error, "%s=%s: in the layer %s it must be one number, from 1 to %d",
                              keys[axis], gm_extent_text(extent).text, layer->kind->name, most);
    }
    const int64_t hidden = shape->axis[GM_N].low;
    if (layer->kind->topology == GM_FEED_FORWARD && hidden % GM_PROLOGUE_RUN != 0)
        return gm_invalid(error, "n=%d: the hidden units of %s must be a multiple of %d; try %d",
                          (int)hidden, layer->kind->name, GM_PROLOGUE_RUN,
                          (int)gm_round_up(hidden, GM_PROLOGUE_RUN));
    if (layer->kind->topology != GM_LINEAR && shape->axis[GM_K].low > GM_MOST_NORM_COLUMNS)
        return gm_invalid(error, "k=%d: the norms of %s take at most %d features",
                          (int)shape->axis[GM_K].low, layer->kind->name, GM_MOST_NORM_COLUMNS);
    layer->size = gm_shape_largest(shape);
    return GEMMILL_OK;
}

static gemmill_status read_size(const char *const *texts, gm_layer *layer, gemmill_error *error) {
    gm_shape shape = gm_shape_of(layer->kind->size);
    for (int axis = 0; axis < GM_AXES; axis++)
        if (texts[axis])
            GM_TRY(gm_extent_parse(keys[axis], texts[axis], &shape.axis[axis], error));
    return gm_layer_resize(layer, &shape, error);
}

static gemmill_status read_flags(const char *const *texts, gm_layer *layer, gemmill_error *error) {
    bool *const flags[GM_LAYER_KEYS] = {[GM_LAYER_FUSE] = &layer->fuse,
                                        [GM_LAYER_INFERENCE] = &layer->inference,
                                        [GM_LAYER_SPARSE] = &layer->sparse};
    for (int key = 0; key < GM_LAYER_KEYS; key++)
        if (flags[key] && texts[key])
            GM_TRY(gm_parse_flag(keys[key], texts[key], flags[key], error));
    return GEMMILL_OK;
}

static gemmill_status read_mx(const char *text, gm_layer *layer, gemmill_error *error) {
    gm_problem problem = {0};
    GM_TRY(gm_key_read(gm_key_find("mx", GM_GEMM_KEYS), text, &problem, error));
    layer->mx = problem.mx;
    if (!gm_has_byte_scales(gm_layer_format(layer, GM_AS_WEIGHT, false)))
        return gm_invalid(error, "'mx' applies to mxfp8 and mxfp4, not to %s; leave it out",
                          layer->recipe->name);
    return GEMMILL_OK;
}

static gemmill_status check_options(const gm_layer *layer, gemmill_error *error) {
    const char *mode = gm_mode_names[layer->mode];
    if (layer->inference && layer->mode != GM_MODE_FWD)
        return gm_invalid(error, "inference is a forward pass, so its mode is fwd, not %s", mode);
    if (layer->mode == GM_MODE_BLOCKED &&
        !gm_has_byte_scales(gm_layer_format(layer, GM_AS_WEIGHT, false)))
        return gm_invalid(error, "%s lays out one-byte scales, which %s does not have; try mxfp8",
                          mode, layer->recipe->name);
    if (layer->mx == GM_FOLDED && gm_layer_only_casts(layer))
        return gm_invalid(error, "'mx' says how to multiply, which %s does not do; leave it out",
                          mode);
    if (layer->inference && layer->recipe->wide_weight_gradient)
        return gm_invalid(error, "inference has no weight gradient to keep in bf16; use rowwise");
    if (layer->sparse && !layer->inference)
        return gm_invalid(error, "'sparse' needs 'inference': the transpose of 2:4 weights is not "
                                 "2:4, so a backward pass cannot use them");
    if (layer->sparse && gm_layer_format(layer, GM_AS_WEIGHT, false)->block_columns)
        return gm_invalid(error, "2:4 weights cannot have the block scales of %s; try rowwise",
                          layer->recipe->name);
    return GEMMILL_OK;
}

static const char *text_or(const char *text, const char *otherwise) {
    return text ? text : otherwise;
}

gemmill_status gm_layer_read(const char *const texts[GM_LAYER_KEYS], gm_layer *layer,
                             gemmill_error *error) {
    int choice;
    *layer = (gm_layer){.fuse = true};
    GM_TRY(
        GM_PARSE_CHOICE("layer", text_or(texts[GM_LAYER_KIND], "linear"), kinds, &choice, error));
    layer->kind = &kinds[choice];
    GM_TRY(GM_PARSE_CHOICE("recipe", text_or(texts[GM_LAYER_RECIPE], "rowwise"), recipes, &choice,
                           error));
    layer->recipe = &recipes[choice];
    GM_TRY(GM_PARSE_CHOICE("estimator", text_or(texts[GM_LAYER_ESTIMATOR], "gemmill"),
                           gm_estimator_names, &choice, error));
    layer->estimator = (gm_estimator)choice;
    GM_TRY(read_size(texts, layer, error));
    GM_TRY(read_flags(texts, layer, error));
    GM_TRY(GM_PARSE_CHOICE("mode",
                           text_or(texts[GM_LAYER_MODE], layer->inference ? "fwd" : "fwd_bwd"),
                           gm_mode_names, &choice, error));
    layer->mode = (gm_mode)choice;
    if (texts[GM_LAYER_MX])
        GM_TRY(read_mx(texts[GM_LAYER_MX], layer, error));
    return check_options(layer, error);
}

gemmill_status gm_layer_parse(const char *text, gm_layer *layer, gemmill_error *error) {
    gm_value values[GM_LAYER_KEYS];
    const char *texts[GM_LAYER_KEYS];
    GM_TRY(gm_parse_pairs("layer", text, keys, GM_LAYER_KEYS, values, error));
    for (int key = 0; key < GM_LAYER_KEYS; key++)
        texts[key] = gm_value_or(&values[key], NULL);
    for (int axis = 0; axis < GM_AXES && !texts[GM_LAYER_KIND]; axis++)
        if (!texts[axis])
            return gm_invalid(error,
                              "the layer lacks '%s'; give m=M,n=N,k=K, or name one that has "
                              "a default size, as in layer=linear",
                              keys[axis]);
    return gm_layer_read(texts, layer, error);
}

gm_label gm_layer_title(const gm_layer *layer) {
    gm_label title = {""};
    gm_append(title.text, sizeof title.text, "%s, %s%s, %s%s%s", layer->kind->name,
              layer->recipe->name, layer->mx == GM_FOLDED ? " folded" : "",
              layer->inference ? "inference" : gm_mode_names[layer->mode],
              layer->sparse ? ", 2:4" : "", layer->fuse ? "" : ", not fused");
    return title;
}
