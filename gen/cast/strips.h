/* A stack of matrices that is cast both ways, with a scale for each line, in one kernel. A block
 * holds a strip of whole rows or of whole columns; see cast/kernel/strips.cu.m4. */
#ifndef GM_CAST_STRIPS_H
#define GM_CAST_STRIPS_H

#include "gen/cast/family.h"

/* Whether a block can hold whole columns, and L2 a matrix. */
bool gm_suits_strips(const gm_problem *problem);

gemmill_status gm_strips_check(const gm_problem *problem, const gm_config *config,
                               const gm_cast_layout *layout, gemmill_error *error);

void gm_strips_compose(const gm_kernel *kernel, const gm_cast_layout *layout,
                       gm_composition *composition);

/* Adds the strips of rows to a step that has a block for each tile of each matrix. */
void gm_add_row_strips(const gm_kernel *kernel, const gm_cast_layout *layout, gm_step *step);

#endif
