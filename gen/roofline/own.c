/* gemmill's estimator: a time for each kernel of a layer's program. The constants are fitted to
 * the shapes of docs/benchmarks.md and to the layers of gemmill profile, unless they say otherwise.
 */
#include <stdlib.h>
#include <string.h>

#include "gen/roofline/estimate.h"

/* Shares of the data sheet's peaks. The first row also stands in for GPUs that have none.
 * GEMMs have the shares of a layer's step on an H100. Timed alone, they reach about 0.67. */
static const struct ceilings {
    const char *gpu;
    double bf16, lowp;
    double mixed; /* of the bandwidth, for a kernel that writes about half as much as it reads */
    double reading;
} shipped[] = {
    {"h100", 0.74, 0.71, 0.925, 0.93},
    {"h200", 0.74, 0.71, 0.815, 0.90},
};

static const double launch_us = 2.1;
static const double peer_launches = 1.65; /* what cuBLASLt's start costs, in our launches */
static const double idle_launches = 0.5;  /* assumed, for a kernel that moves next to nothing */
static const double idle_bytes = 4096;
static const double epilogue_k = 210;    /* a tile's start and end cost as much as this much K */
static const double interference = 0.26; /* how badly two limits hide each other when equal */

/* Speeds, against the plain case. */
static const double both_ways_speed = 0.92;
static const double both_ways_blocks_speed = 0.85; /* with a scale for each block to store */
static const double fast_speed = 1.02;             /* as the Hopper kernel's cost model has it */
static const double dequantizing_speed = 0.88;
static const double sparse_speed = 1.3;

/* Dequantizing weights takes as long as multiplying them by this many tokens. */
static const double dequantizing_tokens = 95;

/* NULL if none are shipped. */
static const struct ceilings *find_ceilings(const gm_gpu *gpu) {
    for (size_t i = 0; i < GM_COUNT(shipped); i++)
        if (strcmp(shipped[i].gpu, gpu->name) == 0)
            return &shipped[i];
    return NULL;
}

static const struct ceilings *ceilings_of(const gm_gpu *gpu) {
    return find_ceilings(gpu) ? find_ceilings(gpu) : shipped;
}

/* Off Hopper, the portable kernel has only the instructions of single warps. */
static double reach(const gm_gpu *gpu) {
    const gm_architecture *architecture = gm_gpu_architecture(gpu);
    return strcmp(gpu->arch, "sm_90a") == 0 ? 1 : architecture->warp_mma_share;
}

void gm_own_figures(const gm_gpu_spec *spec, double figures[GM_FIGURES]) {
    const gm_gpu *gpu = &spec->gpu;
    const struct ceilings *ceilings = ceilings_of(gpu);
    const double defaults[GM_FIGURES] = {
        [GM_BF16_TFLOPS] = gpu->bf16_tflops,
        [GM_FP8_TFLOPS] = gm_gpu_architecture(gpu)->fp8 == GM_CLASS_NONE ? 0 : gpu->byte_tflops,
        [GM_TBPS] = gpu->terabytes_per_second,
        [GM_BF16_SHARE] = ceilings->bf16,
        [GM_LOWP_SHARE] = ceilings->lowp * reach(gpu),
        [GM_BANDWIDTH_SHARE] = ceilings->mixed,
        [GM_LAUNCH_US] = launch_us,
    };
    for (gm_figure figure = 0; figure < GM_FIGURES; figure++)
        figures[figure] = gm_gpu_spec_figure(spec, figure, defaults[figure]);
}

static double computing_seconds(const gm_call *call, const gm_effort *effort,
                                const gm_gpu_spec *spec, const double *figures) {
    const gm_problem *problem = &call->problem;
    const double peak = gm_gpu_peak(&spec->gpu, effort->element);
    if (call->runner == GM_BY_PEER)
        return effort->operations / (peak * figures[GM_BF16_SHARE]);
    const bool dequantizes = effort->element->bytes > problem->b->element->bytes;
    const double speed = (problem->accumulation == GM_FAST ? fast_speed : 1) *
                         (dequantizes ? dequantizing_speed : 1) *
                         (problem->sparse ? sparse_speed : 1);
    const gm_size size = gm_call_size(call);
    const double slowdown =
        (1 + epilogue_k / (double)size.axis[GM_K]) *
        gm_larger(1, dequantizes * dequantizing_tokens / (double)size.axis[GM_M]);
    return effort->operations * slowdown / (peak * figures[GM_LOWP_SHARE] * speed);
}

