/* Checks of block-scaled products on chosen values, for a GPU or the emulator. Each takes a GEMM's
 * text, with no ranges, and a config. */
#ifndef GM_TEST_SCALED_CHECKS_H
#define GM_TEST_SCALED_CHECKS_H

#include "runtime/plan.h"

typedef void test_check(gemmill_context *context, const char *problem, const char *config);

/* A NaN scale, or a NaN code, in each operand makes its rows' outputs NaN, and no others. */
test_check test_check_nans;

/* MX scale bytes from the ends of their range. */
test_check test_check_extreme_scales;

/* Each weight is its code times its scale, rounded once to the type of A, which is bf16 or fp16.
 * The weights have one level of block scales, and the result is fp32. */
test_check test_check_rounding;

/* The casts' kernels make the operands, and the packing folds B if need be. The result must be
 * near the product of what they read. */
test_check test_check_after_casts;

/* What a workspace held before does not matter, and a launch that lacks one is refused. */
test_check test_check_workspace;

#endif
