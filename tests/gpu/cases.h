/* The list of what the GPU must get right. */
#ifndef GM_TEST_CASES_H
#define GM_TEST_CASES_H

#include "tests/gpu/checks.h"

typedef struct test_case {
    const char *group;
    test_check *check;
    gm_label problem, config;
} test_case;

enum { TEST_MAX_CASES = 2048 };

typedef struct test_cases {
    gm_gpu gpu;
    test_case items[TEST_MAX_CASES];
    size_t count;
} test_cases;

/* Lists the cases for `gpu`, the longest first, and always in the same order. */
void test_cases_list(const gm_gpu *gpu, test_cases *cases);

/* Adds a case with no config. */
test_case *test_cases_add(test_cases *cases, const char *group, test_check *check,
                          const char *format, ...) GM_PRINTF(4, 5);

/* Adds a small problem three times: for the sanitizers, for repeats and for far rows. */
void test_cases_add_probes(test_cases *cases, const char *problem);

/* Adds a GEMM once for each family that takes it. `config` may be empty. */
void test_cases_add_gemm(test_cases *cases, const char *group, test_check *check, const char *keys,
                         const char *config);

/* The parts of the list. */
void test_list_products(test_cases *cases);
void test_list_gemm_probes(test_cases *cases);
void test_list_grouped(test_cases *cases);
void test_list_expert_layers(test_cases *cases);
void test_list_invariance(test_cases *cases);
void test_list_casts(test_cases *cases);
void test_list_sparse_preparation(test_cases *cases);
void test_list_packed(test_cases *cases);
void test_list_random(test_cases *cases);

#endif
