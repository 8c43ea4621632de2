#include "gen/gemm/result.h"

#include <inttypes.h>

#include "gen/core/packing.h"
#include "gen/core/sparsity.h"

static gemmill_status check_gate(const gm_problem *problem, gemmill_error *error) {
    const gm_extent n = problem->shape.axis[GM_N];
    if (n.ranged)
        return gm_invalid(error,
                          "a gated activation finds B's up rows at N/2, so N must be one number, "
                          "not %s; try n=%" PRId64,
                          gm_extent_text(n).text, n.high - n.high % 2);
    const int unit = 2 * GM_INDEX_TILE_ROWS;
    _Static_assert((int)GM_INDEX_TILE_ROWS == (int)GM_PACKED_TILE_ROWS, "one rule serves both");
    if ((problem->sparse || problem->packed) && n.high % unit != 0)
        return gm_invalid(error,
                          "%s are packed %d rows at a time, so a gated activation "
                          "needs N in multiples of %d, not %" PRId64 "; try n=%" PRId64,
                          problem->sparse ? "sparse indices" : "the scales of 4-bit weights",
                          GM_INDEX_TILE_ROWS, unit, n.high, gm_round_up(n.high, unit));
    if (n.high % 2 != 0)
        return gm_invalid(error,
                          "n=%" PRId64 " is odd, but a gated activation takes N/2 gate rows and "
                          "then N/2 up rows of B; try n=%" PRId64,
                          n.high, n.high - 1);
    return GEMMILL_OK;
}

/* Models differ in all three, so one that is left to a default would be silently wrong. */
static gemmill_status complete_clamp(gm_fusion *fusion, gemmill_error *error) {
    const int given = (fusion->swiglu_limit > 0) + (fusion->swiglu_alpha > 0) +
                      (fusion->swiglu_beta != GM_NO_BETA);
    if (fusion->activation != GM_GATED_CLAMPED)
        return given == 0 ? GEMMILL_OK
                          : gm_invalid(error, "swiglu-limit, swiglu-alpha and swiglu-beta apply "
                                              "only to activation=swiglu-clamped; add that, or "
                                              "leave them out");
    if (given == 0) {
        fusion->swiglu_limit = 7;
        fusion->swiglu_alpha = 1.702F;
        fusion->swiglu_beta = GM_BETA_ONE;
    } else if (given < 3) {
        return gm_invalid(error, "give all of swiglu-limit, swiglu-alpha and swiglu-beta, or none: "
                                 "gpt-oss has 7, 1.702 and 1, which are the defaults, and DeepSeek "
                                 "has 10, 1 and 0");
    }
    return GEMMILL_OK;
}

static gemmill_status check_out_format(const gm_format *format, gemmill_error *error) {
    const bool has_kernel = format->scaling == GM_PER_TENSOR || format->scaling == GM_MICROSCALED ||
                            gm_has_1x128_scales(format);
    if (has_kernel && gm_is_fp8(format->element))
        return GEMMILL_OK;
    if (!format->scale)
        return gm_invalid(error, "out-format=%s has no scales; try out=%s (--out-dtype %s)",
                          format->name, format->name, format->name);
    return gm_invalid(error,
                      "out-format=%s has no kernel: a result leaves as fp8-1x128, mxfp8 or "
                      "fp8-tensor, in any of their FP8 types; try out-format=%s",
                      format->name, gm_has_byte_scales(format) ? "mxfp8" : "fp8-1x128");
}

gemmill_status gm_complete_fusion(gm_problem *problem, gemmill_error *error) {
    gm_fusion *fusion = &problem->fusion;
    if (gm_is_gated(fusion))
        GM_TRY(check_gate(problem, error));
    else if (fusion->interleaved)
        return gm_invalid(error, "interleaved applies only to a gated activation; add one, such as "
                                 "activation=swiglu, or leave it out");
    if (fusion->out_format)
        GM_TRY(check_out_format(fusion->out_format, error));
    if (fusion->args.count > 0 && !fusion->expression.hash)
        return gm_invalid(error, "epilogue-args declares what an epilogue reads, but there is no "
                                 "epilogue; add one, or leave them out");
    return complete_clamp(fusion, error);
}

static int halves(const gm_problem *problem) {
    return gm_is_gated(&problem->fusion) ? 2 : 1;
}

gm_extent gm_result_columns(const gm_problem *problem) {
    const gm_extent n = problem->shape.axis[GM_N];
    return (gm_extent){n.low / halves(problem), n.high / halves(problem), n.ranged};
}

int gm_result_alignment(const gm_problem *problem, const gm_element *element) {
    return gm_row_alignment(problem->align, gm_result_columns(problem), element);
}

static gm_tensor result_matrix(const gm_problem *problem, gm_buffer_id id,
                               const gm_element *element) {
    return gm_matrix(id, element, gm_along(GM_M), gm_blocks_in(gm_along(GM_N), halves(problem)),
                     gm_result_alignment(problem, element));
}

void gm_add_result(const gm_problem *problem, gm_tensors *tensors) {
    const gm_format *format = problem->fusion.out_format;
    const gm_tensor d = result_matrix(problem, GM_D, format ? format->element : problem->out);
    if (problem->fusion.add)
        gm_tensors_add(tensors, result_matrix(problem, GM_C, problem->out), false);
    gm_tensors_add(tensors, d, true);
    if (format)
        gm_tensors_add(tensors,
                       gm_scale_matrix(GM_D_SCALE, format, GM_PLAIN_SCALES, gm_along(GM_M),
                                       gm_blocks_in(gm_along(GM_N), halves(problem))),
                       format->scaling != GM_PER_TENSOR);
}

void gm_add_expression_args(const gm_problem *problem, gm_tensors *tensors) {
    const gm_expression_args *args = &problem->fusion.args;
    const gm_count columns = gm_blocks_in(gm_along(GM_N), halves(problem));
    for (int i = 0; i < args->count; i++) {
        const gm_arg_kind kind = args->items[i].kind;
        gm_tensors_add(tensors,
                       gm_strided_matrix(GM_FIRST_ARG + i, &gm_elements[GM_FP32],
                                         kind == GM_ROW_ARG ? gm_along(GM_M) : GM_ONE,
                                         kind == GM_COL_ARG ? columns : GM_ONE),
                       false);
    }
}

gm_cast gm_result_cast(const gm_problem *problem) {
    const gm_format *format = problem->fusion.out_format;
    return (gm_cast){
        .wide = problem->out, .format = format, .given_scale = format->scaling == GM_PER_TENSOR};
}
