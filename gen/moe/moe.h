/* The expert layer, and the two operations around its grouped GEMMs. */
#ifndef GM_MOE_H
#define GM_MOE_H

#include "gen/core/composite.h"

/* A block holds a whole token in its registers. */
enum { GM_MAX_HIDDEN = 65536 };

/* Its M, N and K are the tokens, their hidden width, and the width of an expert. */
extern const gm_operation gm_moe_op;

/* Sorts the pairs by expert, and otherwise keeps their order. Writes each pair's token, cast to the
 * format `a`, to its row of `q`; that row to `positions`, or -1 for an unused pair; and the end of
 * each expert's rows to `offsets`. */
extern const gm_operation gm_route_op;

/* Sums each token's rows of `x`, times their weights, in fp32 and in the order of its slots. A
 * position that is no row of `x` adds nothing. */
extern const gm_operation gm_combine_op;

#endif
