#include "runtime/stages.h"

#include <stdlib.h>

#include "runtime/plan.h"

gemmill_status gm_stage_plans_create(gemmill_context *context, const gm_problem *problem,
                                     const char *config, gm_stage_plans **stages,
                                     gemmill_error *error) {
    gm_stage_plans *self = *stages = calloc(1, sizeof *self);
    if (!self)
        return gm_no_memory(error);
    gm_composite_of(problem, &self->composite);
    for (int i = 0; i < self->composite.count; i++) {
        const gm_composite_stage *stage = &self->composite.stages[i];
        GM_TRY(gm_plan_create(context, &stage->problem,
                              gm_has_configs_as_stage(&stage->problem) ? config : NULL,
                              &self->plans[i], error));
    }
    return GEMMILL_OK;
}

void gm_stage_plans_destroy(gm_stage_plans *stages) {
    for (int i = 0; stages && i < stages->composite.count; i++)
        gemmill_plan_destroy(stages->plans[i]);
    free(stages);
}

int64_t gm_stages_workspace_bytes(const gm_stage_plans *stages, gm_size size) {
    const gm_composite *composite = &stages->composite;
    int64_t scratch = 0;
    for (int i = 0; i < composite->count; i++)
        scratch =
            gm_max(scratch, gm_plan_workspace_bytes(stages->plans[i],
                                                    gm_stage_size(&composite->stages[i], size)));
    return gm_regions_at(composite, size).end + scratch;
}

gemmill_status gm_stages_launch(const gm_stage_plans *stages, int count,
                                const gm_operands *operands, void *stream, gemmill_error *error) {
    const gm_regions regions = gm_regions_at(&stages->composite, operands->size);
    for (int i = 0; i < count; i++) {
        const gemmill_plan *plan = stages->plans[i];
        gm_operands own;
        gm_stage_operands(&stages->composite.stages[i], &regions, operands, &own);
        GM_TRY(gm_module_launch(plan->context, gm_plan_part_for(plan, own.size.axis[GM_M])->module,
                                &own, stream, error));
    }
    return GEMMILL_OK;
}
