/* The portable configs worth trying. A pinned key may take any valid value; a free key takes those
 * below, less the ones that cannot help at this shape. They cover FBGEMM's space for the MI300. */
#include "gen/core/search.h"
#include "gen/gemm/portable/portable.h"

enum {
    STRIP_ROWS = 2048,
    MAX_GROUP = 32,
    FEW_BLOCKS = 2,      /* for each SM: more keep it busy without any cut of K */
    SHORTEST_RANGE = 256 /* of K, that is worth a block */
};

static const int sides[] = {16, 32, 48, 64, 80, 96, 112, 128, 160, 192, 224, 256};
static const int depths[] = {32, 64, 128, 256};
static const int warp_grids[][GM_AXES] = {{1, 1},    {1, 2},    {2, 1},    {1, 4},    {2, 2},
                                          {4, 1},    {1, 8},    {2, 4},    {4, 2},    {8, 1},
                                          {1, 1, 2}, {1, 1, 4}, {1, 1, 8}, {1, 2, 2}, {1, 2, 4},
                                          {2, 1, 2}, {2, 1, 4}, {1, 4, 2}, {2, 2, 2}, {4, 1, 2}};
static const int splits[] = {1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, GM_PORTABLE_MAX_SPLIT};
static const int stage_counts[] = {1, 2, 3, 4, 6, 8};
static const int groups[] = {1, 2, 4, 8, 16, MAX_GROUP};

static const gm_lowering *gemm_of(const gm_search *self) {
    return self->lowering;
}

/* Strips of this height make the tiles that share an L2 at one time nearly a square. */
static int default_group(const gm_config *config, const gm_portable_layout *layout) {
    const int rows = layout->architecture->chiplets > 1 ? STRIP_ROWS / 2 : STRIP_ROWS;
    int group = 1;
    while (group < MAX_GROUP && 2 * group * config->tile[GM_M] <= rows)
        group *= 2;
    return group;
}

/* HIP counts a grid's threads in 32 bits. A result is taken to fit in memory, so to have under 2^37
 * elements. */
static bool grid_fits(const gm_search *self, const gm_config *config,
                      const gm_portable_layout *layout) {
    if (layout->architecture->cuda)
        return true;
    const gm_size most = gm_shape_largest(&self->problem->shape);
    const gm_step grid = gm_portable_grid(gemm_of(self), config);
    const int64_t spare = grid.spare_spans * gm_ceil_div(most.axis[GM_N], config->tile[GM_N]);
    const int64_t area =
        gm_min(most.axis[GM_M], config->tile[GM_M]) * gm_min(most.axis[GM_N], config->tile[GM_N]);
    return gm_min(gm_step_spans(&grid, most), (INT64_C(1) << 37) / gm_max(1, area) + spare) <=
           UINT32_MAX / layout->threads;
}

/* The model does not tell groups apart. Those other than the default are offered to the tuner, a
 * little behind it, where the tile order matters most: on a GPU with many small L2 caches. */
static void search_groups(gm_search *self, gm_config config, const gm_portable_layout *layout) {
    double times[GM_MAX_SAMPLES] = {0};
    for (int i = 0; i < self->sample_count; i++)
        times[i] = gm_portable_predict(gemm_of(self), self->gpu, &config, layout, self->samples[i]);
    const int usual = default_group(&config, layout);
    config.group = usual;
    gm_pins_apply(self->pins, &config);
    gm_search_offer(self, &config, times);
    if (self->pins->given[GM_KEY_GROUP] || layout->architecture->chiplets == 1)
        return;
    for (int i = 0; i < self->sample_count; i++)
        times[i] *= 1.05;
    const gm_size top = gm_portable_large_group(gemm_of(self), self->samples[0]);
    const int64_t down = gm_ceil_div(top.axis[GM_M], config.tile[GM_M]);
    for (size_t i = 0; i < GM_COUNT(groups); i++) {
        config.group = groups[i];
        if (gm_min(groups[i], down) != gm_min(usual, down) && groups[i] / 2 < down)
            gm_search_offer(self, &config, times);
    }
}

