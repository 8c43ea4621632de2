#include "gen/pack/family.h"

#include "gen/core/packing.h"
#include "gen/pack/prepass.h"
#include "gen/pack/problem.h"
#include "gen/pack/weights.h"

enum { ROW_LANES = 16, THREADS = ROW_LANES * GM_PACKED_TILE_ROWS };

static const char clearing_kernel[] = "gemmill_clear_verdict";

static gemmill_status accepts(const gm_problem *problem, const gm_gpu *gpu, gemmill_error *error) {
    return problem->packed ? GEMMILL_OK : gm_check_can_fold(gpu, error);
}

static bool packs(const gm_problem *problem) {
    return problem->operation == &gm_pack_op;
}

static const char *kernel_name(const gm_problem *problem) {
    return packs(problem) ? "gemmill_pack" : "gemmill_unpack";
}

static gm_prepass fold_of(const gm_problem *problem) {
    const gm_format *folded = gm_stored_b(problem);
    return (gm_prepass){problem,
                        kernel_name(problem),
                        {problem->b, GM_Q, GM_Q_SCALE, gm_operand_alignment(problem, problem->b)},
                        {folded, GM_B, GM_B_SCALE, gm_operand_alignment(problem, folded)}};
}

static void define_bits(const gm_packing *packing, gm_composition *composition) {
    gm_text list = {0};
    for (int value = 0; value < GM_WORD_CODES; value++) {
        const uint8_t *bits = packing->bits[value];
        gm_text_printf(&list, "%s{%d, %d, %d, %d}",
                       value == 0   ? ""
                       : value == 4 ? ",\n        "
                                    : ", ",
                       bits[0], bits[1], bits[2], bits[3]);
    }
    gm_define_built(composition, "PACKED_BITS", &list);
}

static void compose_4_bits(const gm_problem *problem, gm_composition *composition) {
    const gm_format *format = problem->b;
    const bool rebased = gm_is_rebased(problem);
    const gm_parameter numbers[] = {
        {"PACKS", packs(problem)},
        {"THREADS", THREADS},
        {"ROW_LANES", ROW_LANES},
        {"PLAIN_ALIGN", gm_operand_alignment(problem, format)},
        {"PACKED_RUN", gm_packing_of(problem)->run},
        {"GROUP_K", format->block_columns},
        {"TILE_GROUPS", gm_tile_groups(format)},
        {"SCALE_TILE_BYTES", gm_scale_tile_bytes(format)},
        {"SCALE_BITS", 8 * format->scale->bytes},
        {"BLOCKED_SCALES", problem->scale_layout == GM_BLOCKED_SCALES},
        {"ZERO_POINTS", format->zero_points},
        {"REBASED", rebased},
        {"REBASED_SPAN", GM_REBASED_SPAN},
        {"GROUP_ROWS", (int)gm_verdict_group_rows(problem)},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    define_bits(gm_packing_of(problem), composition);
    gm_define_text(composition, "RAGGED",
                   gm_always_multiple(problem->shape.axis[GM_N], GM_CHUNK_CODES) ? "false"
                                                                                 : "true");
    gm_define_text(composition, "KERNEL", kernel_name(problem));
    gm_define_text(composition, "CLEARING_KERNEL", clearing_kernel);
    GM_USE(composition, "prelude/numbers", "prelude/chunks", "pack/4bit/codes", "pack/4bit/scales");
    if (!packs(problem))
        GM_USE(composition, "pack/4bit/unpack");
    else if (rebased)
        GM_USE(composition, "pack/verdict", "pack/4bit/rebase");
    else
        GM_USE(composition, "pack/4bit/pack");
}

static void compose(const gm_kernel *kernel, const gm_launch *launch, gm_composition *composition) {
    gm_use_target(composition, &kernel->gpu, &gm_elements[GM_FP32]);
    GM_USE(composition, "prelude/params", "cast/groups/none");
    if (kernel->problem.groups.count)
        gm_use_stack(&kernel->problem, launch, gm_pack_stacks, composition);
    if (kernel->problem.packed) {
        compose_4_bits(&kernel->problem, composition);
    } else {
        const gm_prepass fold = fold_of(&kernel->problem);
        gm_prepass_compose(&fold, composition);
    }
}

static void launch_4_bits(const gm_problem *problem, gm_launch *launch) {
    static const char *const types[2][5] = {
        {[1] = "const u8", [2] = "const u16", [4] = "const u32"},
        {[1] = "u8", [2] = "u16", [4] = "u32"}};
    const char *const *plain = types[!packs(problem)];
    const char *const *packed = types[packs(problem)];
    gm_step step = {.kernel = clearing_kernel,
                    .threads = THREADS,
                    .cluster_blocks = 1,
                    .dependent_launch = problem->target->dependent_launch};
    gm_pass(launch, GM_ROW_MAJOR_VIEW, plain[1], "codes", GM_Q);
    gm_pass(launch, GM_STRIDED_VIEW, plain[problem->b->scale->bytes], "scales", GM_Q_SCALE);
    if (problem->b->zero_points)
        gm_pass(launch, GM_STRIDED_VIEW, plain[1], "zeros", GM_Q_ZERO);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, packed[1], "chunks", GM_B);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, packed[1], "scale_tiles", GM_B_SCALE);
    if (gm_is_rebased(problem))
        gm_pass(launch, GM_COLUMN_VECTOR, packed[4], "row_scales", GM_B_TENSOR_SCALE);
    if (gm_is_rebased(problem) && packs(problem)) {
        gm_pass(launch, GM_POINTER, "u64", "verdict", GM_VERDICT);
        gm_launch_add(launch, step);
    }
    step.kernel = kernel_name(problem);
    step.span[GM_M] = GM_PACKED_TILE_ROWS;
    if (!packs(problem) && problem->scale_layout == GM_BLOCKED_SCALES)
        step.pad[GM_M] = GM_SCALE_TILE_ROWS;
    gm_stack_step(problem, &step);
    gm_launch_add(launch, step);
}

static void describe_launch(const gm_kernel *kernel, gm_launch *launch) {
    gm_pass_shape(launch, &kernel->problem.shape);
    if (kernel->problem.packed) {
        launch_4_bits(&kernel->problem, launch);
    } else {
        const gm_prepass fold = fold_of(&kernel->problem);
        gm_prepass_launch(&fold, launch);
    }
}

/* They run once for each weight, so they have a single config. */
const gm_family gm_pack_family = {
    .name = "pack",
    .operations = (const gm_operation *const[]){&gm_pack_op, &gm_unpack_op, NULL},
    .keys = 1 << GM_KEY_FAMILY,
    .accepts = accepts,
    .compose = compose,
    .launch = describe_launch};
