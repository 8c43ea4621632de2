/* cmocka, and what the test programs share. Start them through tests/support/run. */
#ifndef GM_TEST_H
#define GM_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <limits.h>

#include "gen/core/base.h"
#include "gen/core/problem.h"

#define UNUSED __attribute__((unused))

/* Defines a case that takes no state. */
#define TEST(name) static void name(void **state UNUSED)

/* The error that the next two macros quote. Pass &test_error to the call. */
extern gemmill_error test_error;

#define assert_ok(call) test_expect(call, GEMMILL_OK, "", __FILE__, __LINE__)
#define assert_error(call, status, text) test_expect(call, status, text, __FILE__, __LINE__)
#define assert_contains(text, part) test_expect_part(text, part, __FILE__, __LINE__)

void test_expect(gemmill_status found, gemmill_status wanted, const char *text, const char *file,
                 int line);
void test_expect_part(const char *text, const char *part, const char *file, int line);

/* The text must be valid. */
gm_problem test_problem_of(const char *text);

/* A seeded whole number from `low` to `high`, both included. */
int64_t test_random(uint64_t *seed, int64_t low, int64_t high);

typedef struct test_path {
    char text[PATH_MAX];
} test_path;

/* `name` under the folder that a variable gives: SCRATCH, SOURCE_DIR, BUILD_DIR or SHARED_DIR. */
test_path test_path_in(const char *variable, const char *name);

/* Lets static analysis see that a failure ends the case, which cmocka 1.1 does not declare. */
#ifdef __clang_analyzer__
void test_stop(void) __attribute__((noreturn));
#undef fail
#undef skip
#undef assert_true
#undef assert_non_null
#undef assert_ok
#define fail() test_stop()
#define skip() test_stop()
#define assert_true(condition) ((condition) ? (void)0 : test_stop())
#define assert_non_null(pointer) assert_true((pointer) != NULL)
#define assert_ok(call) assert_true((call) == GEMMILL_OK)
#endif

#endif
