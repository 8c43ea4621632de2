/* Which formats of A and B have a kernel, and with which options. docs/support.md has the
 * table. */
#ifndef GM_PAIRS_H
#define GM_PAIRS_H

#include "gen/core/problem.h"

typedef enum gm_pair_kind {
    GM_PLAIN_PAIR,       /* one class of element, with at most a scale a row */
    GM_TILE_SCALED_PAIR, /* both have a scale for each 128 of K */
    GM_WEIGHT_ONLY_PAIR, /* A is bf16 or fp16, and B is narrower */
    GM_REBASED_PAIR,     /* A is FP8, and B is packed MXFP4 that becomes FP8 */
    GM_EXACT_MX_PAIR,    /* A is MX */
    GM_FOLDED_MX_PAIR,   /* both are MX, and B was folded ahead of time */
    GM_SPARSE_PAIR,
    GM_PAIR_KINDS
} gm_pair_kind;

gm_pair_kind gm_pair_kind_of(const gm_problem *problem);

/* The format in which tensor cores with no MX instructions take A. */
const gm_format *gm_multiplied_a(const gm_problem *problem);

/* The format that A usually has beside these weights. */
const gm_format *gm_usual_a(const gm_format *b);

/* Refuses a GEMM that has no kernel, and names the nearest that has one. */
gemmill_status gm_check_pair(const gm_problem *problem, gemmill_error *error);

#endif
