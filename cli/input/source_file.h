/* The file of `--source`. Its heading is the command that generated it, which tells how the
 * kernel is launched. */
#ifndef GM_EXPLORE_SOURCE_FILE_H
#define GM_EXPLORE_SOURCE_FILE_H

#include "cli/options.h"

/* `heading` has an operation, a shape, a GPU and a config, and points into `words`. */
gemmill_status gm_source_file_read(const char *path, gm_text *source, gm_text *words,
                                   gm_given *heading, gemmill_error *error);

/* Refuses a shape or a named GPU that the source does not serve. */
gemmill_status gm_source_file_check(const gm_request *request, gemmill_error *error);

#endif
