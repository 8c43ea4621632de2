/* Which tensors are cast. */
#ifndef GM_QUANTIZE_SELECTION_H
#define GM_QUANTIZE_SELECTION_H

#include <string.h>

#include "cli/commands/quantize/inventory.h"

/* One --include or --exclude. */
typedef struct gm_pattern {
    const char *text;
    bool include;
    bool matched; /* a tensor that it could apply to */
} gm_pattern;

typedef struct gm_tensor_selection {
    gm_pattern *patterns; /* the last that matches a name decides */
    size_t pattern_count;
    gm_inventory inventory; /* complete before the first tensor is decided */
    const json_t *config;   /* the model's, or NULL */
} gm_tensor_selection;

/* What becomes of a tensor of the input. */
typedef struct gm_decision {
    const char *reason;       /* why it is copied, or NULL if it is cast */
    const char *usual_reason; /* the same, were there no patterns */
    bool quantized_before;
    uint32_t shared_amax; /* of the layers that share its tensor scale, or 0 */
    size_t first, end;    /* its tensors in the output */
} gm_decision;

/* Sets the decision's first three fields. Refuses a tensor that is already quantized, unless a
 * pattern excludes it. */
gemmill_status gm_selection_decide(gm_tensor_selection *selection, const gm_stored_tensor *tensor,
                                   gm_decision *decision, gemmill_error *error);

/* Refuses a pattern that applied to no tensor. */
gemmill_status gm_selection_check(const gm_tensor_selection *selection, gemmill_error *error);

/* Whether it is a weight of a mixture's routed experts, stored one by one or stacked. */
bool gm_is_of_experts(const gm_stored_tensor *tensor);

/* Of the layer's name, within that of its weight. */
static inline size_t gm_layer_length(const char *weight) {
    return strlen(weight) - strlen(".weight");
}

#endif
