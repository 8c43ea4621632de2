/* A kernel's source: its family's templates, expanded with its parameters. */
#ifndef GM_SOURCE_H
#define GM_SOURCE_H

#include "gen/core/family.h"
#include "gen/core/templates.h"

/* Fills `source`, which the caller frees on success. */
gemmill_status gm_kernel_source(const gm_kernel *kernel, const gm_templates *templates,
                                gm_text *source, gemmill_error *error);

/* Appends the expansion of any composition, which it frees. It frees `source` too on failure. */
gemmill_status gm_expand(const gm_templates *templates, gm_composition *composition,
                         gm_text *source, gemmill_error *error);

/* The same for text that is no kernel, which is not pruned. */
gemmill_status gm_expand_whole(const gm_templates *templates, gm_composition *composition,
                               gm_text *text, gemmill_error *error);

/* Appends an expansion, with the user's words, which never reach m4, in place of their
 * placeholders. Those are the names of the problem's arguments; and in a kernel, where `name` is
 * NULL, its expression for USER_FUNCTION, or else `name` for NAME. */
void gm_fill_placeholders(const gm_problem *problem, const char *name, const char *expansion,
                          gm_text *out);

#endif
