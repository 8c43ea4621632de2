/* The rules of a Hopper config, and the shape of its tile, stages and stores. */
#include <string.h>

#include "gen/emit.h"
#include "gen/hopper/hopper.h"
#include "gen/search.h"

enum {
    MAX_SIDE = 256,
    MAX_SLABS = 4, /* of the narrower operand */
    MAX_SHARERS = 4
};

gemmill_status gm_hopper_accepts(const gm_problem *problem, const gm_gpu *gpu,
                                 gemmill_error *error) {
    if (strcmp(gpu->arch, "sm_90a") != 0)
        return gm_invalid(error,
                          "the hopper family needs sm_90a, as on the h100 and h200, but the %s is "
                          "%s; try family=portable",
                          gpu->name, gpu->arch);
    if (gm_input_alignment(problem) < GM_MAX_ALIGN)
        return gm_invalid(error,
                          "with k=%s the rows of A and %s are aligned to %d bytes, but TMA needs "
                          "%d: pad their row strides to a multiple of %d elements, and say so with "
                          "align=16 (--align 16)",
                          gm_extent_text(problem->shape.axis[GM_K]).text,
                          problem->sparse ? "of B's kept values, which are half as long," : "B",
                          gm_input_alignment(problem), GM_MAX_ALIGN,
                          GM_MAX_ALIGN / problem->b->element->bytes *
                              (1 + gm_is_packed(problem->b->element)));
    return GEMMILL_OK;
}

static char side_name(gm_axis axis) {
    return axis == GM_M ? 'M' : 'N';
}

static gemmill_status check_tile(const gm_problem *problem, const gm_config *config,
                                 const gm_hopper_layout *layout, gemmill_error *error) {
    if (layout->expand && !config->swap)
        return gm_invalid(error,
                          "%s weights are expanded in registers, where wgmma takes only its first "
                          "operand; try swap=1",
                          problem->b->name);
    if (problem->sparse && !config->swap)
        return gm_invalid(
            error,
            "wgmma takes only its first operand sparse, so the weights must be that; try swap=1");
    if (layout->rows % GM_BAND_ROWS != 0 || layout->rows > MAX_SIDE)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d it must be 64, 128, 192 or 256; "
                          "try %d",
                          side_name(layout->row_axis), layout->rows, config->swap,
                          gm_nearest_multiple(layout->rows, GM_BAND_ROWS, MAX_SIDE));
    const int unit = problem->a->element->class == GM_CLASS_INT8 && layout->cols > 32 ? 16 : 8;
    if (layout->cols % unit != 0 || layout->cols > MAX_SIDE)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d and %s it must be a multiple of "
                          "%d, up to %d; try %d",
                          side_name(layout->col_axis), layout->cols, config->swap, problem->a->name,
                          unit, MAX_SIDE, gm_nearest_multiple(layout->cols, unit, MAX_SIDE));
    const int slab = GM_SLAB_BYTES / problem->a->element->bytes;
    const int deepest =
        MAX_SLABS * GM_SLAB_BYTES / problem->b->element->bytes * (1 + problem->sparse);
    if (config->tile[GM_K] % slab != 0 || config->tile[GM_K] > deepest)
        return gm_invalid(
            error, "a tile's K is %d, but for %s it must be a multiple of %d, up to %d; try %d",
            config->tile[GM_K], problem->b->name, slab, deepest,
            gm_nearest_multiple(config->tile[GM_K], slab, deepest));
    return GEMMILL_OK;
}

static gemmill_status check_cluster(const gm_config *config, const gm_hopper_layout *layout,
                                    gemmill_error *error) {
    const int tiles = layout->cluster_rows * layout->cluster_cols;
    if (tiles > MAX_SHARERS)
        return gm_invalid(error, "cluster=%dx%d has %d tiles, but the most is %d; try cluster=2x1",
                          config->cluster[GM_M], config->cluster[GM_N], tiles, MAX_SHARERS);
    if (tiles * config->split > GM_MAX_CLUSTER)
        return gm_invalid(error,
                          "cluster=%dx%d with split=%d makes a cluster of %d blocks, but the "
                          "most is %d; try split=%d",
                          config->cluster[GM_M], config->cluster[GM_N], config->split,
                          tiles * config->split, GM_MAX_CLUSTER, GM_MAX_CLUSTER / tiles);
    if (layout->rows % (8 * layout->cluster_cols) != 0 ||
        layout->cols % (8 * layout->cluster_rows) != 0)
        return gm_invalid(error,
                          "cluster=%dx%d cannot share a %dx%d tile: each block loads an equal "
                          "part, of a multiple of 8 rows; try cluster=1x1",
                          config->cluster[GM_M], config->cluster[GM_N], config->tile[GM_M],
                          config->tile[GM_N]);
    return GEMMILL_OK;
}

/* Says why gm_hopper_can_ping_pong is false. */
static gemmill_status refuse_ping_pong(const gm_problem *problem, gemmill_error *error) {
    if (gm_hopper_must_swap(problem))
        return gm_invalid(error, "schedule=ping-pong takes neither narrow nor sparse weights; try "
                                 "schedule=persistent");
    const bool may_be_fast = gm_is_fp8(problem->a->element) && !gm_is_tile_scaled(problem);
    return gm_invalid(error, "schedule=ping-pong does not promote sums, as this needs; try %s",
                      may_be_fast ? "accum=fast or schedule=persistent" : "schedule=persistent");
}

