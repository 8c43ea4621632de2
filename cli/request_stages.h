/* For a command that works on kernels, a composite operation is the list of its stages. */
#ifndef GM_REQUEST_STAGES_H
#define GM_REQUEST_STAGES_H

#include "cli/request.h"

/* Replaces each shape of a composite by those of its stages; with `only_configs`, of those that
 * have a choice of configs. A shape that is invalid stays, and gets its own row later. */
gemmill_status gm_request_list_stages(gm_request *request, bool only_configs, gemmill_error *error);

/* gm_request_item_problem, for an item that is a stage. */
gemmill_status gm_request_stage_problem(const gm_request *request, const gm_named_shape *item,
                                        const gm_shape *shape, gm_problem *problem,
                                        gemmill_error *error);

#endif
