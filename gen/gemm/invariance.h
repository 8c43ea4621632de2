/* The rule of a batch-invariant GEMM: the order and the roundings of a result's sum follow from the
 * problem and the GPU's architecture, and never from M or from a config. So
 *
 * - one family has the problem, since each has its own matrix instructions;
 * - one thread sums all of K, so K is neither split among blocks nor sliced among warps;
 * - a tile's K is one that leaves the order of K, and the points of promotion, where they are;
 * - the epilogue leaves the compiler no choice of fusing a multiplication with an addition.
 *
 * All else is free. A matrix instruction sums every element of its result alike, whatever its
 * width and whichever operand comes first, and a pre-pass sees one row at a time. */
#ifndef GM_INVARIANCE_H
#define GM_INVARIANCE_H

#include "gen/gemm/lowering.h"

/* Refuses a config that breaks the rule, if the GEMM is batch-invariant. `orderly_k` is the tile's
 * K if that keeps the family's order, and otherwise the nearest that does. */
gemmill_status gm_check_invariance(const gm_lowering *gemm, const gm_config *config, int orderly_k,
                                   gemmill_error *error);

/* The same for a family. Only the first of `families` that takes the problem may have it. */
gemmill_status gm_check_invariant_family(const gm_family *const *families, const gm_family *family,
                                         const gm_problem *problem, const gm_gpu *gpu,
                                         gemmill_error *error);

#endif
