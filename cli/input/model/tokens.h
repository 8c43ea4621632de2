/* --tokens: numbers and ranges, with commas between them. */
#ifndef GM_TOKENS_H
#define GM_TOKENS_H

#include "gen/core/problem.h"

/* Refuses a list in which a comma may well be a thousands separator, as in 8,192. */
gemmill_status gm_tokens_check(const char *list, gemmill_error *error);

/* Reads the item at `*cursor` and moves to the next one, or to NULL after the last. */
gemmill_status gm_tokens_next(const char **cursor, gm_extent *extent, gemmill_error *error);

#endif
