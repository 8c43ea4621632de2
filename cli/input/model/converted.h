/* The problems that a transformers model plans once gemmill.convert has been at it. A test compares
 * them with what the Python package asks for. */
#ifndef GM_MODEL_CONVERTED_H
#define GM_MODEL_CONVERTED_H

#include "cli/input/model/model.h"

typedef struct gm_converted {
    const gm_format *format; /* NULL for fp8-row */
    const gm_element *dtype; /* of the model; NULL for its config's */
    bool batch_invariant;
    bool for_tuning; /* the very tokens, and only what has configs; or else their whole bands */
} gm_converted;

/* Appends items that have their own problems. The stages of an expert layer are an item each. */
gemmill_status gm_shape_list_add_converted(gm_shape_list *list, const gm_model_request *request,
                                           gm_converted how, gemmill_warning_handler *warn,
                                           void *user, gemmill_error *error);

#endif
