/* libgemmill-emulated is libgemmill with these two functions in place of its own. Its device is the
 * emulator, and the addresses that it takes are the host's. */
#include "harness/emulator/emulator.h"
#include "harness/emulator/host/job.h"
#include "runtime/plan.h"

/* `options` has "gpu=NAME" in place of a device. */
gemmill_status gemmill_open(const char *options, gemmill_context **context, gemmill_error *error) {
    gm_value name;
    gm_sharing sharing;
    gm_gpu gpu;
    *context = NULL;
    GM_TRY(gm_context_options(options, "gpu", &name, &sharing, error));
    GM_TRY(gm_gpu_find(name.text, &gpu, error));
    GM_TRY(gm_emulator_open(&gpu, context, error));
    gm_context_share(*context, sharing);
    return GEMMILL_OK;
}

/* A job for each stage. What passes between them comes back to the caller's workspace. */
static gemmill_status run_stages(const gm_stage_plans *stages, const gm_operands *operands,
                                 gemmill_error *error) {
    const gm_regions regions = gm_regions_at(&stages->composite, operands->size);
    for (int i = 0; i < stages->composite.count; i++) {
        const gemmill_plan *plan = stages->plans[i];
        gm_operands own;
        gm_stage_operands(&stages->composite.stages[i], &regions, operands, &own);
        GM_TRY(gm_job_run(plan, gm_plan_part_for(plan, own.size.axis[GM_M])->module, &own, error));
    }
    return GEMMILL_OK;
}

/* It returns when the work is done, so there are no streams. */
gemmill_status gemmill_launch(const gemmill_plan *plan, const int64_t *extents, size_t extent_count,
                              const gemmill_buffer *buffers, size_t buffer_count, void *stream,
                              gemmill_error *error) {
    (void)stream;
    const gm_module *module;
    gm_operands operands;
    GM_TRY(gm_plan_bind(plan, extents, extent_count, buffers, buffer_count, &module, &operands,
                        error));
    return module ? gm_job_run(plan, module, &operands, error)
                  : run_stages(plan->stages, &operands, error);
}
