/* From a problem to one kernel: pick its family, and rank that family's configs. */
#ifndef GM_CHOOSE_H
#define GM_CHOOSE_H

#include "gen/core/family.h"

/* gm_pins_read, among all families. */
gemmill_status gm_pins_parse(const char *text, gm_pins *pins, gemmill_error *error);

/* Visits the configs worth trying that agree with the pins. If there is none, says why. */
gemmill_status gm_visit_configs(const gm_problem *given, const gm_gpu *gpu, const gm_pins *pins,
                                gm_config_visitor *visit, void *user, gemmill_error *error);

typedef struct gm_candidate {
    gm_config config;
    double microseconds; /* predicted; over a range, a mean */
} gm_candidate;

typedef struct gm_ranking {
    gm_candidate *items; /* the caller frees this */
    size_t count, capacity;
    bool failed;
} gm_ranking;

/* The configs that agree with the pins, best guess first. Never empty on success. */
gemmill_status gm_rank(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                       gm_ranking *ranking, gemmill_error *error);

/* One kernel for the whole problem: the first of that ranking among those whose workspace has the
 * fewest parts. So it needs none unless the problem or the pins do. */
gemmill_status gm_choose(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                         gm_kernel *kernel, gemmill_error *error);

/* Refuses what gm_choose would: of a composite, for any of its stages. */
gemmill_status gm_check_choice(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                               gemmill_error *error);

#endif
