/* The cast configs worth trying, and a guess at the time of each. */
#include "gen/core/search.h"
#include <string.h>

#include "gen/cast/family.h"
#include "gen/core/bound.h"

static const int fragments[][2] = {{1, 8},  {1, 16}, {1, 32}, {2, 8},  {2, 16}, {2, 32},
                                   {4, 8},  {4, 16}, {8, 8},  {8, 16}, {16, 8}, {1, 24},
                                   {1, 40}, {1, 48}, {1, 56}, {1, 64}, {1, 96}, {1, 128}};
static const int groups[] = {1, 4, 16};

enum { SIDES = 7, WARP_SIDES = 5, LEAST_THREADS = 128, MOST_THREADS = 512 };

/* The cost of being `value` rather than `best`: this fraction for each factor of two. */
static double penalty(double value, double best, double fraction) {
    double ratio = gm_larger(value / best, best / value);
    int doublings = 0;
    while (ratio >= 2) {
        ratio /= 2;
        doublings++;
    }
    return fraction * (doublings + ratio - 1);
}

static double shortfall(double value, double enough, double fraction) {
    return value < enough ? penalty(value, enough, fraction) : 0;
}

/* Every config moves the same bytes. They differ in how many are in flight, in how long a warp's
 * stretches of memory are, and in threads that have nothing to do. The weights follow an H100. */
static double predict(const gm_search *self, const gm_cast_lowering *lowering,
                      const gm_config *config, const gm_cast_layout *layout, gm_size size) {
    const gm_cast *cast = &self->problem->cast;
    const int *each = config->each;
    const bool columnwise = gm_cast_stores(cast, GM_COLUMNWISE);
    const double rows = (double)size.axis[GM_M];
    const double columns = (double)size.axis[GM_N];
    const int held_bytes = each[GM_M] * each[GM_N] * cast->wide->bytes;
    const int warp_rows = each[GM_M] * config->lanes[GM_M];
    const int warp_columns = layout->chunk * config->lanes[GM_N];
    /* They store longer stretches of plain scales in both orientations. They fit the registers only
     * on Hopper and with no edges, and only a large matrix has enough of them for every SM. */
    const bool large_tiles = layout->light && cast->both && cast->scale_layout == GM_PLAIN_SCALES &&
                             strcmp(self->gpu->arch, "sm_90a") == 0 && size.axis[GM_M] % 256 == 0 &&
                             size.axis[GM_N] % 256 == 0 && rows * columns >= 1 << 24;
    /* Codes of half a byte need a wide fragment, or both orientations store in slivers. */
    const bool large_fragments =
        layout->light || (lowering->regular && cast->both && gm_is_4_bit(cast->format->element) &&
                          lowering->rule == GM_MX_RULE && cast->wide->class == GM_CLASS_BF16 &&
                          strcmp(self->gpu->arch, "sm_90a") == 0);
    double cost = 1 + (config->schedule == GM_PERSISTENT ? 0.04 : 0);
    /* A strip of columns should read whole sectors, and leave room on its SM for another block. */
    if (lowering->strips)
        cost += shortfall(warp_columns * cast->wide->bytes, 32, 0.3) +
                penalty(layout->threads, 256, 0.05) + penalty(held_bytes, 256, 0.02);
    else if (columnwise)
        cost += penalty(held_bytes, large_fragments ? 256 : 128, layout->light ? 0.02 : 0.2) +
                penalty(layout->threads, large_tiles ? 512 : 128, large_tiles ? 0.01 : 0.005) +
                penalty(config->group, cast->both ? 4 : 1, 0.003) + shortfall(warp_rows, 64, 0.1) +
                shortfall(warp_columns, 64, cast->both ? 0.1 : 0.005) +
                shortfall(layout->tile[GM_M], 128, 0.02) +
                shortfall(layout->tile[GM_N], 128, cast->both ? 0.02 : 0.002);
    else
        cost += penalty(held_bytes * gm_prologue_inputs(&self->problem->prologue), 64, 0.015) +
                penalty(layout->threads, 256, 0.005) + penalty(layout->chunk, 16, 0.01) +
                penalty(config->group, 1, 0.005) + shortfall(warp_columns, 128, 0.03) +
                shortfall(warp_columns, 512, 0.002) + shortfall(layout->tile[GM_N], 1024, 0.001);
    /* A gate's arithmetic takes long, and only other blocks keep memory busy meanwhile. So does a
     * norm's before MX, for which the compiler takes all the registers that it is allowed. */
    if (self->problem->prologue.kind == GM_SWIGLU ||
        (lowering->saves_statistics && lowering->stages_scales))
        cost += shortfall(layout->min_blocks, 3, 0.06);
    if (large_tiles)
        cost += shortfall(layout->tile[GM_M], 256, 0.01) + shortfall(layout->tile[GM_N], 256, 0.01);
    /* A block should fill whole sectors of blocked scales, which takes rows that are 96 apart. */
    if (cast->scale_layout == GM_BLOCKED_SCALES)
        cost += shortfall(layout->tile[GM_M], GM_SCALE_TILE_ROWS, 0.015);
    const double covered_rows = (double)gm_round_up(size.axis[GM_M], layout->tile[GM_M]);
    double covered_columns = (double)gm_round_up(size.axis[GM_N], layout->tile[GM_N]);
    if (lowering->whole_rows && layout->tile[GM_N] < size.axis[GM_N]) {
        cost += 0.1 + 0.5 * (1 - layout->tile[GM_N] / columns);
        covered_columns = columns;
    }
    cost *= 0.7 + 0.3 * covered_rows * covered_columns / (rows * columns);
    const double passes = lowering->measures_first ? 1.7 : 1;
    return cost * (2 + passes * 1.1e6 * gm_roofline_of(self->problem, size, self->gpu).seconds);
}

