/* A prologue's part of a cast's problem: its rules and its buffers. */
#ifndef GM_PROLOGUE_PROBLEM_H
#define GM_PROLOGUE_PROBLEM_H

#include "gen/core/operation.h"

enum {
    GM_MOST_NORM_COLUMNS = 32768, /* a block holds a row in its registers */
    GM_MOST_WEIGHT_PARTS = 1024,  /* of a weight's gradient, in the workspace */
    GM_PROLOGUE_RUN = 8 /* the adjacent elements that a thread holds, where that is fixed */
};

/* The prologue's part of a cast's `complete`. */
gemmill_status gm_prologue_complete(const gm_settings *given, gm_problem *problem,
                                    gemmill_error *error);

/* Adds x, and the tensors that only a prologue has.
 *
 * Backward, it reads dy and the x that the norm or the gate saw. A norm then writes y, the gradient
 * of x plus any `residual`; and dweight if it has a weight. SwiGLU's y is the gradient of x beside
 * that of up, so its inputs have half of the columns. If it has a row_weight, it writes
 * drow_weight too. */
void gm_prologue_tensors(const gm_problem *problem, gm_tensors *tensors);

#endif