static double casting_speed(const gm_call *call, const gm_effort *effort) {
    const gm_cast *cast = &call->problem.cast;
    if (!cast->both || effort->stage)
        return 1;
    return cast->format->block_columns ? both_ways_blocks_speed : both_ways_speed;
}

double gm_own_kernel_seconds(const gm_call *call, const gm_effort *effort,
                             const gm_gpu_spec *spec) {
    double figures[GM_FIGURES];
    gm_own_figures(spec, figures);
    const double launch = 1e-6 * figures[GM_LAUNCH_US];
    const double bytes = effort->read + effort->written;
    const bool mixed = effort->written > 0 && !effort->element;
    const struct ceilings *ceilings = ceilings_of(&spec->gpu);
    const double speed = mixed ? casting_speed(call, effort) : ceilings->reading / ceilings->mixed;
    const double moving = bytes / (1e12 * figures[GM_TBPS] * figures[GM_BANDWIDTH_SHARE] * speed);
    if (!effort->element)
        return moving + launch * (bytes < idle_bytes ? idle_launches : 1);
    const double computing = computing_seconds(call, effort, spec, figures);
    const double longer = gm_larger(computing, moving);
    const double ratio = (computing + moving - longer) / longer;
    return longer * (1 + interference * ratio * ratio * ratio) +
           launch * (call->runner == GM_BY_PEER ? peer_launches : 1);
}

/* Adds up the GEMMs, and the rest. */
static gemmill_status add_side(const gm_layer *layer, gm_side side, const gm_gpu_spec *spec,
                               gm_program *program, double *gemms, double *rest,
                               gemmill_error *error) {
    GM_TRY(gm_program_build(layer, side, &spec->gpu, true, program, error));
    for (const gm_call *call = program->calls; call < program->calls + program->call_count;
         call++) {
        gm_effort effort[GM_MAX_STEPS];
        const int count = call->pass == GM_AHEAD ? 0 : gm_call_efforts(call, effort);
        for (int i = 0; i < count; i++)
            *(effort[i].element ? gemms : rest) += gm_own_kernel_seconds(call, &effort[i], spec);
    }
    return GEMMILL_OK;
}

static gemmill_status check_spec(const gm_layer *layer, const gm_gpu_spec *spec,
                                 gemmill_error *error) {
    if (spec->given[GM_FP4_TFLOPS] > 0)
        return gm_invalid(error, "gemmill's kernels use no FP4 instructions, so fp4-tflops is for "
                                 "the torchao estimator only");
    const bool dequantizes =
        gm_has_byte_scales(gm_layer_format(layer, GM_AS_WEIGHT, false)) && layer->mx == GM_EXACT;
    if (!dequantizes && gm_gpu_architecture(&spec->gpu)->fp8 == GM_CLASS_NONE &&
        spec->given[GM_FP8_TFLOPS] == 0)
        return gm_invalid(error,
                          "the %s has no FP8 instructions, which %s%s needs; try mxfp8 or mxfp4, "
                          "multiplied in bf16",
                          spec->gpu.name, layer->recipe->name,
                          layer->mx == GM_FOLDED ? " folded" : "");
    return GEMMILL_OK;
}

static const char *doubt(const gm_layer *layer, const gm_gpu_spec *spec) {
    if (!find_ceilings(&spec->gpu) &&
        (spec->given[GM_BF16_SHARE] == 0 || spec->given[GM_LOWP_SHARE] == 0 ||
         spec->given[GM_BANDWIDTH_SHARE] == 0))
        return "no ceilings are shipped for this GPU, so its shares of the peaks follow from the "
               "h100's; measure them, or give them";
    if (!layer->fuse && layer->kind->topology == GM_LINEAR)
        return "a linear layer has no norm or activation to fuse, so gemmill launches the same "
               "kernels either way";
    return NULL;
}

gemmill_status gm_own_estimate(const gm_layer *layer, const gm_gpu_spec *spec,
                               gemmill_estimate *estimate, gemmill_error *error) {
    GM_TRY(check_spec(layer, spec, error));
    gm_program *program = malloc(sizeof *program);
    if (!program)
        return gm_no_memory(error);
    gemmill_status status = add_side(layer, GM_LOWP, spec, program, &estimate->lowp_gemm_s,
                                     &estimate->overhead_s, error);
    if (status == GEMMILL_OK)
        status = add_side(layer, GM_REF, spec, program, &estimate->bf16_gemm_s, &estimate->other_s,
                          error);
    free(program);
    estimate->overhead_s -= estimate->other_s;
    estimate->warning = doubt(layer, spec);
    return status;
}
