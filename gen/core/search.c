#include "gen/core/search.h"

#include "gen/core/bound.h"

enum { STEPS_DOWN = 4 };

/* The top of each cell, or of evenly spread ones if the range has more cells than a band. */
static void sample_cells(gm_search *search) {
    const gm_shape *shape = &search->problem->shape;
    const int64_t low = gm_max(1, shape->axis[GM_M].low);
    const int64_t high = shape->axis[GM_M].high;
    const int64_t top = gm_max(low, high == GM_MAX_EXTENT ? gm_large_m(search->problem) : high);
    int cells = 0;
    for (int64_t m = top; m >= low; m = gm_cell_of(search->problem, m).low - 1)
        cells++;
    const int wanted = (int)gm_min(cells, GM_MAX_SAMPLES);
    int cell = 0;
    for (int64_t m = top; m >= low; m = gm_cell_of(search->problem, m).low - 1, cell++)
        if (cell * (wanted - 1) >= search->sample_count * (cells - 1))
            search->samples[search->sample_count++] =
                (gm_size){{m, gm_max(1, shape->axis[GM_N].low), gm_max(1, shape->axis[GM_K].low)}};
}

/* The top of the ranges, and points on the way down, each 0.7 of the one before. */
static void sample_downwards(gm_search *search) {
    const gm_extent *axes = search->problem->shape.axis;
    const bool varies = axes[GM_M].low < axes[GM_M].high || axes[GM_N].low < axes[GM_N].high ||
                        axes[GM_K].low < axes[GM_K].high;
    search->sample_count = varies ? STEPS_DOWN : 1;
    for (int axis = 0; axis < GM_AXES; axis++) {
        const int64_t low = gm_max(1, axes[axis].low);
        int64_t value = gm_max(low, gm_min(axes[axis].high, GM_LARGE_EXTENT));
        for (int i = 0; i < search->sample_count; i++, value = gm_max(low, value * 7 / 10))
            search->samples[i].axis[axis] = value;
    }
}

/* A sample's weight is inverse to the least time that it takes, so each counts about equally. */
static void weigh_samples(gm_search *search) {
    gm_gpu nominal = *search->gpu;
    nominal.terabytes_per_second = nominal.nominal_terabytes_per_second;
    double total = 0;
    for (int i = 0; i < search->sample_count; i++) {
        const gm_roofline bound = gm_roofline_of(search->problem, search->samples[i], &nominal);
        search->weights[i] = 1 / (GM_LAUNCH_MICROSECONDS + 1e6 * bound.seconds);
        total += search->weights[i];
    }
    for (int i = 0; i < search->sample_count; i++)
        search->weights[i] /= total;
}

gm_search gm_search_begin(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                          gm_config_visitor *visit, void *user) {
    gm_search search = {.problem = problem, .gpu = gpu, .pins = pins, .visit = visit, .user = user};
    if (gm_has_cells(problem))
        sample_cells(&search);
    else
        sample_downwards(&search);
    weigh_samples(&search);
    return search;
}

void gm_search_offer(gm_search *search, const gm_config *config, const double *microseconds) {
    gm_prediction prediction = {.samples = microseconds, .sample_count = search->sample_count};
    for (int i = 0; i < search->sample_count; i++)
        prediction.mean += search->weights[i] * microseconds[i];
    search->visit(config, &prediction, search->user);
    search->found = true;
}
