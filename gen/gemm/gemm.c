#include "gen/gemm/gemm.h"

#include "gen/gemm/groups.h"
#include "gen/gemm/pairs.h"
#include "gen/gemm/result.h"
#include "gen/pack/weights.h"

static gemmill_status complete(const gm_settings *given, gm_problem *problem,
                               gemmill_error *error) {
    const gm_format *b = problem->b;
    if (!problem->a)
        problem->a = b->scaling > GM_PER_ROW ? gm_usual_a(b)
                                             : gm_format_with(&gm_elements[GM_E4M3], GM_PER_ROW);
    GM_TRY(gm_check_pair(problem, error));
    const char *mx = gm_setting(given, "mx");
    if (mx && !gm_has_byte_scales(problem->a) && !gm_has_byte_scales(b))
        return gm_invalid(error,
                          "mx=%s applies to MX and nvfp4, not to a=%s with b=%s; leave it out", mx,
                          problem->a->name, b->name);
    GM_TRY(gm_check_groups(given, problem, error));
    return gm_complete_fusion(problem, error);
}

static void list_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_element *out = problem->out;
    const gm_count n = gm_along(GM_N);
    gm_add_operand(problem, problem->a, GM_M, gm_plain_codes(problem, GM_A, problem->a, GM_M),
                   false, tensors);
    gm_add_weights(problem, GM_N, false, tensors);
    if (problem->b->scaling == GM_TWO_LEVEL)
        gm_tensors_add(tensors,
                       gm_strided_matrix(GM_B_TENSOR_SCALE, &gm_elements[GM_FP32], GM_ONE, GM_ONE),
                       false);
    if (problem->sparse)
        gm_tensors_add(tensors, gm_weight_indices(problem, GM_N), false);
    if (problem->bias)
        gm_tensors_add(tensors, gm_strided_matrix(GM_BIAS, out, GM_ONE, n), false);
    gm_add_result(problem, tensors);
    gm_add_expression_args(problem, tensors);
    gm_group_tensors(problem, tensors);
}

static double peak(const gm_problem *problem, const gm_gpu *gpu) {
    return gm_gpu_peak(gpu, gm_multiplied_a(problem)->element) * (problem->sparse ? 2 : 1);
}

const gm_operation gm_gemm_op = {.name = "gemm",
                                 .axes = GM_AXES,
                                 .varies_with_m = true,
                                 .keys = GM_GEMM_KEYS,
                                 .complete = complete,
                                 .tensors = list_tensors,
                                 .peak = peak};
