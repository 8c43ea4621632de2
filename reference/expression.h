/* The user's expression, compiled for the host in the arithmetic of reference/interval.hh. */
#ifndef GM_REFERENCE_EXPRESSION_H
#define GM_REFERENCE_EXPRESSION_H

#include "gen/core/fusion.h"

/* Takes x's value and bound, and replaces them by the result's. The bound becomes infinite where
 * the result may be anything, as near a pole. Thread-safe. */
typedef void gm_host_expression(double *value, double *bound, int row, int col, const double *args);

/* The function stays loaded, and the last one is not compiled again. */
gemmill_status gm_host_expression_get(const gm_fusion *fusion, gm_host_expression **function,
                                      gemmill_error *error);

/* The text of interval.hh, which the build writes. */
extern const char gm_interval_header[];

#endif
