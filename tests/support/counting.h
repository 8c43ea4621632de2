/* A back end that only keeps count, and a context on it. Its binaries are sources. */
#ifndef TEST_COUNTING_H
#define TEST_COUNTING_H

#include <stdatomic.h>

#include "runtime/plan.h"

extern struct test_counts {
    atomic_int compiles, modules, launches, entered;
    uint32_t blocks; /* of the last launch */
    void *stream;
    /* A test sets these to make the back end fail. */
    bool no_compiler;
    int loads_to_refuse;
} test_counts;

/* It can neither allocate nor synchronize, so a launch that tried would crash. */
extern const gm_backend test_counting_backend;

extern gemmill_context *test_context;

/* Opens the context as a new process would: with the cache, and nothing else. */
void test_reopen(void);

/* The same, with a back end that works and a cache of that name in the scratch folder. */
void test_start_with_cache(const char *name);

gemmill_plan *test_plan_of(const char *problem, const char *config);

#endif