static void search_stages(gm_search *self, gm_config config, gm_portable_layout layout) {
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_STAGES, GM_COUNT(stage_counts)); i++) {
        config.stages = stage_counts[i];
        gm_pins_apply(self->pins, &config);
        if (gm_portable_lay_out_stages(self->gpu, &config, &layout, NULL) == GEMMILL_OK)
            search_groups(self, config, &layout);
    }
}

static bool has_few_blocks(const gm_search *self, const gm_config *config) {
    return gm_portable_tiles(gemm_of(self), config, gm_search_smallest(self)) * config->split <=
           (int64_t)FEW_BLOCKS * self->gpu->sms;
}

/* Not if a warp's part is a sliver of a tile that is none, nor if few warps have huge parts. */
static bool warps_can_help(const gm_search *self, const gm_config *config,
                           const gm_portable_layout *layout) {
    if (layout->slices > 1 && !has_few_blocks(self, config))
        return false;
    const bool in_line = config->warps[GM_M] == 1 || config->warps[GM_N] == 1;
    const int thin = (int)gm_min(layout->warp_rows, layout->warp_cols);
    const int thick = (int)gm_max(layout->warp_rows, layout->warp_cols);
    if (layout->warps < 4 && thin * thick > 64 * 64)
        return false;
    return thick <= (in_line ? 2 : 3) * thin ||
           config->warps[layout->warp_rows == thin ? GM_M : GM_N] == 1;
}

/* Blocks that share K all fit at once, so they gain nothing from being persistent. */
static bool schedule_can_help(const gm_search *self, const gm_config *config,
                              const gm_portable_layout *layout) {
    if (config->schedule == GM_NON_PERSISTENT)
        return grid_fits(self, config, layout);
    return (config->split == 1 && layout->slices == 1) || !has_few_blocks(self, config);
}

/* A last resort is only for a problem that can have no narrower tile. */
static bool is_needless(const gm_search *self, const gm_config *config,
                        const gm_portable_layout *layout) {
    return layout->last_resort && !self->pins->given[GM_KEY_TILE] &&
           config->tile[GM_N] > gm_portable_column_unit(gemm_of(self), config);
}

static void search_warps(gm_search *self, gm_config config) {
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_WARPS, GM_COUNT(warp_grids)); i++) {
        for (size_t j = 0; j < gm_search_choices(self, GM_KEY_SCHEDULE, 2); j++) {
            for (int axis = 0; axis < GM_AXES; axis++)
                config.warps[axis] = warp_grids[i][axis];
            config.schedule = (int)j;
            gm_pins_apply(self->pins, &config);
            gm_portable_layout layout;
            if (gm_portable_lay_out_tile(gemm_of(self), self->gpu, &config, &layout, NULL) !=
                    GEMMILL_OK ||
                is_needless(self, &config, &layout) ||
                (gm_search_may_prune(self, GM_KEY_WARPS) &&
                 !warps_can_help(self, &config, &layout)) ||
                (gm_search_may_prune(self, GM_KEY_SCHEDULE) &&
                 !schedule_can_help(self, &config, &layout)))
                continue;
            search_stages(self, config, layout);
        }
    }
}

/* Only if the tiles leave SMs idle, and then only if the blocks come near to filling the GPU, or
 * could hardly be more. */
static bool split_can_help(const gm_search *self, const gm_config *config) {
    const int64_t tiles = gm_portable_tiles(gemm_of(self), config, gm_search_smallest(self));
    const int64_t range = gm_max(SHORTEST_RANGE, INT64_C(2) * config->tile[GM_K]);
    const int64_t most = gm_min(GM_PORTABLE_MAX_SPLIT, self->samples[0].axis[GM_K] / range);
    return tiles < self->gpu->sms && has_few_blocks(self, config) && config->split <= most &&
           (2 * tiles * config->split > self->gpu->sms || INT64_C(2) * config->split > most);
}

static void search_splits(gm_search *self, gm_config config) {
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_SPLIT, GM_COUNT(splits)); i++) {
        config.split = splits[i];
        gm_pins_apply(self->pins, &config);
        if (i == 0 || split_can_help(self, &config))
            search_warps(self, config);
    }
}

