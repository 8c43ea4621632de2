/* The plan of a composite operation: a plan for each of its stages. */
#ifndef GM_STAGES_H
#define GM_STAGES_H

#include "gen/core/composite.h"

typedef struct gm_stage_plans {
    gm_composite composite;
    gemmill_plan *plans[GM_MAX_COMPOSITE_STAGES];
} gm_stage_plans;

/* Destroy `*stages` after a failure too. */
gemmill_status gm_stage_plans_create(gemmill_context *context, const gm_problem *problem,
                                     const char *config, gm_stage_plans **stages,
                                     gemmill_error *error);

/* Takes NULL. */
void gm_stage_plans_destroy(gm_stage_plans *stages);

/* Enough for every size up to this one. */
int64_t gm_stages_workspace_bytes(const gm_stage_plans *stages, gm_size size);

/* Enqueues the first `count`, on operands that are bound. The device must have been entered. */
gemmill_status gm_stages_launch(const gm_stage_plans *stages, int count,
                                const gm_operands *operands, void *stream, gemmill_error *error);

#endif
