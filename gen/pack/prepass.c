#include "gen/pack/prepass.h"

#include "gen/cast/stack.h"

enum { LEAST_THREADS = 64, MOST_THREADS = 256, MOST_BLOCKS = 1 << 22 };

/* The powers of two that take each element's largest value nearest below e4m3's. */
static const int fold_shifts[GM_ELEMENTS] = {
    [GM_E4M3] = 0, [GM_E5M2] = -7, [GM_E2M3] = 5, [GM_E3M2] = 4, [GM_E2M1] = 6};

static bool folds(const gm_prepass *prepass) {
    return prepass->to.format->scale;
}

static bool precedes_gemm(const gm_prepass *prepass) {
    return prepass->to.codes == GM_PREPASS_CODES;
}

/* A vector is the codes that make 16 bytes of the result. */
static int vector_k(const gm_prepass *prepass) {
    return GM_MAX_ALIGN / prepass->to.format->element->bytes;
}

/* Two vectors a thread keep the memory busy, and are few enough to be done soon when M is 1. A fold
 * takes more, over which to spread the search for its row's scale. */
static int vectors(const gm_prepass *prepass) {
    return folds(prepass) ? 4 : 2;
}

static int threads(const gm_prepass *prepass) {
    const int64_t k = prepass->problem->shape.axis[gm_last_axis(prepass->problem)].high;
    int count = LEAST_THREADS;
    while (count < MOST_THREADS && count * vectors(prepass) * vector_k(prepass) < k)
        count *= 2;
    return count;
}

void gm_prepass_compose(const gm_prepass *prepass, gm_composition *composition) {
    const gm_problem *problem = prepass->problem;
    const gm_element *from = prepass->from.format->element;
    const gm_element *to = prepass->to.format->element;
    const int axes = gm_shape_axes(&problem->shape);
    const gm_parameter numbers[] = {
        {"BLOCKED_SCALES", problem->scale_layout == GM_BLOCKED_SCALES},
        {"PREPASS_FOLDS", folds(prepass)},
        {"FOLD_SHIFT", fold_shifts[from - gm_elements] - (to->class == GM_CLASS_FNUZ)},
        {"FOLD_KEEPS_ELEMENT", from == to},
        {"PREPASS_THREADS", threads(prepass)},
        {"PREPASS_VECTORS", vectors(prepass)},
        {"PREPASS_VECTOR_K", vector_k(prepass)},
        {"PREPASS_LANES", problem->target->lanes},
        {"PREPASS_FROM_ALIGNMENT", prepass->from.alignment},
        {"PREPASS_TO_ALIGNMENT", precedes_gemm(prepass) ? GM_MAX_ALIGN : prepass->to.alignment},
        {"PREPASS_PRECEDES_GEMM", precedes_gemm(prepass)},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "PREPASS_ROWS", gm_axis_name(axes, GM_M));
    gm_define_text(composition, "PREPASS_K", gm_axis_name(axes, axes - 1));
    gm_define_text(composition, "PREPASS_FROM", from->name);
    gm_define_text(composition, "PREPASS_TO", to->name);
    gm_define_text(composition, "PREPASS_KERNEL", prepass->kernel);
    GM_USE(composition, "cast/groups/none", "prelude/numbers", "prelude/elements", "prelude/codes",
           "prelude/scale_row", from == to ? "prelude/fold" : NULL,
           folds(prepass) ? "prelude/shared_storage" : NULL, "pack/prepass/vectors",
           folds(prepass) ? "pack/prepass/fold" : "pack/prepass/dequantize", "pack/prepass/kernel");
}

void gm_prepass_launch(const gm_prepass *prepass, gm_launch *launch) {
    const gm_architecture *target = prepass->problem->target;
    gm_step step = {.kernel = prepass->kernel,
                    .threads = threads(prepass),
                    .shared_bytes = folds(prepass) ? 4 * threads(prepass) / target->lanes : 0,
                    .cluster_blocks = 1,
                    .span[GM_M] = 1,
                    .max_clusters = MOST_BLOCKS,
                    .dependent_launch = target->dependent_launch};
    /* With no columns in D there is nothing to do, and the buffers may be missing. */
    if (precedes_gemm(prepass))
        step.span[GM_N] = GM_MAX_EXTENT;
    if (!folds(prepass))
        step.span[gm_last_axis(prepass->problem)] =
            step.threads * vectors(prepass) * vector_k(prepass);
    if (!precedes_gemm(prepass))
        gm_stack_step(prepass->problem, &step);
    gm_launch_add(launch, step);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u8", "mx_codes", prepass->from.codes);
    gm_pass(launch, GM_STRIDED_VIEW, "const u8", "mx_scales", prepass->from.scales);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, folds(prepass) ? "u8" : "u16", "converted",
            prepass->to.codes);
    if (folds(prepass))
        gm_pass(launch, GM_COLUMN_VECTOR, "float", "converted_scales", prepass->to.scales);
}

gemmill_status gm_check_can_fold(const gm_gpu *gpu, gemmill_error *error) {
    if (gm_gpu_architecture(gpu)->fp8 != GM_CLASS_NONE)
        return GEMMILL_OK;
    return gm_invalid(error,
                      "mx=folded multiplies in FP8, for which the %s (%s) has no instructions; "
                      "use mx=exact, whose weights need no packing",
                      gpu->name, gpu->arch);
}
