/* Casts and packs of groups, each of which is checked as a matrix of its own. */
#ifndef GM_HARNESS_CAST_GROUPS_H
#define GM_HARNESS_CAST_GROUPS_H

#include "harness/dataset.h"

/* How many matrices a stack has. A problem without groups is a stack of one. */
static inline int gm_stack_height(const gm_dataset *dataset) {
    return (int)gm_max(1, dataset->problem.groups.count);
}

/* One of them, as a dataset without groups that shares the stack's memory. */
gm_dataset gm_stack_member(const gm_dataset *dataset, int group);

/* Writes `offsets`, and any `sources`; or else poisons the inputs' rows past the last. Exact data
 * has empty groups, groups of one row, offsets that are negative or fall, and rows to spare. Other
 * data uses every row. */
void gm_fill_cast_offsets(const gm_dataset *dataset);

/* The rows that a cast reads and writes: all, or with offsets those up to the last group's end. */
int64_t gm_cast_rows_in_use(const gm_dataset *dataset);

/* The gm_expect of a cast with offsets. */
int64_t gm_expect_ragged_cast(const gm_dataset *wanted);

/* That of a cast without groups, for one chunk in `spacing`. It is in cast_verify.c. */
int64_t gm_expect_matrix(const gm_dataset *wanted, int64_t spacing);

#endif
