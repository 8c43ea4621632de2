/* Our own baselines for a GEMM with a fused epilogue: the plain GEMM, and that followed by a cast.
 */
#ifndef GM_FUSED_BENCH_H
#define GM_FUSED_BENCH_H

#include "harness/bench.h"

/* Starts zeroed, and must not move. */
typedef struct gm_unfused {
    const gm_trial *fused;
    gm_trial plain; /* the same inputs, with nothing after the bias */
    gemmill_plan *gemm, *cast;
    gm_plan_run gemm_run;
    gm_operands cast_operands;
    uint64_t scratch; /* for the cast's amax and workspace */
} gm_unfused;

/* Whether all that it does there is an activation that is not gated. */
bool gm_only_activates(const gm_problem *problem);

/* Opens those that suit the comparison's trial, and adds them. Close them whatever the outcome. */
gemmill_status gm_unfused_add(gm_unfused *unfused, gm_comparison *comparison, gemmill_error *error);
void gm_unfused_close(gm_unfused *unfused);

#endif
