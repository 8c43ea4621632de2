/* The state and the small tools of a family's search through its configs. */
#ifndef GM_SEARCH_H
#define GM_SEARCH_H

#include "gen/core/band.h"
#include "gen/core/family.h"

enum { GM_MAX_SAMPLES = GM_MAX_BAND_CELLS, GM_LAUNCH_MICROSECONDS = 2 };

typedef struct gm_search {
    const gm_problem *problem;
    const void *lowering; /* the family's own form of the problem, if it has one */
    const gm_gpu *gpu;
    const gm_pins *pins;
    gm_config_visitor *visit;
    void *user;
    gm_size samples[GM_MAX_SAMPLES]; /* at which a time is predicted, largest first */
    double weights[GM_MAX_SAMPLES];  /* of each in the mean */
    int sample_count;
    bool prune; /* skip values that cannot help at this shape */
    bool found;
} gm_search;

/* Where gm_has_cells holds, and M spans no more than a band, each cell's top is a sample. */
gm_search gm_search_begin(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                          gm_config_visitor *visit, void *user);

/* Visits a config, given its predicted microseconds at each sample. */
void gm_search_offer(gm_search *search, const gm_config *config, const double *microseconds);

static inline gm_size gm_search_smallest(const gm_search *search) {
    return search->samples[search->sample_count - 1];
}

/* How many of a key's `count` values to try. */
static inline size_t gm_search_choices(const gm_search *search, gm_config_key key, size_t count) {
    return search->pins->given[key] ? 1 : count;
}

static inline bool gm_search_may_prune(const gm_search *search, gm_config_key key) {
    return search->prune && !search->pins->given[key];
}

static inline bool gm_is_power_of_two(int value) {
    return (value & (value - 1)) == 0;
}

/* For messages: the multiple of `unit`, from `unit` to `most`, that is nearest to `value`. */
static inline int gm_nearest_multiple(int value, int unit, int most) {
    return (int)gm_min(most, gm_max(unit, (int64_t)(value + unit / 2) / unit * unit));
}

#endif
