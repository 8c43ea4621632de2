/* Checks of `pack` and `unpack` that run on a GPU and in the emulator alike. Each takes their keys
 * without `op`, and no config. */
#ifndef GM_TEST_PACKED_CHECKS_H
#define GM_TEST_PACKED_CHECKS_H

#include "tests/gpu/checks.h"

/* Both give the reference's bits, packed weights have the values of their source, and unpacking
 * them gives its bits back. */
test_check test_check_round_trip;

/* For FP8 activations, with at least 3 rows and 96 columns. */
test_check test_check_span;

#endif
