/* Which configs a problem gets: the tuning table's where it has entries, and else the cost model's.
 */
#ifndef GM_SELECTION_H
#define GM_SELECTION_H

#include "gen/cover.h"
#include "runtime/tuning.h"

typedef enum gm_chooser { GM_USER_TABLE, GM_COST_MODEL, GM_PINNED } gm_chooser;

/* "table", "model" and "pinned". */
extern const char *const gm_chooser_names[GM_PINNED + 1];

typedef struct gm_selection {
    gm_kernel kernel;
    gm_chooser chooser;
    const gm_tuning_entry *entry; /* if the table chose */
} gm_selection;

typedef struct gm_selector {
    const gm_tuning *tuning; /* NULL to use the cost model alone */
    const gm_gpu *gpu;
    const gm_pins *pins;
    gemmill_warning_handler *warn; /* of entries that are no longer valid; may be NULL */
    void *warn_user;
} gm_selector;

bool gm_pins_allow(const gm_pins *pins, const gm_config *config);

/* A kernel of the cost model's. */
gm_selection gm_untuned_selection(const gm_selector *selector, const gm_kernel *kernel);

/* The entry's kernel for that problem. False if the entry disagrees with the pins, or, with a
 * warning, if it is no longer valid. */
bool gm_select_entry(const gm_selector *selector, const gm_tuning_entry *entry,
                     const gm_problem *problem, gm_selection *selection);

/* The best entry that serves the whole problem. False if there is none. */
bool gm_select_tuned(const gm_selector *selector, const gm_problem *problem,
                     gm_selection *selection);

/* One kernel for the whole problem, to be launched on its own. As with gm_choose, it needs no more
 * of a workspace than the problem and the pins do. */
gemmill_status gm_select(const gm_selector *selector, const gm_problem *problem,
                         gm_selection *selection, gemmill_error *error);

#endif
