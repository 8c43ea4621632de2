#include "gen/core/parse.h"

#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/text.h"

static bool is_blank(char character) {
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

/* Copies the span without its surrounding blanks. False if it is empty or too long. */
static bool copy_trimmed(const char *start, const char *end, gm_value *value) {
    while (start < end && is_blank(*start))
        start++;
    while (start < end && is_blank(end[-1]))
        end--;
    const size_t size = (size_t)(end - start);
    if (size == 0 || size >= sizeof value->text)
        return false;
    memcpy(value->text, start, size);
    value->text[size] = '\0';
    return true;
}

bool gm_split_pair(const char *pair, size_t size, char joint, gm_value *key, gm_value *value) {
    const char *middle = memchr(pair, joint, size);
    return middle && copy_trimmed(pair, middle, key) &&
           copy_trimmed(middle + 1, pair + size, value);
}

const char *gm_value_of(const char *pair, const char *key) {
    while (is_blank(*pair))
        pair++;
    if (strncmp(pair, key, strlen(key)) != 0)
        return NULL;
    pair += strlen(key);
    while (is_blank(*pair))
        pair++;
    return *pair == '=' ? pair + 1 : NULL;
}

gemmill_status gm_parse_pair(const char *subject, const char *pair, size_t size,
                             const char *const *keys, size_t key_count, gm_value *values,
                             gemmill_error *error) {
    gm_value key;
    gm_value value;
    if (!gm_split_pair(pair, size, '=', &key, &value))
        return gm_invalid(error, "'%.*s' in the %s is not key=value, each of 1 to %d characters",
                          (int)gm_min((int64_t)size, 80), pair, subject, GM_VALUE_SIZE - 1);
    char key_subject[GM_VALUE_SIZE] = "";
    gm_append(key_subject, sizeof key_subject, "%s key", subject);
    int index;
    GM_TRY(gm_parse_choice(key_subject, key.text, keys, key_count, sizeof *keys, &index, error));
    if (*values[index].text)
        return gm_invalid(error, "the %s gives '%s' twice", subject, key.text);
    values[index] = value;
    return GEMMILL_OK;
}

gemmill_status gm_parse_pairs(const char *subject, const char *text, const char *const *keys,
                              size_t key_count, gm_value *values, gemmill_error *error) {
    memset(values, 0, key_count * sizeof *values);
    for (const char *pair = text; pair && *pair;) {
        const size_t size = strcspn(pair, ",");
        GM_TRY(gm_parse_pair(subject, pair, size, keys, key_count, values, error));
        pair += size + (pair[size] == ',');
    }
    return GEMMILL_OK;
}

bool gm_scan_count(const char **cursor, int64_t *value) {
    const char *start = *cursor;
    *value = 0;
    for (; **cursor >= '0' && **cursor <= '9'; ++*cursor)
        *value = *value >= INT64_MAX / 10 ? INT64_MAX : *value * 10 + (**cursor - '0');
    return *cursor > start;
}

gemmill_status gm_parse_count(const char *key, const char *text, int64_t low, int64_t high,
                              int *value, gemmill_error *error) {
    const char *cursor = text;
    int64_t count;
    if (!gm_scan_count(&cursor, &count) || *cursor || count < low || count > high)
        return gm_invalid(error, "%s=%.80s: expected a whole number from %" PRId64 " to %" PRId64,
                          key, text, low, high);
    *value = (int)count;
    return GEMMILL_OK;
}

gemmill_status gm_parse_flag(const char *key, const char *text, bool *flag, gemmill_error *error) {
    int value;
    GM_TRY(gm_parse_count(key, text, 0, 1, &value, error));
    *flag = value;
    return GEMMILL_OK;
}

gemmill_status gm_parse_magnitude(const char *key, const char *text, float *value,
                                  gemmill_error *error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return gm_no_memory(error);
    char *end;
    *value = strtof_l(text, &end, plain);
    freelocale(plain);
    if (*end || !(*value >= FLT_MIN && *value <= FLT_MAX))
        return gm_invalid(error, "%s=%.80s: expected a number from 1.2e-38 to 3.4e38, such as 0.5",
                          key, text);
    return GEMMILL_OK;
}

gm_value gm_magnitude_text(float value) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain);
    gm_value text;
    for (int digits = FLT_DIG; digits <= FLT_DECIMAL_DIG; digits++) {
        snprintf(text.text, sizeof text.text, "%.*g", digits, value);
        if (strtof(text.text, NULL) == value)
            break;
    }
    uselocale(before);
    if (plain)
        freelocale(plain);
    return text;
}

static const char *row_name(const void *table, size_t row_size, size_t row) {
    const char *name;
    memcpy(&name, (const char *)table + row * row_size, sizeof name);
    return name;
}

gemmill_status gm_parse_choice(const char *subject, const char *text, const void *table,
                               size_t row_count, size_t row_size, int *index,
                               gemmill_error *error) {
    for (size_t row = 0; row < row_count; row++) {
        const char *name = row_name(table, row_size, row);
        if (name && strcmp(name, text) == 0) {
            *index = (int)row;
            return GEMMILL_OK;
        }
    }
    char known[sizeof error->message] = "";
    for (size_t row = 0; row < row_count; row++)
        if (row_name(table, row_size, row))
            gm_append_item(known, sizeof known, row_name(table, row_size, row));
    return gm_invalid(error, "unknown %s '%.80s'; known: %s", subject, text, known);
}
