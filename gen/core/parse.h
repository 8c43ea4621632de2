/* The key=value grammar of problems, configs and context options. */
#ifndef GM_PARSE_H
#define GM_PARSE_H

#include "gen/core/base.h"

enum { GM_VALUE_SIZE = 48 };

/* The text given for one key; empty if the key was absent. */
typedef struct gm_value {
    char text[GM_VALUE_SIZE];
} gm_value;

static inline const char *gm_value_or(const gm_value *value, const char *fallback) {
    return *value->text ? value->text : fallback;
}

/* Splits "key=value,key=value" into `values`, which parallels `keys`. NULL text has no pairs.
 * Refuses unknown, repeated and empty keys; `subject` names the text in messages. */
gemmill_status gm_parse_pairs(const char *subject, const char *text, const char *const *keys,
                              size_t key_count, gm_value *values, gemmill_error *error);

/* The same for one pair of `size` bytes, which it adds to `values`. */
gemmill_status gm_parse_pair(const char *subject, const char *pair, size_t size,
                             const char *const *keys, size_t key_count, gm_value *values,
                             gemmill_error *error);

/* Copies what lies on each side of `joint`, less its blanks. False if either is empty or too long.
 */
bool gm_split_pair(const char *pair, size_t size, char joint, gm_value *key, gm_value *value);

/* What follows "key=" if `pair` begins so, and otherwise NULL. */
const char *gm_value_of(const char *pair, const char *key);

/* Reads the decimal digits at `*cursor` and moves past them. Saturates at INT64_MAX. */
bool gm_scan_count(const char **cursor, int64_t *value);

/* Reads all of `text` as a whole number from `low` to `high`. */
gemmill_status gm_parse_count(const char *key, const char *text, int64_t low, int64_t high,
                              int *value, gemmill_error *error);

/* Reads "0" or "1". */
gemmill_status gm_parse_flag(const char *key, const char *text, bool *flag, gemmill_error *error);

/* Reads a positive, normal fp32 number, whatever the locale. */
gemmill_status gm_parse_magnitude(const char *key, const char *text, float *value,
                                  gemmill_error *error);

/* With as few digits, from six, as give the value back, whatever the locale. */
gm_value gm_magnitude_text(float value);

/* Finds `text` among the names of a table's rows, which are `row_size` bytes apart and begin with
 * their name. An array of strings is such a table. A row whose name is NULL is skipped. */
gemmill_status gm_parse_choice(const char *subject, const char *text, const void *table,
                               size_t row_count, size_t row_size, int *index, gemmill_error *error);

#define GM_PARSE_CHOICE(subject, text, table, index, error)                                        \
    gm_parse_choice(subject, text, table, GM_COUNT(table), sizeof((table)[0]), index, error)

#endif
