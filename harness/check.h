/* The check of a plan at one size: exact on integers, within bounds on random data, and in norm
 * against the peer. The device must have been entered. */
#ifndef GM_CHECK_H
#define GM_CHECK_H

#include "harness/peers/cublaslt.h"

typedef struct gm_check {
    bool wrong;            /* the failure is the result's, not the machine's */
    int64_t compared;      /* elements of each result */
    double relative_error; /* in the L2 norm, on random data */
    double peer_error;     /* the same for cuBLASLt; negative if it did not run */
} gm_check;

/* One dataset, verified element by element, and against `peer` unless that is NULL. */
gemmill_status gm_check_trial(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error);

/* The same, and then bit for bit if there is an out-format. That compiles a second kernel. */
gemmill_status gm_check_trial_fully(const gemmill_plan *plan, gm_trial *trial,
                                    const gm_cublaslt *peer, gm_check *check, gemmill_error *error);

/* For a trial that has passed: checks a grouped GEMM with each of the routings that only checks
 * have, and leaves it with the last. */
gemmill_status gm_check_routings(const gemmill_plan *plan, gm_trial *trial, gm_check *check,
                                 gemmill_error *error);

/* The whole check. If `kept` is not NULL, then on success it holds the random data, open and
 * rotated for timing. */
gemmill_status gm_check_plan(const gemmill_plan *plan, gm_size size, const gm_cublaslt *peer,
                             gm_trial *kept, gm_check *check, gemmill_error *error);

/* The same for an edited source, which is launched as `kernel` would be. Its arithmetic may be its
 * own, so an out-format is held only to its bound. */
gemmill_status gm_check_source(gemmill_context *context, const gm_kernel *kernel,
                               const char *source, gm_size size, gm_check *check,
                               gemmill_error *error);

#endif
