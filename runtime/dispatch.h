/* A plan's dispatch table, before anything is compiled: its kernels, and which M each serves. A
 * tuning entry serves its own interval, and gen/cover.h gives the rest. */
#ifndef GM_DISPATCH_H
#define GM_DISPATCH_H

#include "runtime/selection.h"

typedef struct gm_dispatch_part {
    gm_extent m;
    int kernel;
    int fallback; /* for a launch with no workspace, if `kernel` needs one; or GM_NO_KERNEL */
    gm_chooser chooser;
    const gm_tuning_entry *entry; /* if the table chose */
} gm_dispatch_part;

typedef struct gm_dispatch {
    gm_kernel *kernels; /* no two have the same source */
    uint64_t *variants; /* of each */
    int kernel_count;
    gm_dispatch_part *parts; /* they ascend, and together make up the problem's M */
    int part_count;
} gm_dispatch;

/* Free it after a failure too. */
gemmill_status gm_dispatch_select(gm_dispatch *dispatch, const gm_selector *selector,
                                  const gm_problem *problem, gemmill_error *error);
void gm_dispatch_free(gm_dispatch *dispatch);

gm_selection gm_dispatch_selection(const gm_dispatch *dispatch, const gm_dispatch_part *part);

#endif
