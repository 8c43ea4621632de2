/* A group as a cost model sees it, if rows are dealt to the groups at random. The estimate leans
 * towards real routing. A roofline takes the exact mean instead, from gm_expected_load. */
#ifndef GM_MEAN_GROUP_H
#define GM_MEAN_GROUP_H

#include "gen/core/problem.h"

typedef struct gm_mean_group {
    gm_size size;  /* of one that is in use */
    double in_use; /* how many are */
    double spans;  /* of `span` rows each, that cover such a group's rows */
} gm_mean_group;

/* Without groups, it is the whole GEMM. */
gm_mean_group gm_mean_group_of(const gm_problem *problem, gm_size size, int span);

#endif
