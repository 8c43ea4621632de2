/* What the fuzz targets share. A target takes any bytes, and aborts if a property does not hold. */
#ifndef GM_FUZZ_H
#define GM_FUZZ_H

#include "gen/core/file.h"

/* `text` has a NUL after its `size` bytes, and may have others among them. */
typedef void fuzz_target(const char *text, size_t size);

fuzz_target fuzz_config, fuzz_config_list, fuzz_expression, fuzz_model, fuzz_problem,
    fuzz_safetensors, fuzz_shapes, fuzz_tuning;

/* The error that the next two macros read. Pass &fuzz_error to the call. */
extern gemmill_error fuzz_error;

/* Whether the call succeeded. If not, it must have refused the request, with a message. */
#define accepted(call) fuzz_accepted((fuzz_error = (gemmill_error){0}, call))
#define require_ok(call) require_that((call) == GEMMILL_OK, fuzz_error.message)

#define require(condition) require_that(condition, "")
#define require_that(condition, detail)                                                            \
    ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition, detail))

bool fuzz_accepted(gemmill_status status);
void require_same(const char *left, const char *right);
_Noreturn void fuzz_fail(const char *file, int line, const char *condition, const char *detail);

/* The path of a file in memory with these bytes, which lasts until the next call. */
const char *fuzz_file(const void *data, size_t size);

#endif
