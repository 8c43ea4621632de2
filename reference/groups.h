/* What the offsets or counts of a grouped GEMM mean, and each group as a GEMM of its own. */
#ifndef GM_REFERENCE_GROUPS_H
#define GM_REFERENCE_GROUPS_H

#include "gen/core/buffer.h"

typedef struct gm_group {
    int index;
    int64_t first_row, rows; /* of D */
    int64_t k_begin, k_end;
} gm_group;

/* A GEMM without groups has one, which is all of it. */
typedef struct gm_partition {
    int count;
    int in_use;   /* groups that have rows */
    int64_t rows; /* in all of them */
    gm_group groups[GM_MAX_GROUPS];
} gm_partition;

/* The buffer that says where the groups end. A batch does not have it. */
static inline gm_buffer_id gm_routing_buffer(const gm_problem *problem) {
    return problem->groups.grouping == GM_MASKED ? GM_COUNTS : GM_OFFSETS;
}

/* `entries` are that buffer's, and may have any values: gen/core/grouping.h says how they count. */
void gm_partition_read(gm_partition *partition, const gm_problem *problem, gm_size size,
                       const int32_t *entries);

/* NULL for a row of D that no group has. */
const gm_group *gm_group_of_row(const gm_partition *partition, int64_t row);

/* A GEMM without groups, in the memory of one that has them. */
typedef struct gm_view {
    gm_operands operands;
    void *data[GM_BUFFERS];
} gm_view;

/* Has matrix number `index` of each stacked buffer, and the whole of every other. */
void gm_view_of_stack(gm_view *view, const gm_problem *problem, const gm_operands *operands,
                      void *const data[GM_BUFFERS], int index);

/* Has only that group's rows, and its part of K. */
void gm_view_of_group(gm_view *view, const gm_problem *problem, const gm_operands *operands,
                      void *const data[GM_BUFFERS], const gm_group *group);

#endif
