/* Casting or packing a stack of matrices in one launch. The kernels are those of a single matrix:
 * each block moves its views to one group's part of every stacked buffer. */
#ifndef GM_STACK_H
#define GM_STACK_H

#include "gen/core/composition.h"
#include "gen/core/family.h"

/* Whether a buffer, or a part of the workspace, has a matrix for each group. */
typedef bool gm_is_stacked(const gm_problem *problem, gm_buffer_id id);

void gm_stack_tensors(const gm_problem *problem, gm_is_stacked *is_stacked, gm_tensor *tensors,
                      int count);

/* Passes the row stride of a stacked buffer that is otherwise passed as a bare pointer. */
void gm_pass_stack_stride(gm_launch *launch, gm_buffer_id id);

/* Gives each group as many blocks as the step had for one. */
void gm_stack_step(const gm_problem *problem, gm_step *step);

/* Adds the piece cast/groups/stack, which follows Params and cast/groups/none. */
void gm_use_stack(const gm_problem *problem, const gm_launch *launch, gm_is_stacked *is_stacked,
                  gm_composition *composition);

#endif
