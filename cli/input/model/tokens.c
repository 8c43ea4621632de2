#include "cli/input/model/tokens.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/parse.h"
#include "gen/core/text.h"

static const char decimal_digits[] = "0123456789";

static bool is_round(int64_t number) {
    return (number & (number - 1)) == 0 || number % 1000 == 0;
}

/* Looks at the number that `text` starts with, joined with the groups of three digits after it.
 * Nobody writes an item with a leading zero, so a group that has one is a sign as well. */
static gemmill_status check_groups(const char *text, gemmill_error *error) {
    const char *end = text;
    int64_t joined;
    if (*text == '0' || !gm_scan_count(&end, &joined) || end - text > 3)
        return GEMMILL_OK;
    int64_t likely = 0;
    int size = 0;
    for (bool padded = false; *end == ',' && strspn(end + 1, decimal_digits) == 3;) {
        int64_t group;
        padded |= *++end == '0';
        if (joined > GM_MAX_EXTENT || !gm_scan_count(&end, &group))
            break;
        joined = 1000 * joined + group;
        if (padded || is_round(joined)) {
            likely = joined;
            size = (int)(end - text);
        }
    }
    if (!likely)
        return GEMMILL_OK;
    return gm_invalid(error,
                      "--tokens: '%.*s' is ambiguous, since a comma also separates the items of a "
                      "list. For one number write %" PRId64 ", not %.*s; for a list, put a space "
                      "after each comma and quotes around it all",
                      size, text, likely, size, text);
}

gemmill_status gm_tokens_check(const char *list, gemmill_error *error) {
    for (const char *number = list; *number; number += strcspn(number, decimal_digits)) {
        GM_TRY(check_groups(number, error));
        number += strspn(number, decimal_digits);
    }
    return GEMMILL_OK;
}

gemmill_status gm_tokens_next(const char **cursor, gm_extent *extent, gemmill_error *error) {
    const char *start = *cursor + strspn(*cursor, " ");
    const size_t size = strcspn(start, ",");
    *cursor = start[size] ? start + size + 1 : NULL;
    gm_value item = {""};
    if (!gm_append(item.text, sizeof item.text, "%.*s", (int)size, start))
        return gm_invalid(error, "--tokens: '%s...' is too long for a number or a range",
                          item.text);
    if (start[0] == '0' && strspn(start, decimal_digits) > 1)
        return gm_invalid(error,
                          "--tokens: '%s' has a leading zero. A comma separates the items of a "
                          "list, so write 4096, not 4,096",
                          item.text);
    return gm_extent_parse("--tokens", item.text, extent, error);
}
