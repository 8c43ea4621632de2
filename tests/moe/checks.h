/* What an expert layer must get right, on a GPU and in the emulator. */
#ifndef GM_TEST_MOE_CHECKS_H
#define GM_TEST_MOE_CHECKS_H

#include "tests/scaled/checks.h"

/* In a batch-invariant layer whose tokens are a range from 1, the last tokens have the same bits
 * alone as at the end of the largest batch. */
test_check test_check_token_invariance;

/* A token with a NaN gets NaNs, one of zeros gets zeros, and neither they nor one with an infinity
 * change another token's bits. The layer has at least four tokens, and no bias. */
test_check test_check_special_tokens;

#endif
