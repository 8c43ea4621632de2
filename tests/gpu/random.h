/* Seeded problems of every operation, with any of their listed configs. */
#ifndef GM_TEST_RANDOM_H
#define GM_TEST_RANDOM_H

#include "gen/core/family.h"

/* Compiling takes longer than checking. So an even seed has one size, compiled in, and an odd seed
 * has ranges and several sizes within them: 2,600 problems in all. */
enum { TEST_SEEDS = 650, TEST_RANGED_SIZES = 7 };

typedef struct test_draw {
    gm_problem problem;
    gm_label config;
    gm_size sizes[TEST_RANGED_SIZES];
    int size_count;
} test_draw;

/* Fails the test if a problem that the GPU's formats allow has no config. */
test_draw test_draw_of(uint64_t seed, const gm_gpu *gpu);

#endif
