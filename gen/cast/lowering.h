/* What a cast consists of, whatever its config. This is the one place that asks how its format is
 * scaled. */
#ifndef GM_CAST_LOWERING_H
#define GM_CAST_LOWERING_H

#include "gen/core/family.h"
#include "gen/core/operation.h"

/* What one scale covers. A line is a row of x or, columnwise, a column. */
typedef enum gm_granularity {
    GM_NO_SCALES,
    GM_TENSOR_SCALES,
    GM_LINE_SCALES,
    GM_1D_BLOCK_SCALES,
    GM_2D_BLOCK_SCALES
} gm_granularity;

/* How an amax becomes a scale. */
typedef enum gm_scale_rule {
    GM_FP32_RULE,
    GM_MX_RULE,
    GM_TWO_LEVEL_RULE,
    GM_INT4_RULE
} gm_scale_rule;

/* The amax that all blocks reduce together, with atomics in global memory. */
typedef enum gm_global_amax { GM_NO_GLOBAL_AMAX, GM_TENSOR_AMAX, GM_LINE_AMAX } gm_global_amax;

typedef struct gm_cast_lowering {
    const gm_problem *problem;
    gm_granularity granularity;
    gm_scale_rule rule;
    gm_global_amax global_amax;
    bool zero_points;      /* so a range is measured on each side of 0, and not as one amax */
    bool quantizes;        /* it is no inverse, and does not leave a prologue's result uncast */
    bool measures_first;   /* scales depend on the global amax, so an earlier step finds that */
    bool whole_rows;       /* a block casts rows from end to end, and not tiles */
    bool strips;           /* some blocks cast whole rows, and the others whole columns */
    bool norm;             /* with whole rows it is one kernel, or else a step before the tiles */
    bool saves_statistics; /* for those tiles, which compute y again rather than read it */
    bool stages_scales;    /* they pass through shared memory */
    bool regular;          /* a cast alone, of one shape, and all that it moves is aligned */
} gm_cast_lowering;

/* The result points to the problem. */
gm_cast_lowering gm_cast_lower(const gm_problem *problem);

/* What one step leaves to another. */
void gm_cast_workspace(const gm_problem *problem, const gm_config *config, gm_workspace *workspace);

#endif
