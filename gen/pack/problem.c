#include "gen/pack/problem.h"

#include <inttypes.h>

#include "gen/core/packing.h"
#include "gen/pack/weights.h"

static gemmill_status check_folded(const gm_problem *problem, gemmill_error *error) {
    if (problem->operation == &gm_unpack_op)
        return gm_invalid(error, "mx=folded cannot be unpacked, since folding rounds the weights; "
                                 "cast them back as fp8-row");
    if (problem->packed)
        return gm_invalid(error, "packed=1 keeps weights at 4 bits, and mx=folded makes them FP8; "
                                 "leave one of them out");
    if (problem->a && problem->a->scaling != GM_MICROSCALED)
        return gm_invalid(error, "mx=folded needs both operands in MX, not a=%s; leave `a` out",
                          problem->a->name);
    return GEMMILL_OK;
}

static bool has_layout_for(const gm_format *a, const gm_format *b) {
    if (!a || !a->scale)
        return true;
    if (a->scaling == GM_MICROSCALED)
        return gm_has_byte_scales(b);
    return gm_is_fp8(a->element) && a->block_rows <= 1 && b->scaling == GM_MICROSCALED;
}

static gemmill_status check_4_bits(const gm_problem *problem, gemmill_error *error) {
    const gm_format *b = problem->b;
    const bool could_fold = b->scaling == GM_MICROSCALED && problem->operation == &gm_pack_op;
    if (!gm_is_4_bit(b->element))
        return gm_invalid(error,
                          "there is nothing to %s: only 4-bit weights, and MX weights with "
                          "mx=folded, are packed, and other GEMMs read b=%s as its cast wrote it; "
                          "try b=%s%s",
                          problem->operation->name, b->name, could_fold ? b->name : "mxfp4",
                          could_fold ? ",mx=folded" : "");
    if (problem->mx == GM_FOLDED)
        return gm_invalid(error, "mx=folded applies to MX weights, not to b=%s; leave it out",
                          b->name);
    if (!has_layout_for(problem->a, b))
        return gm_invalid(error,
                          "a=%s with b=%s has no kernel, and so no packed layout; try a=bf16",
                          problem->a->name, b->name);
    if (problem->scale_layout == GM_BLOCKED_SCALES && !gm_has_byte_scales(b))
        return gm_invalid(error,
                          "scale-layout=blocked applies to MX and nvfp4, not to b=%s; leave it out",
                          b->name);
    return GEMMILL_OK;
}

/* The verdict counts a row of the stack in 31 bits, as a grouped GEMM does. */
static gemmill_status check_stack(const gm_problem *problem, gemmill_error *error) {
    const int64_t most = GM_MAX_EXTENT / gm_max(1, problem->groups.count);
    if (problem->shape.axis[GM_M].high <= most)
        return GEMMILL_OK;
    return gm_invalid(
        error, "%d groups with rows=%s have more than %d rows in all; try rows=%" PRId64,
        problem->groups.count, gm_extent_text(problem->shape.axis[GM_M]).text, GM_MAX_EXTENT, most);
}

/* Problems that write the same bytes get the same text: `a` stays only as a sign of FP8. */
static gemmill_status complete(const gm_settings *given, gm_problem *problem,
                               gemmill_error *error) {
    (void)given;
    const bool folds = problem->mx == GM_FOLDED && problem->b->scaling == GM_MICROSCALED;
    GM_TRY(folds ? check_folded(problem, error) : check_4_bits(problem, error));
    problem->packed = !folds;
    problem->a = gm_is_rebased(problem) ? gm_format_with(&gm_elements[GM_E4M3], GM_PER_ROW) : NULL;
    if (problem->operation == &gm_pack_op && gm_is_rebased(problem))
        return check_stack(problem, error);
    return GEMMILL_OK;
}

bool gm_pack_stacks(const gm_problem *problem, gm_buffer_id id) {
    return problem->groups.count && id != GM_VERDICT;
}

static void list_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const bool packs = problem->operation == &gm_pack_op;
    gm_add_operand(problem, problem->b, GM_M, gm_plain_codes(problem, GM_Q, problem->b, GM_M),
                   !packs, tensors);
    gm_add_weights(problem, GM_M, packs, tensors);
    if (packs && gm_is_rebased(problem))
        gm_add_verdict(tensors);
    gm_stack_tensors(problem, gm_pack_stacks, tensors->items, tensors->count);
}

#define OPERATION(name)                                                                            \
    { name, GM_MATRIX_AXES, false, GM_PACK_KEYS, complete, list_tensors, .peak = NULL }

const gm_operation gm_pack_op = OPERATION("pack");
const gm_operation gm_unpack_op = OPERATION("unpack");
