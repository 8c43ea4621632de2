/* What a GEMM writes: the rules of its fusions, and the tensors that they give it. */
#ifndef GM_RESULT_H
#define GM_RESULT_H

#include "gen/core/tensor.h"

/* Checks the problem's fusion, and fills in its defaults. */
gemmill_status gm_complete_fusion(gm_problem *problem, gemmill_error *error);

/* The columns of D and of C. */
gm_extent gm_result_columns(const gm_problem *problem);

/* C if there is one, and D: wide, or as codes and scales. */
void gm_add_result(const gm_problem *problem, gm_tensors *tensors);

/* The buffers of epilogue-args: 1 by 1, M by 1, or 1 by the columns of D. */
void gm_add_expression_args(const gm_problem *problem, gm_tensors *tensors);

/* Of the rows of C or D, if they have that element. */
int gm_result_alignment(const gm_problem *problem, const gm_element *element);

/* The cast whose bits an out-format gives. The problem must have one. */
gm_cast gm_result_cast(const gm_problem *problem);

#endif
