/* libFuzzer's entry points. `--target=NAME` picks the target; libFuzzer passes over that flag. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gen/core/parse.h"

int LLVMFuzzerInitialize(const int *count, char *const *const *arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {{"config", fuzz_config},         {"config_list", fuzz_config_list},
               {"expression", fuzz_expression}, {"model", fuzz_model},
               {"problem", fuzz_problem},       {"safetensors", fuzz_safetensors},
               {"shapes", fuzz_shapes},         {"tuning", fuzz_tuning}};

static int chosen;
static int descriptor;
gemmill_error fuzz_error;

void fuzz_fail(const char *file, int line, const char *condition, const char *detail) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n%s\n", file, line, condition, detail);
    abort();
}

bool fuzz_accepted(gemmill_status status) {
    if (status == GEMMILL_OK)
        return true;
    require_that(status == GEMMILL_INVALID && fuzz_error.status == status, fuzz_error.message);
    require_that(*fuzz_error.message, "a refusal has no message");
    return false;
}

void require_same(const char *left, const char *right) {
    if (strcmp(left, right) == 0)
        return;
    fprintf(stderr, "These should be the same:\n%s\n%s\n", left, right);
    abort();
}

const char *fuzz_file(const void *data, size_t size) {
    static gm_path path;
    require(ftruncate(descriptor, 0) == 0 && pwrite(descriptor, data, size, 0) == (ssize_t)size);
    path = gm_path_of("/proc/self/fd/%d", descriptor);
    return path.text;
}

int LLVMFuzzerInitialize(const int *count, char *const *const *arguments) {
    const char *name = *count > 1 ? gm_value_of((*arguments)[1], "--target") : NULL;
    if (GM_PARSE_CHOICE("--target", name ? name : "", targets, &chosen, &fuzz_error) !=
        GEMMILL_OK) {
        fprintf(stderr, "%s\n", fuzz_error.message);
        exit(2);
    }
    descriptor = memfd_create("input", 0);
    require(descriptor >= 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    require(text);
    memcpy(text, data, size);
    targets[chosen].run(text, size);
    free(text);
    return 0;
}
