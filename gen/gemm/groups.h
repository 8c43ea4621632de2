/* Grouped GEMMs: their rules, their tensors, and what they add to a kernel and its grid. */
#ifndef GM_GEMM_GROUPS_H
#define GM_GEMM_GROUPS_H

#include "gen/core/composition.h"
#include "gen/core/operation.h"

static inline bool gm_groups_k(const gm_problem *problem) {
    return problem->groups.count && problem->groups.grouping == GM_ALONG_K;
}

/* Whether only the device knows where a group's rows end. */
static inline bool gm_has_ragged_groups(const gm_problem *problem) {
    return problem->groups.count && problem->groups.grouping <= GM_MASKED;
}

gemmill_status gm_check_groups(const gm_settings *given, const gm_problem *problem,
                               gemmill_error *error);

/* Turns the tensors of one group's GEMM into those of all. */
void gm_group_tensors(const gm_problem *problem, gm_tensors *tensors);

/* Of the table that each block keeps in shared memory, aligned to 8. */
static inline int gm_group_table_bytes(const gm_problem *problem) {
    return problem->groups.grouping == GM_BATCHED ? 0 : 8 * problem->groups.count;
}

/* Adds the view of a group and the table of groups, which follow the Params of that launch. */
void gm_use_groups(const gm_problem *problem, const gm_launch *launch, gm_composition *composition);

/* Makes the step's grid large enough for the tiles of any offsets or counts. */
void gm_group_step(const gm_problem *problem, gm_step *step);

#endif
