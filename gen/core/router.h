/* How an expert layer's router sends tokens to experts. A pair is a token and one of its slots. */
#ifndef GM_ROUTER_H
#define GM_ROUTER_H

#include "gen/core/format.h"

enum { GM_MAX_TOP_K = 256 };

typedef enum gm_index_type { GM_INT32_INDICES, GM_INT64_INDICES } gm_index_type;

typedef struct gm_router {
    int experts, first_expert; /* those held here; a pair with any other index is unused */
    int top_k;                 /* slots of each token */
    gm_index_type index_type;
    const gm_element *weight_type;
    bool weight_input; /* a pair's weight scales the expert's input, and not its result */
} gm_router;

#endif
