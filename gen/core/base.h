/* Errors and small arithmetic, shared by every layer. */
#ifndef GM_BASE_H
#define GM_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "gemmill.h"

#define GM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define GM_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))

/* Returns from the caller unless `call` succeeds. */
#define GM_TRY(call)                                                                               \
    do {                                                                                           \
        const gemmill_status gm_tried = (call);                                                    \
        if (gm_tried != GEMMILL_OK)                                                                \
            return gm_tried;                                                                       \
    } while (0)

/* Each fills `error`, which may be NULL, and yields the status. They are macros so that static
 * analysis sees which status that is. An argument may be the error's present message. */
#define gm_fail(error, ...) (gm_set_error(error, GEMMILL_FAILED, __VA_ARGS__), GEMMILL_FAILED)
#define gm_invalid(error, ...) (gm_set_error(error, GEMMILL_INVALID, __VA_ARGS__), GEMMILL_INVALID)
#define gm_no_memory(error) gm_fail(error, "out of host memory")

void gm_set_error(gemmill_error *error, gemmill_status status, const char *format, ...)
    GM_PRINTF(3, 4);

/* Puts a subject before the message if `status` is a failure, and yields `status`. */
void gm_add_subject(gemmill_error *error, const char *format, ...) GM_PRINTF(2, 3);
#define gm_about(status, error, ...)                                                               \
    __extension__({                                                                                \
        const gemmill_status gm_outcome = (status);                                                \
        if (gm_outcome != GEMMILL_OK)                                                              \
            gm_add_subject(error, __VA_ARGS__);                                                    \
        gm_outcome;                                                                                \
    })

/* Fails if `count` of those things have passed a fixed limit. */
gemmill_status gm_check_limit(const char *things, int64_t count, int64_t limit,
                              gemmill_error *error);

/* The variable's value, or NULL if it is unset or empty. */
const char *gm_environment(const char *name);

/* FNV-1a. Start from GM_HASH_START; pass the result back in to hash more. */
#define GM_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t gm_hash(uint64_t hash, const void *data, size_t size);

/* A monotonic clock. */
double gm_seconds(void);

static inline int64_t gm_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t gm_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline double gm_smaller(double a, double b) {
    return a < b ? a : b;
}

static inline double gm_larger(double a, double b) {
    return a > b ? a : b;
}

static inline int64_t gm_ceil_div(int64_t value, int64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline int64_t gm_round_up(int64_t value, int64_t multiple) {
    return gm_ceil_div(value, multiple) * multiple;
}

#endif
