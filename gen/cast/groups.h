/* Casts of groups: a stack of matrices, or one matrix whose rows `offsets` cuts. */
#ifndef GM_CAST_GROUPS_H
#define GM_CAST_GROUPS_H

#include "gen/cast/stack.h"
#include "gen/core/operation.h"

typedef enum gm_cast_grouping {
    GM_UNGROUPED_CAST,
    GM_STACKED_CAST, /* each matrix is cast as if it were alone */
    GM_ROWS_IN_USE,  /* a rowwise cast that stops at the last offset */
    GM_PADDED_CAST   /* its columnwise result has each group by itself, padded to whole bands */
} gm_cast_grouping;

/* A band is this many columns of a padded result, which come from as many rows of x or fewer. */
enum { GM_BAND_ROWS = GM_GROUP_K };

/* Of the struct Group that the workspace has for each band. */
enum { GM_GROUP_WORDS = 4 };

static inline gm_cast_grouping gm_cast_grouping_of(const gm_problem *problem) {
    return !problem->groups.count                            ? GM_UNGROUPED_CAST
           : problem->groups.grouping == GM_BATCHED          ? GM_STACKED_CAST
           : gm_cast_asks_for(&problem->cast, GM_COLUMNWISE) ? GM_PADDED_CAST
                                                             : GM_ROWS_IN_USE;
}

static inline bool gm_cast_pads(const gm_problem *problem) {
    return gm_cast_grouping_of(problem) == GM_PADDED_CAST;
}

static inline bool gm_cast_has_offsets(const gm_problem *problem) {
    return gm_cast_grouping_of(problem) >= GM_ROWS_IN_USE;
}

gemmill_status gm_check_cast_groups(const gm_settings *given, const gm_problem *problem,
                                    gemmill_error *error);

gm_is_stacked gm_cast_stacks;

/* A side that has `per_band` elements for every band that any offsets may give. */
gm_formula gm_band_room(const gm_problem *problem, int per_band);

/* Turns the tensors of a cast without groups into those of the problem. */
void gm_group_cast_tensors(const gm_problem *problem, gm_tensors *tensors);

/* Adds the pieces that give a block its group. They follow cast/layout. */
void gm_use_cast_groups(const gm_problem *problem, const gm_launch *launch,
                        gm_composition *composition);

/* Makes the grid of a step large enough for all groups, and for any offsets. */
void gm_group_cast_step(const gm_problem *problem, bool takes_tiles, gm_step *step);

#endif
