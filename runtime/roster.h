/* A plan before it is compiled: its kernels, and which M each serves. A tuning entry serves its own
 * interval, and gen/cover.h gives the rest. */
#ifndef GM_ROSTER_H
#define GM_ROSTER_H

#include "runtime/selection.h"

typedef struct gm_roster_part {
    gm_extent m;
    int kernel;
    int fallback; /* for a launch with no workspace, if `kernel` needs one; or GM_NO_KERNEL */
    gm_chooser chooser;
    const gm_tuning_entry *entry; /* if the table chose */
} gm_roster_part;

typedef struct gm_roster {
    gm_kernel *kernels; /* no two have the same source */
    uint64_t *variants; /* of each */
    int kernel_count;
    gm_roster_part *parts; /* they ascend, and together make up the problem's M */
    int part_count;
} gm_roster;

/* Free it after a failure too. */
gemmill_status gm_roster_select(gm_roster *roster, const gm_selector *selector,
                                const gm_problem *problem, gemmill_error *error);
void gm_roster_free(gm_roster *roster);

gm_selection gm_roster_selection(const gm_roster *roster, const gm_roster_part *part);

#endif
