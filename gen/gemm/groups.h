/* Grouped GEMMs: their rules, their tensors, and the tiles that they are expected to have. */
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

/* Adds the pieces groups/view and groups/table, for a kernel with that launch. They follow Params.
 */
void gm_use_groups(const gm_problem *problem, const gm_launch *launch, gm_composition *composition);

/* Makes the step's grid large enough for the tiles of any offsets or counts. */
void gm_group_step(const gm_problem *problem, gm_step *step);

/* A group as a cost model sees it, if rows are dealt to the groups at random. */
typedef struct gm_mean_group {
    gm_size size;  /* of one that is in use */
    double in_use; /* how many are */
    double spans;  /* of `span` rows each, that cover such a group's rows */
} gm_mean_group;

/* Without groups, it is the whole GEMM. */
gm_mean_group gm_mean_group_of(const gm_problem *problem, gm_size size, int span);

#endif
