/* The check of batch invariance, on a GPU or in the emulator. */
#ifndef GM_TEST_INVARIANCE_H
#define GM_TEST_INVARIANCE_H

#include "runtime/plan.h"

/* The problem has a range of M from 1. The largest batch is computed by a kernel with M compiled in
 * and `config` pinned, and verified. Then runs of its rows are computed as batches of their own: at
 * every M by the plan for the range, and at some by `samples` other configs and by a plan for one
 * row. Fails with the first row that has other bits. */
gemmill_status test_compare_batches(gemmill_context *context, const char *problem,
                                    const char *config, int samples, gemmill_error *error);

/* The keys of a batch-invariant GEMM for each way of summing. Ended by NULL. */
extern const char *const test_invariant_kinds[];

#endif