/* Warps cannot share such a side. It is for few tokens, where it may fit M, or fill the SMs evenly.
 */
static bool is_odd(int side) {
    return side > GM_MMA_SIDE && side / GM_MMA_SIDE % 2;
}

/* Not if half of a side would cover its extent too. */
static bool tile_can_help(const gm_search *self, const gm_config *config) {
    const gm_size top = gm_portable_large_group(gemm_of(self), self->samples[0]);
    const int rows = config->tile[GM_M];
    if (is_odd(rows) && rows != gm_round_up(top.axis[GM_M], GM_MMA_SIDE))
        return false;
    if (is_odd(config->tile[GM_N]) && top.axis[GM_M] > GM_PORTABLE_FEW_TOKENS)
        return false;
    const int least[GM_AXES] = {GM_MMA_SIDE, gm_portable_column_unit(gemm_of(self), config),
                                gm_portable_least_k(gemm_of(self))};
    for (int axis = 0; axis < GM_AXES; axis++)
        if (config->tile[axis] > least[axis] && config->tile[axis] / 2 >= top.axis[axis])
            return false;
    return true;
}

static void search_tiles(gm_search *self) {
    const size_t count = GM_COUNT(sides);
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_TILE, count * count * GM_COUNT(depths));
         i++) {
        const gm_config config = {
            .family = &gm_portable_family,
            .split = 1,
            .tile = {sides[i % count], sides[i / count % count], depths[i / count / count]}};
        if (!gm_search_may_prune(self, GM_KEY_TILE) || tile_can_help(self, &config))
            search_splits(self, config);
    }
}

/* Names the rule that the pins break, with the most lenient values for the other keys: the least
 * tile that the warps allow, or the most warps that the tile does. */
static gemmill_status explain(const gm_search *self, gemmill_error *error) {
    gm_config config = {.family = &gm_portable_family,
                        .stages = 2,
                        .warps = {1, 1},
                        .schedule = GM_NON_PERSISTENT,
                        .split = 1,
                        .group = 1};
    gm_pins_apply(self->pins, &config);
    int *warps = config.warps;
    if (!self->pins->given[GM_KEY_TILE]) {
        const int unit = gm_portable_column_unit(gemm_of(self), &config);
        if (!self->pins->given[GM_KEY_WARPS])
            warps[GM_N] = (int)gm_min(GM_PORTABLE_MAX_WARPS, unit / GM_MMA_SIDE);
        config.tile[GM_M] = GM_MMA_SIDE * warps[GM_M];
        config.tile[GM_N] = (int)gm_max(unit, (int64_t)GM_MMA_SIDE * warps[GM_N]);
        config.tile[GM_K] = warps[GM_K] ? GM_PORTABLE_MAX_K : gm_portable_least_k(gemm_of(self));
    } else if (!self->pins->given[GM_KEY_WARPS]) {
        for (int i = 0; i < 6 && warps[GM_M] * warps[GM_N] < GM_PORTABLE_MAX_WARPS; i++)
            if (config.tile[i % 2] % (2 * GM_MMA_SIDE * warps[i % 2]) == 0 &&
                config.tile[i % 2] <= GM_PORTABLE_MAX_SIDE)
                warps[i % 2] *= 2;
    }
    gm_portable_layout layout;
    GM_TRY(gm_portable_lay_out_tile(gemm_of(self), self->gpu, &config, &layout, error));
    GM_TRY(gm_portable_lay_out_stages(self->gpu, &config, &layout, error));
    return gm_invalid(error, "no config agrees with the keys given; try %s",
                      gm_config_text(&config).text);
}

gemmill_status gm_portable_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                                  gm_config_visitor *visit, void *user, gemmill_error *error) {
    const gm_lowering gemm = gm_portable_lower(problem);
    gm_search self = gm_search_begin(problem, gpu, pins, visit, user);
    self.lowering = &gemm;
    /* If the pins leave nothing sensible, anything valid will do. */
    for (int pass = 0; pass < 2 && !self.found; pass++) {
        self.prune = pass == 0;
        search_tiles(&self);
    }
    return self.found ? GEMMILL_OK : explain(&self, error);
}
