/* The model that torchao publishes for training a linear layer, so that its figures carry over. */
#include <string.h>

#include "gen/core/parse.h"
#include "gen/roofline/estimate.h"

enum { MOST_CASTS = 4, MX_BLOCK = 32, BF16_BYTES = 2 };

/* The bytes that each cast kernel moves for an element. A kernel that moves none is launched too.
 */
typedef struct casts {
    int count;
    double bytes[MOST_CASTS];
} casts;

#define TILED(elements)                                                                            \
    {                                                                                              \
        2, {                                                                                       \
            3 + 4.0 / (elements), 3 + 4.0 / (elements)                                             \
        }                                                                                          \
    }

static const struct recipe {
    const char *name;
    casts tokens; /* the input, and the output's gradient */
    casts weight;
} recipes[] = {
    {"tensorwise", {3, {2, 0, 4}}, {4, {2, 0, 3, 3}}},
    {"rowwise", {2, {5, 3}}, {3, {3, 4, 3}}},
    {"rowwise_with_gw_hp", {1, {3}}, {3, {3, 0, 3}}},
    {"blockwise", TILED(128), TILED(128 * 128)},
    {"mxfp8", {2, {3, 3}}, {2, {3, 3}}},
    {"mxfp4", {2, {2.5, 2.5}}, {2, {2.5, 2.5}}},
};

/* torchao's H100 is a variant with slower memory. */
static const double h100_tbps = 2.4;

void gm_torchao_figures(const gm_gpu_spec *spec, double figures[GM_FIGURES]) {
    const gm_gpu *gpu = &spec->gpu;
    const double defaults[GM_FIGURES] = {
        [GM_BF16_TFLOPS] = gpu->bf16_tflops,
        [GM_FP8_TFLOPS] = gm_gpu_architecture(gpu)->fp8 == GM_CLASS_NONE ? 0 : gpu->byte_tflops,
        [GM_FP4_TFLOPS] = gpu->fp4_tflops,
        [GM_TBPS] = strcmp(gpu->name, "h100") == 0 ? h100_tbps : gpu->terabytes_per_second,
        [GM_BF16_SHARE] = 0.78,
        [GM_LOWP_SHARE] = 0.78,
        [GM_BANDWIDTH_SHARE] = 0.92,
        [GM_LAUNCH_US] = 2,
    };
    for (gm_figure figure = 0; figure < GM_FIGURES; figure++)
        figures[figure] = gm_gpu_spec_figure(spec, figure, defaults[figure]);
}

static double moving_seconds(const double *figures, double bytes) {
    return gm_larger(bytes / (1e12 * figures[GM_TBPS] * figures[GM_BANDWIDTH_SHARE]),
                     1e-6 * figures[GM_LAUNCH_US]);
}

static gm_figure peak_of(const gm_format *format) {
    return gm_is_4_bit(format->element) ? GM_FP4_TFLOPS : GM_FP8_TFLOPS;
}

/* Of a GEMM that sums along `k`; in bf16 if `format` is NULL. */
static double one_gemm_seconds(const double *figures, const gm_format *format, int64_t m, int64_t n,
                               int64_t k) {
    const int64_t read = (m + n) * k;
    const int64_t scales = format && gm_has_byte_scales(format) ? read / MX_BLOCK : 0;
    const double element_bytes = !format ? BF16_BYTES : gm_is_4_bit(format->element) ? 0.5 : 1;
    const double results = (double)(m * n);
    const double rate = format ? figures[peak_of(format)] * figures[GM_LOWP_SHARE]
                               : figures[GM_BF16_TFLOPS] * figures[GM_BF16_SHARE];
    return gm_larger(2 * results * (double)k / (1e12 * rate),
                     moving_seconds(figures, element_bytes * ((double)read + (double)scales) +
                                                 BF16_BYTES * results));
}

static double gemm_seconds(const double *figures, const gm_layer *layer, const gm_format *format) {
    const int64_t m = layer->size.axis[GM_M];
    const int64_t n = layer->size.axis[GM_N];
    const int64_t k = layer->size.axis[GM_K];
    return one_gemm_seconds(figures, format, m, n, k) + one_gemm_seconds(figures, format, m, k, n) +
           one_gemm_seconds(figures, layer->recipe->wide_weight_gradient ? NULL : format, n, k, m);
}

/* When fused, the first kernel is handed its input by the operation before it. */
static double cast_seconds(const double *figures, const casts *kernels, int64_t elements,
                           bool fused) {
    double seconds = 0;
    for (int i = 0; i < kernels->count; i++)
        seconds += moving_seconds(
            figures, (double)elements * (kernels->bytes[i] - (fused && i == 0 ? BF16_BYTES : 0)));
    return seconds;
}

static gemmill_status find_recipe(const gm_layer *layer, const struct recipe **recipe,
                                  gemmill_error *error) {
    const char *beyond = layer->kind->topology != GM_LINEAR ? layer->kind->name
                         : layer->inference                 ? "inference"
                         : layer->mode != GM_MODE_FWD_BWD   ? gm_mode_names[layer->mode]
                         : layer->mx == GM_FOLDED           ? "folded MX"
                                                            : NULL;
    if (beyond)
        return gm_invalid(error,
                          "the torchao estimator models a linear layer, forward and backward, and "
                          "not %s; use the gemmill estimator",
                          beyond);
    int index;
    GM_TRY(GM_PARSE_CHOICE("recipe for the torchao estimator", layer->recipe->name, recipes, &index,
                           error));
    *recipe = &recipes[index];
    return GEMMILL_OK;
}

gemmill_status gm_torchao_estimate(const gm_layer *layer, const gm_gpu_spec *spec,
                                   gemmill_estimate *estimate, gemmill_error *error) {
    const struct recipe *recipe;
    GM_TRY(find_recipe(layer, &recipe, error));
    double figures[GM_FIGURES];
    gm_torchao_figures(spec, figures);
    const gm_format *format = gm_layer_format(layer, GM_AS_WEIGHT, false);
    if (figures[peak_of(format)] == 0)
        return gm_invalid(error, "the %s has no %s peak, which %s needs; try the b200, or give %s",
                          spec->gpu.name, gm_is_4_bit(format->element) ? "FP4" : "FP8",
                          recipe->name, gm_figure_keys[peak_of(format)]);
    if (spec->given[GM_FP4_TFLOPS] == 0 && spec->gpu.fp4_tflops == 0 && gm_has_byte_scales(format))
        estimate->warning = "the torchao estimator assumes MX instructions, which this GPU lacks; "
                            "the gemmill estimator models it without them";
    const int64_t *size = layer->size.axis;
    estimate->bf16_gemm_s = gemm_seconds(figures, layer, NULL);
    estimate->lowp_gemm_s = gemm_seconds(figures, layer, format);
    estimate->overhead_s =
        cast_seconds(figures, &recipe->tokens, size[GM_M] * size[GM_K], layer->fuse) +
        cast_seconds(figures, &recipe->weight, size[GM_N] * size[GM_K], false) +
        cast_seconds(figures, &recipe->tokens, size[GM_M] * size[GM_N], layer->fuse);
    return GEMMILL_OK;
}
