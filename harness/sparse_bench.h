/* A sparse GEMM's baselines. All multiply the same matrices, and each is checked before it is
 * timed. */
#ifndef GM_SPARSE_BENCH_H
#define GM_SPARSE_BENCH_H

#include "harness/testbed.h"

/* Starts zeroed, and must not move. Close it whatever the outcome. */
typedef struct gm_sparse_baselines {
    gm_trial dense; /* the sparse trial, with its weights written out in full */
    gemmill_plan *dense_plan;
    gm_plan_run dense_run;
    gm_sparse_matmul cusparselt;
} gm_sparse_baselines;

/* Prepares `dense` and `dense_run`. */
gemmill_status gm_sparse_baselines_open(gm_sparse_baselines *baselines, const gm_testbed *testbed,
                                        const gm_trial *sparse, gemmill_error *error);

/* Prepares `cusparselt`, with that many copies of the weights, and measures its relative error. The
 * host's copy of `dense` then no longer has the device's scales and bias. */
gemmill_status gm_sparse_baselines_add_peer(gm_sparse_baselines *baselines,
                                            const gm_cusparselt *peer, int copies,
                                            double *relative_error, gemmill_error *error);

void gm_sparse_baselines_close(gm_sparse_baselines *baselines);

#endif
