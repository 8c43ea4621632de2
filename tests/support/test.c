#include "tests/support/test.h"

#include <string.h>

#include "gen/core/text.h"
#include "gen/operations.h"

/* Failures go through _assert_true, whose text cmocka puts in the TAP, after the case's line. */
enum { MESSAGE_SIZE = 2048 };

gemmill_error test_error;

void test_expect(gemmill_status found, gemmill_status wanted, const char *text, const char *file,
                 int line) {
    char message[MESSAGE_SIZE] = "";
    if (found != wanted)
        gm_append(message, sizeof message, "status %d, not %d: %s", found, wanted,
                  found == GEMMILL_OK ? text : test_error.message);
    _assert_true(found == wanted, message, file, line);
    test_expect_part(test_error.message, text, file, line);
}

void test_expect_part(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    char message[MESSAGE_SIZE] = "";
    gm_append(message, sizeof message, "no \"%s\" in \"%s\"", part, text ? text : "");
    _assert_true(false, message, file, line);
}

gm_problem test_problem_of(const char *text) {
    gm_problem problem;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    return problem;
}

int64_t test_random(uint64_t *seed, int64_t low, int64_t high) {
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    const uint64_t mixed = (*seed ^ (*seed >> 29)) * UINT64_C(0xbf58476d1ce4e5b9);
    return low + (int64_t)((mixed ^ (mixed >> 32)) % ((uint64_t)(high - low) + 1));
}

test_path test_path_in(const char *variable, const char *name) {
    const char *folder = gm_environment(variable);
    if (!folder)
        fail_msg("%s is not set: start this program through tests/support/run", variable);
    test_path path = {""};
    gm_append(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}
