/* Turns what a kernel found wrong with weights into a refusal. */
#include "gen/core/packing.h"
#include "gen/core/sparsity.h"
#include "gen/operations.h"
#include "runtime/plan.h"

static gemmill_status fetch(const gemmill_context *context, const void *address,
                            gm_sparse_verdict *verdict, gemmill_error *error) {
    GM_TRY(context->backend->synchronize(context->device, error));
    return context->backend->download(context->device, verdict, (uint64_t)(uintptr_t)address,
                                      sizeof *verdict, error);
}

static gemmill_status refuse_block(const gm_problem *problem, gm_sparse_verdict found,
                                   gemmill_error *error) {
    const int group_rows = (int)gm_verdict_group_rows(problem);
    const int row = gm_verdict_row(found);
    gm_label group = {""};
    if (group_rows)
        gm_append(group.text, sizeof group.text, " of group %d", row / group_rows);
    return gm_invalid(error,
                      "FP8 cannot hold these weights exactly: the block at row %d, column %d%s has "
                      "a scale that is NaN, or more than 2^%d times below the row's largest; pack "
                      "and multiply them with a=bf16",
                      group_rows ? row % group_rows : row, gm_verdict_column(found), group.text,
                      GM_REBASED_SPAN - 1);
}

gemmill_status gemmill_read_verdict(const gemmill_plan *plan, const void *verdict,
                                    gemmill_error *error) {
    if (!plan)
        return gm_invalid(error, "the plan is NULL");
    const gm_problem *problem = &plan->problem;
    if (!gm_tensors_find(&plan->tensors, GM_VERDICT))
        return gm_invalid(error, "%s has no buffer 'verdict'", gm_problem_key(problem).text);
    if (!verdict)
        return gm_invalid(error, "the buffer 'verdict' is missing");
    const gemmill_context *context = plan->context;
    gm_entry entry;
    gm_sparse_verdict found = 0;
    GM_TRY(context->backend->enter(context->device, &entry, error));
    const gemmill_status status = fetch(context, verdict, &found, error);
    context->backend->leave(context->device, entry);
    GM_TRY(status);
    if (found == GM_NO_OFFENCE)
        return GEMMILL_OK;
    if (problem->operation == &gm_pack_op)
        return refuse_block(problem, found, error);
    if (problem->operation != &gm_pack_indices_op)
        return gm_refuse_crowded(found, "prune them with op=prune, or op=compress with prune=1",
                                 error);
    return gm_invalid(error,
                      "the indices are damaged at row %d, column %d: that group's nibble is none "
                      "of 4, 8, 9, C, D and E",
                      gm_verdict_row(found), gm_verdict_column(found));
}
