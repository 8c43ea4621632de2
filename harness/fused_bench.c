#include "harness/fused_bench.h"

#include "gen/gemm/result.h"
#include "gen/operations.h"

enum { WORKSPACE_OFFSET = 1024 };

bool gm_only_activates(const gm_problem *problem) {
    gm_problem rest = *problem;
    rest.fusion.activation = GM_NO_ACTIVATION;
    return problem->fusion.activation && !gm_is_gated(&problem->fusion) &&
           !gm_is_fused(&rest.fusion);
}

/* The cast is planned for M rows, which a stacked D does not have. */
static bool is_swiglu_then_cast(const gm_problem *problem) {
    gm_problem rest = *problem;
    rest.fusion.activation = GM_NO_ACTIVATION;
    rest.fusion.out_format = NULL;
    return problem->fusion.activation == GM_GATED_SILU && problem->fusion.out_format &&
           !gm_is_fused(&rest.fusion) && problem->groups.grouping == GM_BY_OFFSETS;
}

static void point_at(gm_buffer *buffer, const gm_buffer *storage) {
    buffer->address = storage->address;
    buffer->row_stride = storage->row_stride;
    buffer->column_stride = storage->column_stride;
}

/* The cast reads the two halves of the plain result, and writes where the fused kernel does. */
static gemmill_status enqueue_both(void *stream, int index, void *user, gemmill_error *error) {
    gm_unfused *self = user;
    GM_TRY(gm_plan_run_enqueue(stream, index, &self->gemm_run, error));
    const gm_buffer wide = gm_trial_operands(&self->plain, index).buffers[GM_D];
    const gm_operands fused = gm_trial_operands(self->fused, index);
    gm_operands operands = self->cast_operands;
    gm_buffer *buffers = operands.buffers;
    point_at(&buffers[GM_X], &wide);
    point_at(&buffers[GM_UP], &wide);
    buffers[GM_UP].address += (uint64_t)(wide.columns / 2 * wide.element->bytes);
    point_at(&buffers[GM_Q], &fused.buffers[GM_D]);
    point_at(&buffers[buffers[GM_Q_SCALE].element ? GM_Q_SCALE : GM_TENSOR_SCALE],
             &fused.buffers[GM_D_SCALE]);
    buffers[GM_AMAX].address = self->scratch;
    buffers[GM_WORKSPACE].address = self->scratch + WORKSPACE_OFFSET;
    return gm_plan_launch_on(self->cast, &operands, stream, error);
}

static gemmill_status open_cast(gm_unfused *self, gemmill_context *context, gemmill_error *error) {
    const gm_problem *gemm = &self->fused->dataset.problem;
    const gm_cast cast = gm_result_cast(gemm);
    gm_label text = {""};
    gm_append(
        text.text, sizeof text.text, "op=cast,rows=%s,cols=%s,in=%s,format=%s,prologue=swiglu%s",
        gm_extent_text(gemm->shape.axis[GM_M]).text, gm_extent_text(gm_result_columns(gemm)).text,
        cast.wide->name, cast.format->name, cast.given_scale ? ",given-scale=1" : "");
    GM_TRY(gemmill_plan_create(context, text.text, NULL, &self->cast, error));
    const gm_buffer *d = &self->fused->dataset.operands.buffers[GM_D];
    gm_size size = gm_shape_largest(&self->cast->problem.shape);
    size.axis[GM_M] = d->rows;
    self->cast_operands = gm_operands_describe(&self->cast->problem, size);
    return context->backend->allocate(
        context->device,
        WORKSPACE_OFFSET + gm_buffer_bytes(&self->cast_operands.buffers[GM_WORKSPACE]),
        &self->scratch, error);
}

gemmill_status gm_unfused_add(gm_unfused *unfused, gm_comparison *comparison,
                              gemmill_error *error) {
    gemmill_context *context = comparison->testbed->context;
    const gm_dataset *dataset = &comparison->trial->dataset;
    unfused->fused = comparison->trial;
    gm_problem plain = dataset->problem;
    plain.fusion = (gm_fusion){0};
    GM_TRY(gm_trial_open(&unfused->plain, context, &plain, dataset->operands.size, dataset->kind,
                         true, error));
    GM_TRY(gm_trial_route(&unfused->plain, dataset->routing, error));
    GM_TRY(gm_plan_create(context, &plain, NULL, &unfused->gemm, error));
    unfused->gemm_run = (gm_plan_run){unfused->gemm, &unfused->plain};
    gm_comparison_add(comparison, GM_OUR_PLAIN, gm_plan_run_enqueue, &unfused->gemm_run);
    if (is_swiglu_then_cast(&dataset->problem) &&
        open_cast(unfused, context, &comparison->bench->refusal) == GEMMILL_OK)
        gm_comparison_add(comparison, GM_OUR_UNFUSED, enqueue_both, unfused);
    return GEMMILL_OK;
}

void gm_unfused_close(gm_unfused *unfused) {
    if (unfused->scratch)
        unfused->fused->context->backend->release(unfused->fused->context->device,
                                                  unfused->scratch);
    gemmill_plan_destroy(unfused->cast);
    gemmill_plan_destroy(unfused->gemm);
    gm_trial_close(&unfused->plain);
}
