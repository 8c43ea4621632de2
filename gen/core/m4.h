/* Running GNU m4 from inside someone else's large, threaded process. */
#ifndef GM_M4_H
#define GM_M4_H

#include "gen/core/text.h"

/* The program that would run: GEMMILL_M4, else a wheel's own, else m4 on the PATH. */
gemmill_status gm_m4_find(char *path, size_t size, gemmill_error *error);

/* Appends the expansion of `input` to `output`. m4's complaints name lines of "stdin". */
gemmill_status gm_m4_expand(const gm_text *input, gm_text *output, gemmill_error *error);

#endif
