/* A plan: a problem and the loaded kernels that cover it. It never changes once made. */
#ifndef GM_PLAN_H
#define GM_PLAN_H

#include "gen/choose.h"
#include "runtime/context.h"
#include "runtime/stages.h"

typedef struct gm_plan_part {
    gm_extent m;
    const gm_module *module;
    const gm_module *fallback; /* for a launch with no workspace, if `module` needs one; or NULL */
    gm_chooser chooser;
    gm_origin origin;
    double seconds; /* from the request to loaded, with its share of the choosing */
} gm_plan_part;

struct gemmill_plan {
    gemmill_context *context;
    gm_problem problem;
    gm_long_label text;
    gm_tensors tensors;
    int part_count;
    gm_plan_part *parts;    /* they ascend, and together make up the problem's M */
    gm_stage_plans *stages; /* of a composite, which has no parts; or NULL */
};

/* gemmill_plan_create, for a problem that no text need describe. */
gemmill_status gm_plan_create(gemmill_context *context, const gm_problem *problem,
                              const char *config, gemmill_plan **plan, gemmill_error *error);

/* Makes `part` serve all of the kernel's M with `module`, and gives a plan of that one part. The
 * plan owns neither, and is not to be destroyed. */
gemmill_plan gm_plan_of_module(gemmill_context *context, const gm_kernel *kernel,
                               const gm_module *module, gm_plan_part *part);

/* The part that serves an M within the plan's range. Of a composite, that of its main stage. */
const gm_plan_part *gm_plan_part_for(const gemmill_plan *plan, int64_t m);

/* Enough for every part up to this M, so that what suits a size suits every smaller one. */
int64_t gm_plan_workspace_bytes(const gemmill_plan *plan, gm_size size);

/* Checks a launch's extents and buffers, and finds the module that serves it: NULL for a composite.
 */
gemmill_status gm_plan_bind(const gemmill_plan *plan, const int64_t *extents, size_t extent_count,
                            const gemmill_buffer *buffers, size_t buffer_count,
                            const gm_module **module, gm_operands *operands, gemmill_error *error);

#endif
