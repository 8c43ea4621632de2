#include "gen/gemm/lowering.h"

#include "gen/core/packing.h"
#include "gen/core/sparsity.h"
#include "gen/gemm/groups.h"
#include "gen/gemm/result.h"
#include "gen/pack/weights.h"

/* The rows of A in the workspace are whole cache lines. */
enum { WORKSPACE_ROW_BYTES = 128 };

const gm_route gm_routes_without_mx[GM_PAIR_KINDS] = {
    [GM_PLAIN_PAIR] = {GM_DENSE_LOOP, NULL},
    [GM_TILE_SCALED_PAIR] = {GM_TILE_SCALED_LOOP, NULL},
    [GM_WEIGHT_ONLY_PAIR] = {GM_DEQUANTIZING_LOOP, NULL},
    [GM_REBASED_PAIR] = {GM_DEQUANTIZING_LOOP, NULL},
    [GM_EXACT_MX_PAIR] = {GM_DEQUANTIZING_LOOP, "gemmill_dequantize"},
    [GM_FOLDED_MX_PAIR] = {GM_DENSE_LOOP, "gemmill_fold"},
    [GM_SPARSE_PAIR] = {GM_SPARSE_LOOP, NULL},
};

gm_lowering gm_lower_gemm(const gm_problem *problem, const gm_route routes[GM_PAIR_KINDS]) {
    const gm_route *route = &routes[gm_pair_kind_of(problem)];
    gm_lowering gemm = {
        .problem = problem,
        .shape = problem->shape,
        .main_loop = route->main_loop,
        .a = {problem->a, GM_A, GM_A_SCALE, gm_operand_alignment(problem, problem->a)},
        .b = {gm_stored_b(problem), GM_B, GM_B_SCALE, gm_weight_codes(problem, GM_N).alignment},
        .out = problem->out,
        .out_alignment = gm_result_alignment(problem, problem->out)};
    if (gm_has_ragged_groups(problem)) /* A kernel then meets any M up to that. */
        gemm.shape.axis[GM_M] = (gm_extent){0, problem->shape.axis[GM_M].high, true};
    if (route->prepass) {
        const gm_format *format = gm_multiplied_a(problem);
        gemm.prepass = (gm_prepass){
            problem,
            route->prepass,
            gemm.a,
            {format, GM_PREPASS_CODES, GM_PREPASS_SCALES, gm_operand_alignment(problem, format)}};
        gemm.a = gemm.prepass.to;
    }
    gemm.mma = gemm.a.format->element;
    gemm.promoted = gemm.mma->class == GM_CLASS_INT8
                        ? problem->shape.axis[GM_K].high >= GM_INT8_SAFE_K
                        : gemm.mma->class == GM_CLASS_FP8 && problem->accumulation == GM_PROMOTED;
    gemm.epilogue = gm_epilogue_of(problem, &gemm.a, &gemm.b);
    return gemm;
}

int64_t gm_b_bytes(const gm_lowering *gemm, int64_t k) {
    return gm_code_bytes(gemm->b.format->element, gm_is_sparse(gemm) ? gm_kept_columns(k) : k);
}

void gm_lowering_workspace(const gm_lowering *gemm, gm_workspace *workspace) {
    if (!gemm->prepass.kernel)
        return;
    const gm_count m = gm_along(GM_M);
    const gm_count k = gm_along(GM_K);
    gm_workspace_add(workspace, gm_matrix(gemm->a.codes, gemm->mma, m, k, WORKSPACE_ROW_BYTES));
    if (gemm->a.format->scale)
        gm_workspace_add(workspace,
                         gm_scale_matrix(gemm->a.scales, gemm->a.format, GM_PLAIN_SCALES, m, k));
}

/* Whether the main loop applies the scales, as it does all of INT4's. */
static bool has_block_scales(const gm_format *format) {
    return format->scaling > GM_PER_ROW;
}

static void pass_block_scales(const gm_operand *operand, const char *name, gm_launch *launch) {
    static const char *const types[] = {[1] = "const u8", [2] = "const u16", [4] = "const float"};
    if (has_block_scales(operand->format))
        gm_pass(launch, GM_STRIDED_VIEW, types[operand->format->scale->bytes], name,
                operand->scales);
}

