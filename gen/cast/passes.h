/* The kernels that a cast launches and the bytes that each must move, whatever its config. */
#ifndef GM_CAST_PASSES_H
#define GM_CAST_PASSES_H

#include "gen/cast/lowering.h"

typedef enum gm_cast_pass_kind {
    GM_CLEARING_STEP,
    GM_MEASURING_STEP,
    GM_NORM_STEP, /* it measures too, and casts if the lowering has whole rows */
    GM_DWEIGHT_STEP,
    GM_BAND_STEP, /* lists the bands of padded groups, unless a clearing step does */
    GM_CASTING_STEP,
    GM_DROW_WEIGHT_STEP
} gm_cast_pass_kind;

typedef struct gm_cast_pass {
    gm_cast_pass_kind kind;
    double read, written; /* without the workspace */
} gm_cast_pass;

/* Lists them in order, and returns how many there are. The launch has a step for each. */
int gm_cast_passes(const gm_problem *problem, gm_size size, gm_cast_pass passes[GM_MAX_STEPS]);

#endif
