/* The Hopper configs worth trying. A pinned key may take any valid value; a free key takes those
 * below, less the ones that cannot help at this shape. */
#include "gen/core/search.h"
#include "gen/gemm/hopper/hopper.h"

enum {
    SHALLOW_PIPELINE = 3,
    SMALL_STAGE = 24 << 10,
    DEPTHS = 4,
    COL_UNIT = 8,
    COL_SIDES = 32,
    STRIP_ROWS = 2048
};

static const int row_sides[] = {128, 64, 192, 256};
static const int clusters[][2] = {{1, 1}, {2, 1}, {1, 2}};
static const int splits[] = {1, 2, 3, 4, 5, 6, 8};

/* What the search works out once, for all configs. */
typedef struct hopper_problem {
    gm_lowering gemm;
    gm_size largest, least; /* of one group: the sizes that decide which tiles make sense */
} hopper_problem;

/* Some ragged groups have more rows than the mean. */
static hopper_problem prepare(const gm_search *self) {
    const gm_problem *problem = self->problem;
    gm_size largest = gm_mean_group_of(problem, self->samples[0], COL_UNIT).size;
    if (gm_has_ragged_groups(problem))
        largest.axis[GM_M] = gm_min(self->samples[0].axis[GM_M], 2 * largest.axis[GM_M] + COL_UNIT);
    return (hopper_problem){gm_hopper_lower(problem), largest,
                            gm_mean_group_of(problem, gm_search_smallest(self), COL_UNIT).size};
}

static const hopper_problem *problem_of(const gm_search *self) {
    return self->lowering;
}

static const gm_lowering *gemm_of(const gm_search *self) {
    return &problem_of(self)->gemm;
}

static int64_t tiles_along(const gm_search *self, const gm_config *config, gm_axis axis) {
    return gm_ceil_div(problem_of(self)->largest.axis[axis], config->tile[axis]);
}

static int64_t all_tiles(const gm_search *self, gm_config config, gm_size size) {
    config.cluster[GM_M] = config.cluster[GM_N] = 1;
    return gm_hopper_clusters(&config, gm_hopper_equivalent_size(gemm_of(self), &config, size));
}

/* The two common schedules have one layout. */
static void offer(gm_search *self, gm_config config, const gm_hopper_layout *layout) {
    const size_t schedules =
        layout->tiles_in_flight > 1 ? 1 : gm_search_choices(self, GM_KEY_SCHEDULE, 2);
    for (size_t i = 0; i < schedules; i++, config.schedule++) {
        double microseconds[GM_MAX_SAMPLES];
        for (int sample = 0; sample < self->sample_count; sample++)
            microseconds[sample] =
                gm_hopper_predict(gemm_of(self), self->gpu, &config, layout, self->samples[sample]);
        gm_search_offer(self, &config, microseconds);
    }
}

/* Strips of about STRIP_ROWS rows make the tiles of one wave nearly a square. With a smaller M
 * than that, it matters more that the tiles which share weights run in one GPC. Consecutive blocks
 * do, so they should go along M. Clusters are dealt to the GPCs in turn, and should go along N.
 * Where tall strips run the other way, short ones are offered too. */
static void search_groups(gm_search *self, gm_config config, gm_hopper_layout layout) {
    if (gm_hopper_lay_out_memory(gemm_of(self), self->gpu, &config, &layout, NULL) != GEMMILL_OK)
        return;
    const bool clustered = layout.cluster_blocks > 1;
    const gm_size least =
        gm_hopper_equivalent_size(gemm_of(self), &config, gm_search_smallest(self));
    config.group = STRIP_ROWS / (layout.rows * layout.cluster_rows);
    gm_pins_apply(self->pins, &config);
    offer(self, config, &layout);
    const int64_t sharers = gm_hopper_clusters_along(&config, problem_of(self)->largest, GM_M);
    if (self->pins->given[GM_KEY_GROUP] || sharers == 1 || least.axis[GM_M] > STRIP_ROWS ||
        clustered == config.swap ||
        (clustered &&
         gm_hopper_clusters(&config, least) > gm_hopper_resident_clusters(self->gpu, &layout)))
        return;
    config.group = clustered || sharers < 4 ? 1 : 2;
    offer(self, config, &layout);
}

