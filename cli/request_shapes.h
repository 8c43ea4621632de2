/* The shapes of a request, and the keys that a list gives each of them. */
#ifndef GM_REQUEST_SHAPES_H
#define GM_REQUEST_SHAPES_H

#include "cli/options.h"

/* Fills in the request's list, from the shape or the option that stands in its place. It needs the
 * operation and the keys. */
gemmill_status gm_request_read_shapes(const gm_given *given, gm_request *request,
                                      gemmill_error *error);

/* The same for --model with no operation. */
gemmill_status gm_request_read_converted(const gm_given *given, bool for_tuning,
                                         gm_request *request, gemmill_error *error);

#endif
