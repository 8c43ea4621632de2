/* What a prologue must compute, in double precision, a row at a time. docs/prologues.md has the
 * formulas. */
#ifndef GM_REFERENCE_PROLOGUE_H
#define GM_REFERENCE_PROLOGUE_H

#include "gen/core/prologue.h"

/* Those that the prologue lacks are not touched. */
typedef struct gm_prologue_row {
    const double *x; /* forward, with any residual already added */
    const double *up, *weight, *bias, *residual, *dy;
    double row_weight;
    double *y;
    double *dweight; /* the row's part is added to it. That of row_weight is one number */
    /* Unless NULL, what y and dweight would be if nothing in them cancelled. The errors of a finite
     * precision are in proportion to these. */
    double *y_size, *dweight_size;
} gm_prologue_row;

/* `columns` are those of y. */
void gm_reference_prologue(const gm_prologue *prologue, int64_t columns,
                           const gm_prologue_row *row);

#endif