/* The spare registers cover neither direct stores' addresses, nor two MMA tiles of many boxes. */
static bool may_spill(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    const bool stores_runs = gemm->problem->fusion.out_format || layout->transposed_lines;
    const bool sparse = layout->index_words > 0;
    const int widest_of_two_mma_tiles =
        layout->tiles_in_flight > 1 || (sparse && !layout->promote) ? 192 : 128;
    const int widest_of_any_multiple = layout->transposed_lines ? 112 : 64;
    const int for_addresses = 16;
    if (layout->mma_tiles == 2 &&
        (layout->cols > widest_of_two_mma_tiles ||
         (layout->cols > widest_of_any_multiple && layout->cols % 32 != 0)))
        return true;
    return !layout->staged && !stores_runs && layout->registers_left < for_addresses;
}

/* The deepest pipeline for one block an SM, and for two. */
static void search_stages(gm_search *self, gm_config config) {
    gm_hopper_layout layout;
    if (gm_hopper_lay_out_tile(gemm_of(self), &config, &layout, NULL) != GEMMILL_OK ||
        (gm_search_may_prune(self, GM_KEY_TILE) && may_spill(gemm_of(self), &layout)))
        return;
    int previous = 0;
    for (size_t blocks = 1; blocks <= gm_search_choices(self, GM_KEY_STAGES, 2); blocks++) {
        config.stages =
            gm_hopper_most_stages(gemm_of(self), self->gpu, &config, &layout, (int)blocks);
        if (blocks == 1 && config.stages < 2)
            config.stages = 2;
        gm_pins_apply(self->pins, &config);
        if (config.stages != previous &&
            !(gm_search_may_prune(self, GM_KEY_STAGES) && config.stages < SHALLOW_PIPELINE))
            search_groups(self, config, layout);
        previous = config.stages;
    }
}

/* Only where some block has a second tile. Shorter tiles load too much, and swapped ones store too
 * slowly. C cannot follow its k-blocks through the pipeline. */
static bool ping_pong_can_help(const gm_search *self, const gm_config *config) {
    return gm_hopper_can_ping_pong(gemm_of(self)) && config->split == 1 && !config->swap &&
           !gemm_of(self)->problem->fusion.add && config->tile[GM_M] == 2 * GM_WGMMA_ROWS &&
           all_tiles(self, *config, self->samples[0]) > self->gpu->sms;
}

static void search_schedules(gm_search *self, gm_config config) {
    search_stages(self, config);
    config.schedule = GM_PING_PONG;
    if (!self->pins->given[GM_KEY_SCHEDULE] && ping_pong_can_help(self, &config))
        search_stages(self, config);
}

static bool split_can_help(const gm_search *self, const gm_config *config) {
    const int64_t tiles = all_tiles(self, *config, gm_search_smallest(self));
    return config->split == 1 || (tiles * config->split <= INT64_C(2) * self->gpu->sms &&
                                  config->split <= tiles_along(self, config, GM_K));
}

/* The largest clusters are slow to place, which costs more than multicast saves. */
static bool cluster_can_help(const gm_search *self, const gm_config *config) {
    const int tiles = config->cluster[GM_M] * config->cluster[GM_N];
    return (tiles == 1 || tiles * config->split < GM_MAX_CLUSTER) &&
           config->cluster[GM_M] <= tiles_along(self, config, GM_M) &&
           config->cluster[GM_N] <= tiles_along(self, config, GM_N);
}

static void search_clusters(gm_search *self, gm_config config) {
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_CLUSTER, GM_COUNT(clusters)); i++) {
        for (size_t j = 0; j < gm_search_choices(self, GM_KEY_SPLIT, GM_COUNT(splits)); j++) {
            config.cluster[GM_M] = clusters[i][0];
            config.cluster[GM_N] = clusters[i][1];
            config.split = splits[j];
            gm_pins_apply(self->pins, &config);
            if ((gm_search_may_prune(self, GM_KEY_CLUSTER) && !cluster_can_help(self, &config)) ||
                (gm_search_may_prune(self, GM_KEY_SPLIT) && !split_can_help(self, &config)))
                continue;
            search_schedules(self, config);
        }
    }
}

