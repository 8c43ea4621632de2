/* What a GEMM must compute, in double precision, and how far a kernel may stray from it. */
#ifndef GM_REFERENCE_GEMM_H
#define GM_REFERENCE_GEMM_H

#include "reference/expression.h"
#include "reference/groups.h"
#include "reference/operand.h"
#include "reference/sparse.h"

typedef struct gm_reference {
    const gm_problem *problem;
    const gm_operands *operands;  /* for their shapes and strides */
    const void *data[GM_BUFFERS]; /* the inputs, in host memory */
    gm_operand a, b;
    gm_nibbles indices;                 /* if B is sparse */
    gm_shuffle *unpacking;              /* if B is packed */
    double *a_values, *b_values;        /* of every code */
    double *a_slack;                    /* by row: the most that a pre-pass may move an element */
    gm_host_expression *expression;     /* if the problem has one */
    struct gm_reference_groups *groups; /* the same */
} gm_reference;

typedef struct gm_expected {
    double value;
    double bound; /* on |result - value|, the output's rounding included */
} gm_expected;

/* Keeps the pointers that it is given. */
gemmill_status gm_reference_open(gm_reference *reference, const gm_problem *problem,
                                 const gm_operands *operands, void *const data[GM_BUFFERS],
                                 gemmill_error *error);
void gm_reference_close(gm_reference *reference);

/* The reference of the group that has that row of D, which some group must. The row then counts
 * within the group. Without groups, nothing changes. */
const gm_reference *gm_reference_of_row(const gm_reference *reference, int64_t *row);

/* The row of B behind a column of D. For a gated activation, `up` picks the second of its two. */
static inline int64_t gm_weight_row(const gm_reference *reference, int64_t column, bool up) {
    return reference->problem->fusion.interleaved
               ? 2 * column + up
               : column + up * (reference->operands->size.axis[GM_N] / 2);
}

/* What the problem's expression, if it has one, makes of `x` at that element of D. A finite value
 * with an infinite bound admits any result, a NaN too. */
gm_expected gm_apply_expression(const gm_reference *reference, gm_expected x, int64_t row,
                                int64_t column);

/* Of D, before any cast to an out-format. Some group must have the row. */
gm_expected gm_reference_element(const gm_reference *reference, int64_t row, int64_t column);

#endif
