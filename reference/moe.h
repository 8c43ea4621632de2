/* What an expert layer and its stages must compute. The buffers are in host memory. */
#ifndef GM_REFERENCE_MOE_H
#define GM_REFERENCE_MOE_H

#include "gen/core/buffer.h"

/* The expert of a pair, counted from this GPU's first; or -1 if the pair is unused. */
int gm_reference_expert(const gm_problem *problem, const gm_operands *operands,
                        void *const data[GM_BUFFERS], int64_t token, int slot);

/* These two are exact to the bit. Rows that no pair has are left alone. */
void gm_reference_route(const gm_problem *problem, const gm_operands *operands,
                        void *const data[GM_BUFFERS]);
void gm_reference_combine(const gm_problem *problem, const gm_operands *operands,
                          void *const data[GM_BUFFERS]);

/* Writes `y`. It sums the GEMMs in double precision, and rounds wherever a stage does. */
gemmill_status gm_reference_moe(const gm_problem *problem, const gm_operands *operands,
                                void *const data[GM_BUFFERS], gemmill_error *error);

#endif
