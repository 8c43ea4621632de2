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
    /* The caller sets this if its data make every sum exact. Bounds then allow only for the
     * epilogue's own errors. */
    bool exact_sums;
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

/* Of D, before any cast to an out-format. Some group must have the row. */
gm_expected gm_reference_element(const gm_reference *reference, int64_t row, int64_t column);

#endif