static void offer(gm_search *self, const gm_cast_lowering *lowering, gm_config config) {
    gm_pins_apply(self->pins, &config);
    gm_cast_layout layout;
    if (gm_cast_lay_out(lowering, self->gpu, &config, &layout, NULL) != GEMMILL_OK)
        return;
    const gm_cast *cast = &self->problem->cast;
    const bool strips_help =
        gm_cast_stores(cast, GM_COLUMNWISE) || cast->scale_layout == GM_BLOCKED_SCALES;
    if ((gm_search_may_prune(self, GM_KEY_WARPS) &&
         (layout.threads < LEAST_THREADS || layout.threads > MOST_THREADS)) ||
        (gm_search_may_prune(self, GM_KEY_GROUP) && config.group > 1 && !strips_help) ||
        (gm_search_may_prune(self, GM_KEY_LANES) && config.lanes[GM_N] < 4 && !lowering->strips &&
         self->samples[0].axis[GM_N] > 16))
        return;
    double times[GM_MAX_SAMPLES] = {0};
    for (int i = 0; i < self->sample_count; i++) {
        gm_size size = self->samples[i];
        size.axis[GM_K] = GM_NO_EXTENT;
        times[i] = predict(self, lowering, &config, &layout, size);
    }
    gm_search_offer(self, &config, times);
}

static void search_blocks(gm_search *self, const gm_cast_lowering *lowering, gm_config config) {
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_WARPS, (size_t)WARP_SIDES * WARP_SIDES);
         i++) {
        config.warps[GM_M] = 1 << i / WARP_SIDES;
        config.warps[GM_N] = 1 << i % WARP_SIDES;
        for (size_t j = 0; j < gm_search_choices(self, GM_KEY_GROUP, GM_COUNT(groups)); j++) {
            config.group = groups[j];
            for (size_t k = 0; k < gm_search_choices(self, GM_KEY_SCHEDULE, 2); k++) {
                config.schedule = (int)k;
                offer(self, lowering, config);
            }
        }
    }
}

/* Names the rule that the pins break, with lenient values for the other keys. */
static gemmill_status explain(const gm_search *self, const gm_cast_lowering *lowering, int lanes,
                              gemmill_error *error) {
    gm_config config = {.family = &gm_cast_family,
                        .each = {lowering->whole_rows ? 1 : 8, 8},
                        .lanes = {4, lanes / 4},
                        .warps = {4, 2},
                        .group = 1};
    if (lowering->norm && lowering->whole_rows)
        config = (gm_config){.family = &gm_cast_family,
                             .each = {1, 64},
                             .lanes = {1, lanes},
                             .warps = {1, MOST_THREADS / lanes},
                             .group = 1};
    if (lowering->strips)
        config = (gm_config){.family = &gm_cast_family,
                             .each = {8, 8},
                             .lanes = {lanes, 1},
                             .warps = {8, 1},
                             .group = 1};
    if (self->problem->groups.count)
        config.schedule = GM_NON_PERSISTENT;
    gm_pins_apply(self->pins, &config);
    gm_cast_layout layout;
    GM_TRY(gm_cast_lay_out(lowering, self->gpu, &config, &layout, error));
    return gm_invalid(error, "no config agrees with the keys given; try %s",
                      gm_config_text(&config).text);
}

gemmill_status gm_cast_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                              gm_config_visitor *visit, void *user, gemmill_error *error) {
    gm_search self = gm_search_begin(problem, gpu, pins, visit, user);
    const gm_cast_lowering lowering = gm_cast_lower(problem);
    const int lanes = gm_gpu_architecture(gpu)->lanes;
    /* If the pins leave nothing sensible, anything valid will do. */
    for (int pass = 0; pass < 2 && !self.found; pass++) {
        self.prune = pass == 0;
        for (size_t i = 0; i < gm_search_choices(&self, GM_KEY_EACH, GM_COUNT(fragments)); i++)
            for (size_t j = 0; j < gm_search_choices(&self, GM_KEY_LANES, SIDES) && lanes >> j; j++)
                search_blocks(&self, &lowering,
                              (gm_config){.family = &gm_cast_family,
                                          .each = {fragments[i][0], fragments[i][1]},
                                          .lanes = {1 << j, lanes >> j}});
    }
    return self.found ? GEMMILL_OK : explain(&self, &lowering, lanes, error);
}
