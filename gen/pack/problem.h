/* Packing weights ahead of time, and its inverse. Each has the weights' N in `rows` and their K in
 * `cols`, and takes those of a GEMM's options that decide B's layout. */
#ifndef GM_PACK_PROBLEM_H
#define GM_PACK_PROBLEM_H

#include "gen/cast/stack.h"
#include "gen/core/operation.h"

extern const gm_operation gm_pack_op, gm_unpack_op;

gm_is_stacked gm_pack_stacks;

/* In the verdict on a stack, row r of group g is row g * this + r. It is 0 without groups. */
static inline int64_t gm_verdict_group_rows(const gm_problem *problem) {
    return problem->groups.count ? problem->shape.axis[GM_M].high : 0;
}

#endif
