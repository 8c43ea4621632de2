/* The files that commands write. */
#ifndef GM_OUTPUT_H
#define GM_OUTPUT_H

#include "gen/core/text.h"

/* The outcome of writing `path`, from an errno value or 0. */
gemmill_status gm_write_status(const char *path, int fault, gemmill_error *error);

/* For a file whose name the user did not spell out. One that is there must be empty, or have `mark`
 * near its start, as what this command writes does. */
gemmill_status gm_check_replaceable(const char *path, const char *mark, gemmill_error *error);

/* Returns an errno value. A device, a pipe or a link is written through; only a plain file is
 * replaced. */
int gm_write_output(const char *path, const gm_text *contents);

/* Before any work is done: whether gm_write_output may write there. */
gemmill_status gm_check_output(const char *path, gemmill_error *error);

#endif
