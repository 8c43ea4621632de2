#include "gen/roofline/estimate.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/bound.h"
#include "gen/core/parse.h"
#include "gen/core/text.h"
#include "gen/operations.h"

const char *const gm_figure_keys[GM_FIGURES] = {
    "bf16-tflops", "fp8-tflops", "fp4-tflops",      "tbps",
    "bf16-share",  "lowp-share", "bandwidth-share", "launch-us"};

/* Wide enough for any GPU, and narrow enough to catch the wrong unit. A share may pass 1: GPUs
 * boost past their data sheets. */
static const struct {
    double least, most;
    const char *meaning;
} limits[GM_FIGURES] = {
    [GM_BF16_TFLOPS] = {1e-2, 1e6, "dense TFLOP/s, such as 989"},
    [GM_FP8_TFLOPS] = {1e-2, 1e6, "dense TFLOP/s, such as 1979"},
    [GM_FP4_TFLOPS] = {1e-2, 1e6, "dense TFLOP/s, such as 9000"},
    [GM_TBPS] = {1e-3, 100, "TB/s, such as 3.35"},
    [GM_BF16_SHARE] = {1e-6, 2, "a share of the peak, such as 0.7"},
    [GM_LOWP_SHARE] = {1e-6, 2, "a share of the peak, such as 0.7"},
    [GM_BANDWIDTH_SHARE] = {1e-6, 2, "a share of the bandwidth, such as 0.92"},
    [GM_LAUNCH_US] = {1e-3, 1e4, "microseconds, such as 2"},
};

static gemmill_status read_figure(int key, const char *text, double *value, gemmill_error *error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return gm_no_memory(error);
    char *end;
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    if (*end || !(*value >= limits[key].least && *value <= limits[key].most))
        return gm_invalid(error, "%s=%.80s: expected %s, from %g to %g", gm_figure_keys[key], text,
                          limits[key].meaning, limits[key].least, limits[key].most);
    return GEMMILL_OK;
}

gemmill_status gm_gpu_spec_read(const gm_gpu *gpu, const char *const texts[GM_FIGURES],
                                gm_gpu_spec *spec, gemmill_error *error) {
    *spec = (gm_gpu_spec){.gpu = *gpu};
    for (int key = 0; key < GM_FIGURES; key++)
        if (texts[key])
            GM_TRY(read_figure(key, texts[key], &spec->given[key], error));
    spec->gpu.bf16_tflops = gm_gpu_spec_figure(spec, GM_BF16_TFLOPS, gpu->bf16_tflops);
    spec->gpu.byte_tflops = gm_gpu_spec_figure(spec, GM_FP8_TFLOPS, gpu->byte_tflops);
    spec->gpu.terabytes_per_second = gm_gpu_spec_figure(spec, GM_TBPS, gpu->terabytes_per_second);
    return GEMMILL_OK;
}

gemmill_status gm_gpu_spec_parse(const char *text, gm_gpu_spec *spec, gemmill_error *error) {
    gm_gpu gpu = gm_gpu_default();
    const size_t first = text ? strcspn(text, ",") : 0;
    if (first > 0 && !memchr(text, '=', first)) {
        gm_value name = {""};
        gm_append(name.text, sizeof name.text, "%.*s", (int)gm_min((int64_t)first, GM_VALUE_SIZE),
                  text);
        GM_TRY(gm_gpu_find(name.text, &gpu, error));
        text += first + (text[first] == ',');
    }
    gm_value values[GM_FIGURES];
    const char *texts[GM_FIGURES];
    GM_TRY(gm_parse_pairs("GPU", text, gm_figure_keys, GM_FIGURES, values, error));
    for (int key = 0; key < GM_FIGURES; key++)
        texts[key] = gm_value_or(&values[key], NULL);
    return gm_gpu_spec_read(&gpu, texts, spec, error);
}

void gm_estimate_conclude(gemmill_estimate *estimate) {
    const double bf16 = estimate->bf16_gemm_s + estimate->other_s;
    const double lowp = estimate->lowp_gemm_s + estimate->other_s + estimate->overhead_s;
    estimate->speedup = bf16 / lowp;
}