void gm_lowering_launch(const gm_lowering *gemm, gm_launch *launch) {
    const gm_problem *problem = gemm->problem;
    gm_pass_shape(launch, &gemm->shape);
    if (gm_group_table_bytes(problem))
        gm_pass(launch, GM_POINTER, "const int", "groups",
                problem->groups.grouping == GM_MASKED ? GM_COUNTS : GM_OFFSETS);
    if (problem->groups.count && problem->bias)
        gm_pass_argument(
            launch, (gm_argument){GM_COLUMN_VECTOR, GM_BIAS_ROWS, "const Out", .buffer = GM_BIAS});
    if (gemm->prepass.kernel)
        gm_prepass_launch(&gemm->prepass, launch);
    gm_epilogue_pass(&gemm->epilogue, launch);
    pass_block_scales(&gemm->a, "a_block_scales", launch);
    if (gm_has_packed_b(gemm)) {
        gm_pass(launch, GM_ROW_MAJOR_VIEW, "const u8", "b_scale_tiles", GM_B_SCALE);
        return;
    }
    pass_block_scales(&gemm->b, "b_block_scales", launch);
    if (gemm->b.format->zero_points)
        gm_pass(launch, GM_STRIDED_VIEW, "const u8", "b_zeros", GM_B_ZERO);
}

void gm_lowering_use_decoder(const gm_lowering *gemm, gm_composition *composition) {
    const gm_packing *packing = gm_packing_of(gemm->problem);
    gm_define_number(composition, "PACKED_RUN", packing->run);
    gm_define_number(composition, "TILE_GROUPS", gm_tile_groups(gemm->b.format));
    gm_define_number(composition, "SCALE_TILE_BYTES", gm_scale_tile_bytes(gemm->b.format));
    GM_USE(composition, packing->decoder);
}

static void define_operand(const char *side, const char *operand, const gm_format *format,
                           gm_composition *composition) {
    const gm_element *element = format->element;
    const gm_parameter numbers[] = {
        {"SCALE_K", format->block_columns},
        {"SCALE_ROWS", format->scaling == GM_PER_TILE ? format->block_rows : 0},
        {"IS_FP8", gm_is_fp8(element)},
        {"IS_4_BIT", gm_is_4_bit(element)},
        {"IS_MX", format->scale == &gm_elements[GM_E8M0]},
        {"IS_INT4", gm_is_int4(format)},
        {"HAS_BLOCK_SCALES", has_block_scales(format)},
        {"EXPONENT_BITS", element->exponent_bits},
        {"MANTISSA_BITS", element->mantissa_bits},
    };
    composition->prefix = side;
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "NAME", operand);
    gm_define_text(composition, "ELEMENT", element->name);
    gm_define_text(composition, "PTX", element->ptx ? element->ptx : "");
    composition->prefix = NULL;
}

void gm_lowering_define(const gm_lowering *gemm, const gm_config *config,
                        gm_composition *composition) {
    const gm_axis rows = config->swap ? GM_N : GM_M;
    const gm_axis cols = config->swap ? GM_M : GM_N;
    const bool integer = gemm->mma->class == GM_CLASS_INT8;
    const gm_parameter numbers[] = {
        {"TILE_ROWS", config->tile[rows]},
        {"TILE_COLS", config->tile[cols]},
        {"TILE_K", config->tile[GM_K]},
        {"STAGES", config->stages},
        {"PERSISTENT", config->schedule != GM_NON_PERSISTENT},
        {"GROUP", config->group},
        {"TILE_SCALED", gm_is_tile_scaled(gemm)},
        {"DEQUANTIZES", gm_dequantizes(gemm)},
        {"B_HAS_ZERO_POINTS", gemm->b.format->zero_points},
        {"B_HAS_FP16_SCALES", gemm->b.format->scale == &gm_elements[GM_FP16]},
        {"GROUPS", gemm->problem->groups.count},
        {"K_GROUPS", gm_groups_k(gemm->problem)},
        {"INTERLEAVED", gemm->problem->fusion.interleaved},
        {"PACKED", gm_has_packed_b(gemm)},
        {"MMA_IS_FP16", gemm->mma->class == GM_CLASS_FP16},
        {"MMA_IS_FP8", gm_is_fp8(gemm->mma)},
        {"SPARSE", gm_is_sparse(gemm)},
        {"BATCH_INVARIANT", gemm->problem->batch_invariant},
        {"BLOCKED_SCALES", gemm->problem->scale_layout == GM_BLOCKED_SCALES},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "KERNEL", GM_KERNEL_NAME);
    gm_define_text(composition, "ROWS", gm_axis_names[rows]);
    gm_define_text(composition, "COLS", gm_axis_names[cols]);
    gm_define_text(composition, "MMA_TYPE", integer ? "int" : "float");
    gm_define_text(composition, "MMA_CONSTRAINT", integer ? "r" : "f");
    define_operand(config->swap ? "Y_" : "X_", "a", gemm->a.format, composition);
    define_operand(config->swap ? "X_" : "Y_", "b", gemm->b.format, composition);
}