/* A stage of several atoms should be small, and one of weight-only or sparse X not tiny. */
static bool depth_can_help(const gm_lowering *gemm, int rows, int cols, int atoms) {
    const int k = atoms * GM_ATOM_BYTES / gemm->mma->bytes;
    const int64_t bytes = rows * gm_b_bytes(gemm, k) + (int64_t)cols * atoms * GM_ATOM_BYTES;
    if (gm_dequantizes(gemm))
        return bytes >= SMALL_STAGE / 3 && bytes <= INT64_C(2) * SMALL_STAGE;
    if (gm_is_sparse(gemm))
        return bytes >= SMALL_STAGE / 2 && bytes <= (atoms <= 2 ? 3 : 2) * (int64_t)SMALL_STAGE;
    return atoms == 1 || (atoms <= 4 && bytes <= INT64_C(2) * SMALL_STAGE);
}

/* Not if the next smaller side covers the extent too, nor if it cuts a long extent into slivers. */
static bool tile_can_help(const gm_search *self, int rows, int cols, int atoms, bool swap) {
    const gm_size largest = problem_of(self)->largest, least = problem_of(self)->least;
    const gm_axis col_axis = swap ? GM_M : GM_N;
    return rows - GM_WGMMA_ROWS < largest.axis[swap ? GM_N : GM_M] &&
           cols - COL_UNIT < largest.axis[col_axis] &&
           (cols >= 32 || INT64_C(2) * cols >= least.axis[col_axis]) &&
           depth_can_help(gemm_of(self), rows, cols, atoms);
}

static void search_tiles(gm_search *self, bool swap) {
    const int atom = GM_ATOM_BYTES / gemm_of(self)->mma->bytes;
    const size_t sides = GM_COUNT(row_sides) * COL_SIDES;
    for (size_t i = 0; i < gm_search_choices(self, GM_KEY_TILE, DEPTHS * sides); i++) {
        const int rows = row_sides[i % GM_COUNT(row_sides)];
        const int cols = COL_UNIT * (int)(i % sides / GM_COUNT(row_sides) + 1);
        const int atoms = 1 << (i / sides);
        if (gm_search_may_prune(self, GM_KEY_TILE) && !tile_can_help(self, rows, cols, atoms, swap))
            continue;
        search_clusters(self,
                        (gm_config){.family = &gm_hopper_family,
                                    .tile = {swap ? cols : rows, swap ? rows : cols, atoms * atom},
                                    .swap = swap});
    }
}

/* Names the rule that the pins break, with the most lenient values for the other keys. */
static gemmill_status explain(const gm_search *self, gemmill_error *error) {
    const gm_pins *pins = self->pins;
    const int atom = GM_ATOM_BYTES / gemm_of(self)->mma->bytes;
    const int least_n = (int)gm_max(64, gm_hopper_cast_unit(gemm_of(self)));
    gm_config config = {.family = &gm_hopper_family,
                        .tile = {64, least_n, atom},
                        .stages = 2,
                        .cluster = {1, 1},
                        .split = 1,
                        .group = 1};
    gm_pins_apply(pins, &config);
    if (!pins->given[GM_KEY_SWAP])
        config.swap =
            gm_hopper_must_swap(gemm_of(self)) || gemm_of(self)->problem->fusion.interleaved ||
            (config.tile[GM_M] % GM_WGMMA_ROWS != 0 && config.tile[GM_N] % GM_WGMMA_ROWS == 0);
    gm_hopper_layout layout;
    GM_TRY(gm_hopper_lay_out_tile(gemm_of(self), &config, &layout, error));
    GM_TRY(gm_hopper_lay_out_memory(gemm_of(self), self->gpu, &config, &layout, error));
    return gm_invalid(error, "no config agrees with the keys given; try %s",
                      gm_config_text(&config).text);
}

gemmill_status gm_hopper_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                                gm_config_visitor *visit, void *user, gemmill_error *error) {
    gm_search self = gm_search_begin(problem, gpu, pins, visit, user);
    const hopper_problem prepared = prepare(&self);
    self.lowering = &prepared;
    /* If the pins leave nothing sensible, anything valid will do. */
    for (int pass = 0; pass < 2 && !self.found; pass++) {
        self.prune = pass == 0;
        for (size_t i = 0; i < gm_search_choices(&self, GM_KEY_SWAP, 2); i++)
            search_tiles(&self, pins->given[GM_KEY_SWAP] ? pins->values.swap : (int)i);
    }
    return self.found ? GEMMILL_OK : explain(&self, error);
}