static gemmill_status check_ping_pong(const gm_problem *problem, const gm_config *config,
                                      const gm_hopper_layout *layout, gemmill_error *error) {
    if (!gm_hopper_can_ping_pong(problem))
        return refuse_ping_pong(problem, error);
    if (config->split > 1)
        return gm_invalid(error, "schedule=ping-pong does not split K; try split=1");
    if (layout->rows > 2 * GM_BAND_ROWS)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d and schedule=ping-pong it must be "
                          "64 or 128; try 128",
                          side_name(layout->row_axis), layout->rows, config->swap);
    return GEMMILL_OK;
}

/* The most rows, counted from any tile's origin, that always lie in one block. */
static int grain(const gm_format *format, int tile_side, int most) {
    if (format->scaling != GM_PER_TILE)
        return 0;
    int rows = (int)gm_min(format->block_rows, most);
    while (tile_side % rows != 0)
        rows /= 2;
    return rows;
}

/* A step's scales go to one, two or four lanes, each of which takes at least four if it can. */
static int held_scales(const gm_format *x, int k) {
    int held = x->block_columns ? k / x->block_columns : 0;
    for (int lanes = 1; lanes < 4 && held >= 8 && held % 2 == 0; lanes *= 2)
        held /= 2;
    return held;
}

static void arrange_operands(const gm_problem *problem, const gm_config *config,
                             gm_hopper_layout *layout) {
    const gm_format *x = config->swap ? problem->b : problem->a;
    const gm_format *y = config->swap ? problem->a : problem->b;
    const int x_bytes = (int)gm_hopper_b_bytes(problem, config->tile[GM_K]);
    layout->x_line_bytes = GM_SLAB_BYTES;
    while (x_bytes % layout->x_line_bytes != 0)
        layout->x_line_bytes /= 2;
    layout->x_slabs = x_bytes / layout->x_line_bytes;
    layout->stage_bytes = layout->rows * x_bytes + layout->cols * layout->slabs * GM_SLAB_BYTES;
    layout->index_words = problem->sparse ? config->tile[GM_K] / GM_INDEX_TILE_K : 0;
    layout->index_bytes = layout->index_words * layout->rows / GM_WARP_ROWS * GM_SLAB_BYTES;
    layout->held_scales = layout->expand ? held_scales(x, config->tile[GM_K]) : 0;
    layout->x_grain = grain(x, layout->rows, GM_BAND_ROWS);
    layout->y_grain = grain(y, layout->cols, MAX_SIDE);
    /* Rows in blocks of scales or indices must keep their place in a tile. So must those of a
     * split K, where it decides the order of their sum. */
    layout->pulls_rows_in = x->block_rows <= 1 && !problem->sparse && config->split == 1;
    layout->pulls_cols_in = y->block_rows <= 1;
}

/* TMA writes whole 16-byte units, so it would overrun a row of D that ends within one. */
static void choose_store(const gm_problem *problem, const gm_config *config,
                         gm_hopper_layout *layout) {
    const gm_extent n = problem->shape.axis[GM_N];
    const bool whole_units = n.low == n.high && n.low * problem->out->bytes % GM_MAX_ALIGN == 0;
    layout->staged = whole_units && gm_output_alignment(problem) == GM_MAX_ALIGN &&
                     layout->cols % 16 == 0 && !(config->swap && layout->cols <= 16);
    layout->box_cols = GM_SLAB_BYTES / problem->out->bytes;
    while (layout->cols % layout->box_cols != 0)
        layout->box_cols /= 2;
    layout->boxes = layout->staged ? layout->bands * layout->cols / layout->box_cols : 0;
    layout->line_elements = config->swap ? GM_WARP_ROWS : layout->box_cols;
}

gemmill_status gm_hopper_lay_out_tile(const gm_problem *problem, const gm_config *config,
                                      gm_hopper_layout *layout, gemmill_error *error) {
    layout->row_axis = config->swap ? GM_N : GM_M;
    layout->col_axis = config->swap ? GM_M : GM_N;
    layout->rows = config->tile[layout->row_axis];
    layout->cols = config->tile[layout->col_axis];
    layout->slabs = config->tile[GM_K] * problem->a->element->bytes / GM_SLAB_BYTES;
    layout->cluster_rows = config->cluster[layout->row_axis];
    layout->cluster_cols = config->cluster[layout->col_axis];
    layout->expand = gm_expands_b(problem);
    GM_TRY(check_tile(problem, config, layout, error));
    GM_TRY(check_cluster(config, layout, error));
    arrange_operands(problem, config, layout);
    layout->teams = config->schedule == GM_PING_PONG ? 2 : 1;
    if (layout->teams > 1)
        GM_TRY(check_ping_pong(problem, config, layout, error));
    layout->bands = layout->teams * layout->rows == MAX_SIDE ? 2 : 1;
    layout->consumers = layout->teams * layout->rows / GM_BAND_ROWS / layout->bands;
    choose_store(problem, config, layout);
    GM_TRY(gm_hopper_lay_out_registers(problem, config, layout, error));
    layout->cluster_blocks = layout->cluster_rows * layout->cluster_cols * config->split;
    layout->owned_warps = (int)gm_ceil_div(INT64_C(4) * layout->consumers, config->split);
    return GEMMILL_OK;
}
