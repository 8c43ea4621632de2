/* The launcher of a composite, which calls those of its stages. */
#ifndef GM_EXPORT_COMPOSITE_H
#define GM_EXPORT_COMPOSITE_H

#include "cli/commands/export/package.h"

/* `package` has no kernels. The stage S must be exported under its name, with "_S" appended. The
 * caller frees both texts, whatever the outcome. */
gemmill_status gm_package_print_composite(gm_package *package, const gm_problem *problem,
                                          const gm_gpu *gpu, const char *title, gm_text *header,
                                          gm_text *source, gemmill_error *error);

#endif
