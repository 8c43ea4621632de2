/* What a case on the GPU may ask of a problem. Its text is read by test_problem_of. */
#ifndef GM_TEST_GPU_CHECKS_H
#define GM_TEST_GPU_CHECKS_H

#include "tests/scaled/checks.h"

/* These verify each kernel of the plan at the corners and the middle of its ranges: on exact and on
 * random data as gemmill check does, or on one kind alone. Blanks part several configs, which share
 * the data and the reference. */
test_check test_check_both, test_check_exact, test_check_random, test_check_positive;

/* A product of rows of zeros, of -0, of subnormals, and with a NaN or an infinity. */
test_check test_check_special_values;

/* The bits of a right result come back 1,000 times, on two streams at once while a third keeps the
 * GPU busy, and then from a captured graph. */
test_check test_check_repeats;

/* They come back too when the rows of each buffer span more than 2^32 elements. */
test_check test_check_far_rows;

#endif