gemmill_status gm_estimate(const gm_layer *layer, const gm_gpu_spec *spec,
                           gemmill_estimate *estimate, gemmill_error *error) {
    if (gm_layer_only_casts(layer))
        return gm_invalid(error,
                          "%s has nothing in bf16 to gain on; an estimate's mode is fwd_bwd or fwd",
                          gm_mode_names[layer->mode]);
    gemmill_estimate result = {0};
    GM_TRY((layer->estimator == GM_TORCHAO ? gm_torchao_estimate
                                           : gm_own_estimate)(layer, spec, &result, error));
    gm_estimate_conclude(&result);
    *estimate = result;
    return GEMMILL_OK;
}

void gm_estimate_figures(const gm_layer *layer, const gm_gpu_spec *spec,
                         double figures[GM_FIGURES]) {
    (layer->estimator == GM_TORCHAO ? gm_torchao_figures : gm_own_figures)(spec, figures);
}

gemmill_status gemmill_roofline_layer(const char *layer, const char *gpu,
                                      gemmill_estimate *estimate, gemmill_error *error) {
    if (!estimate)
        return gm_invalid(error, "gemmill_roofline_layer needs a place for the estimate");
    gm_layer parsed;
    gm_gpu_spec spec;
    GM_TRY(gm_layer_parse(layer, &parsed, error));
    GM_TRY(gm_gpu_spec_parse(gpu, &spec, error));
    return gm_estimate(&parsed, &spec, estimate, error);
}

static gemmill_recipe_info describe_recipe(const gm_recipe *recipe, const gm_gpu *gpu) {
    const gm_layer layer = {.recipe = recipe};
    const bool fnuz = gm_gpu_architecture(gpu)->fp8 == GM_CLASS_FNUZ;
    return (gemmill_recipe_info){.name = recipe->name,
                                 .activation =
                                     gm_layer_format(&layer, GM_AS_ACTIVATION, fnuz)->name,
                                 .weight = gm_layer_format(&layer, GM_AS_WEIGHT, fnuz)->name,
                                 .gradient = gm_layer_format(&layer, GM_AS_GRADIENT, fnuz)->name,
                                 .pow2 = recipe->pow2,
                                 .delayed = recipe->delayed,
                                 .wide_weight_gradient = recipe->wide_weight_gradient};
}

gemmill_status gemmill_recipes(const char *gpu, gemmill_recipe_info *recipes, size_t capacity,
                               size_t *count, gemmill_error *error) {
    if (!count)
        return gm_invalid(error, "gemmill_recipes needs a place for the count");
    gm_gpu_spec spec;
    GM_TRY(gm_gpu_spec_parse(gpu, &spec, error));
    for (*count = 0; gm_recipe_listed(*count); ++*count)
        if (recipes && *count < capacity)
            recipes[*count] = describe_recipe(gm_recipe_listed(*count), &spec.gpu);
    return GEMMILL_OK;
}

gemmill_status gemmill_roofline_problem(const char *problem, const char *gpu, gemmill_bound *bound,
                                        gemmill_error *error) {
    if (!bound)
        return gm_invalid(error, "gemmill_roofline_problem needs a place for the bound");
    gm_problem parsed;
    gm_gpu_spec spec;
    GM_TRY(gm_problem_parse(problem, &parsed, error));
    GM_TRY(gm_gpu_spec_parse(gpu, &spec, error));
    for (int axis = 0; axis < GM_AXES; axis++)
        if (parsed.shape.axis[axis].ranged)
            return gm_invalid(error, "a roofline is for one size, and %s has a range",
                              gm_shape_text(&parsed.shape).text);
    for (gm_figure figure = 0; figure < GM_FIGURES; figure++)
        if (spec.given[figure] > 0 && (figure == GM_FP4_TFLOPS || figure >= GM_BF16_SHARE))
            return gm_invalid(
                error,
                "a problem's roofline takes bf16-tflops, fp8-tflops and tbps; leave out '%s'",
                gm_figure_keys[figure]);
    parsed = gm_problem_on(&parsed, &spec.gpu);
    if (parsed.operation == &gm_gemm_op && spec.given[GM_FP8_TFLOPS] == 0)
        GM_TRY(gm_gpu_accepts(&spec.gpu, gm_multiplied_a(&parsed), error));
    const gm_roofline roofline =
        gm_roofline_of(&parsed, gm_shape_largest(&parsed.shape), &spec.gpu);
    *bound = (gemmill_bound){
        .operations = roofline.operations, .bytes = roofline.bytes, .seconds = roofline.seconds};
    return GEMMILL_OK;
}
