/* Device memory full of one format's random operands, from which a GEMM of any shape takes its own.
 * Making new data for each shape would take far longer than timing it. Results mean nothing. */
#ifndef GM_STOCK_H
#define GM_STOCK_H

#include "harness/trial.h"

/* Starts zeroed, but for `context`. */
typedef struct gm_stock {
    const gemmill_context *context;
    uint64_t arena;
    gm_label formats; /* that it holds now */
} gm_stock;

/* Makes `view` a trial of that size, rotated as any other, with no data on the host. */
gemmill_status gm_stock_take(gm_stock *stock, const gm_problem *problem, gm_size size,
                             gm_trial *view, gemmill_error *error);

#endif
