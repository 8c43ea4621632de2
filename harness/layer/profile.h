/* A layer in low precision beside the same in bf16: run, checked, and then timed. The device must
 * have been entered. */
#ifndef GM_LAYER_PROFILE_H
#define GM_LAYER_PROFILE_H

#include "gen/roofline/estimate.h"
#include "harness/layer/verify.h"

typedef struct gm_profiled_kernel {
    gm_side side;
    gm_layer_node *node;
    gm_effort effort;
    double seconds; /* NaN until it is timed */
} gm_profiled_kernel;

typedef struct gm_profile {
    gm_layer layer;
    gm_layer_run *runs[GM_SIDES]; /* NULL for a side that is left out */
    gm_layer_score score;
    int kernel_count; /* of a step, by side and then in order */
    gm_profiled_kernel kernels[GM_SIDES * GM_MAX_CALLS * GM_MAX_STEPS];
    double step_seconds[GM_SIDES], step_spreads[GM_SIDES]; /* NaN until they are timed */
    bool disturbed;
} gm_profile;

/* Runs the wanted sides, and fails if a result is wrong. Close it whatever the outcome. */
gemmill_status gm_profile_open(gm_profile *profile, const gm_testbed *testbed,
                               const gm_layer *layer, const bool wanted[GM_SIDES],
                               gemmill_error *error);
void gm_profile_close(gm_profile *profile);

gemmill_status gm_profile_time_kernels(gm_profile *profile, bool only_gemms, gemmill_error *error);

/* Whole steps, the sides in turn. */
gemmill_status gm_profile_time_steps(gm_profile *profile, gemmill_error *error);

/* The sum over a side's kernels of one category: as estimated for `spec` or, if that is NULL, as
 * they were timed. */
double gm_profile_seconds(const gm_profile *profile, const gm_gpu_spec *spec, gm_side side,
                          gm_category category);

/* Gives the GPU the shares of its peaks with which the estimator agrees with the timed kernels. */
void gm_profile_fit_shares(const gm_profile *profile, gm_gpu_spec *spec);

/* The same, from a large layer. */
gemmill_status gm_measure_ceilings(const gm_testbed *testbed, gm_gpu_spec *spec,
                                   gemmill_error *error);

#endif
