/* Experts that are stacked in 3-D tensors. They are cast as if they were stored one by one, as
 * EXPERT.gate_proj.weight and so on, which is the form that compressed-tensors gives them. */
#ifndef GM_QUANTIZE_STACKS_H
#define GM_QUANTIZE_STACKS_H

#include "cli/commands/quantize/inventory.h"

/* Why the tensor is no stack that can be taken apart, or NULL if it is one. `config` is the
 * model's, or NULL. */
const char *gm_not_a_stack(const gm_inventory *inventory, const json_t *config,
                           const gm_stored_tensor *tensor);

/* Appends to `file` each expert's projections, as N x K slices of the stack. */
gemmill_status gm_unstack(const gm_inventory *inventory, const json_t *config,
                          const gm_stored_tensor *stack, gm_safetensors *file,
                          gemmill_error *error);

#endif
