/* The rules of a Hopper config, and the shape of its tile, stages and stores. */
#include "gen/core/search.h"
#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/invariance.h"

enum {
    MAX_SIDE = 256,
    MAX_ATOMS = 4, /* of the narrower operand */
    MAX_SHARERS = 4
};

static char side_name(gm_axis axis) {
    return axis == GM_M ? 'M' : 'N';
}

static gemmill_status check_tile(const gm_lowering *gemm, const gm_config *config,
                                 const gm_hopper_layout *layout, gemmill_error *error) {
    if (layout->dequantizes && !config->swap)
        return gm_invalid(
            error,
            "%s weights are dequantized in registers, where wgmma takes only its first "
            "operand; try swap=1",
            gemm->b.format->name);
    if (gm_is_sparse(gemm) && !config->swap)
        return gm_invalid(
            error,
            "wgmma takes only its first operand sparse, so the weights must be that; try swap=1");
    if (gemm->problem->fusion.interleaved && !config->swap)
        return gm_invalid(
            error, "interleaved gate and up rows are paired as a tile is transposed; try swap=1");
    if (gm_groups_k(gemm->problem) && GM_GROUP_K % config->tile[GM_K] != 0)
        return gm_invalid(error,
                          "a tile's K is %d, but groups along K are padded only to %d; try %d",
                          config->tile[GM_K], GM_GROUP_K, GM_GROUP_K);
    if (layout->rows % GM_WGMMA_ROWS != 0 || layout->rows > MAX_SIDE)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d it must be 64, 128, 192 or 256; "
                          "try %d",
                          side_name(layout->row_axis), layout->rows, config->swap,
                          gm_nearest_multiple(layout->rows, GM_WGMMA_ROWS, MAX_SIDE));
    const int unit = gemm->mma->class == GM_CLASS_INT8 && layout->cols > 32 ? 16 : 8;
    if (layout->cols % unit != 0 || layout->cols > MAX_SIDE)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d and %s it must be a multiple of "
                          "%d, up to %d; try %d",
                          side_name(layout->col_axis), layout->cols, config->swap,
                          gemm->a.format->name, unit, MAX_SIDE,
                          gm_nearest_multiple(layout->cols, unit, MAX_SIDE));
    const int atom = GM_ATOM_BYTES / gemm->mma->bytes;
    const int deepest =
        MAX_ATOMS * GM_ATOM_BYTES / gemm->b.format->element->bytes * (1 + gm_is_sparse(gemm));
    if (config->tile[GM_K] % atom != 0 || config->tile[GM_K] > deepest)
        return gm_invalid(
            error, "a tile's K is %d, but for %s it must be a multiple of %d, up to %d; try %d",
            config->tile[GM_K], gemm->b.format->name, atom, deepest,
            gm_nearest_multiple(config->tile[GM_K], atom, deepest));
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

static gemmill_status check_halves(const gm_config *config, gemmill_error *error) {
    const int sharers = config->cluster[GM_M];
    if (config->tile[GM_N] % 16 != 0)
        return gm_invalid(error,
                          "a tile's N is %d, but with a gated activation each half of it must be a "
                          "multiple of 8; try %d",
                          config->tile[GM_N],
                          gm_nearest_multiple(config->tile[GM_N], 16, MAX_SIDE));
    if (sharers > 1 && sharers % 2 != 0)
        return gm_invalid(error,
                          "cluster=%dx%d cannot share the gate half and the up half of a tile; try "
                          "cluster=2x1",
                          sharers, config->cluster[GM_N]);
    return GEMMILL_OK;
}

/* Says why gm_hopper_can_ping_pong is false. */
static gemmill_status refuse_ping_pong(const gm_lowering *gemm, gemmill_error *error) {
    if (gm_hopper_must_swap(gemm))
        return gm_invalid(
            error, "schedule=ping-pong takes neither weight-only formats nor sparse weights; try "
                   "schedule=persistent");
    const bool may_be_fast = gm_is_fp8(gemm->mma) && !gm_is_tile_scaled(gemm);
    return gm_invalid(error,
                      "schedule=ping-pong does not promote accumulators, as this needs; try %s",
                      may_be_fast ? "accum=fast or schedule=persistent" : "schedule=persistent");
}

static gemmill_status check_ping_pong(const gm_lowering *gemm, const gm_config *config,
                                      const gm_hopper_layout *layout, gemmill_error *error) {
    if (!gm_hopper_can_ping_pong(gemm))
        return refuse_ping_pong(gemm, error);
    if (config->split > 1)
        return gm_invalid(error, "schedule=ping-pong does not split K; try split=1");
    if (layout->rows > 2 * GM_WGMMA_ROWS)
        return gm_invalid(error,
                          "a tile's %c is %d, but with swap=%d and schedule=ping-pong it must be "
                          "64 or 128; try 128",
                          side_name(layout->row_axis), layout->rows, config->swap);
    return GEMMILL_OK;
}

/* The sparse loop promotes after each atom of X, so those must be of the full width. */
static int orderly_k(const gm_lowering *gemm, int k) {
    return gm_is_sparse(gemm) && gemm->promoted ? (int)gm_round_up(k, INT64_C(2) * GM_ATOM_BYTES)
                                                : k;
}

/* The most rows, counted from the origin of any tile or half of one, that always lie in one block.
 * A thread reads one entry for `least` rows, or else one for each. Without blocks it is the tile.
 */
static int grain(const gm_format *format, int tile_side, int64_t up_row, int least, int most) {
    if (format->scaling != GM_PER_TILE)
        return tile_side;
    int rows = (int)gm_min(format->block_rows, most);
    while (tile_side / (up_row ? 2 : 1) % rows != 0 || up_row % rows != 0)
        rows /= 2;
    return rows < least ? 1 : rows;
}

static void arrange_tile_scales(const gm_lowering *gemm, const gm_config *config,
                                gm_hopper_layout *layout) {
    layout->x_grain = layout->y_grain = 0;
    if (!gm_is_tile_scaled(gemm))
        return;
    const bool swap = config->swap;
    const int64_t up_row = gm_hopper_halves(gemm) ? gm_up_row(gemm) : 0;
    layout->x_grain = grain((swap ? gemm->b : gemm->a).format, layout->rows, swap ? up_row : 0,
                            GM_WARP_ROWS, GM_WGMMA_ROWS);
    layout->y_grain =
        grain((swap ? gemm->a : gemm->b).format, layout->cols, swap ? 0 : up_row, 8, MAX_SIDE);
}

static void arrange_operands(const gm_lowering *gemm, const gm_config *config,
                             gm_hopper_layout *layout) {
    const gm_format *x = config->swap ? gemm->b.format : gemm->a.format;
    const gm_format *y = config->swap ? gemm->a.format : gemm->b.format;
    const int x_bytes = (int)gm_b_bytes(gemm, config->tile[GM_K]);
    layout->x_swizzle_bytes = GM_ATOM_BYTES;
    while (x_bytes % layout->x_swizzle_bytes != 0)
        layout->x_swizzle_bytes /= 2;
    layout->x_atoms = x_bytes / layout->x_swizzle_bytes;
    layout->stage_bytes = layout->rows * x_bytes + layout->cols * layout->atoms * GM_ATOM_BYTES;
    layout->index_words = gm_is_sparse(gemm) ? config->tile[GM_K] / GM_INDEX_TILE_K : 0;
    layout->index_bytes = layout->index_words * layout->rows / GM_WARP_ROWS * GM_ATOM_BYTES;
    layout->held_scales =
        layout->dequantizes && !gm_has_packed_b(gemm) ? gm_hopper_held_scales(gemm, config) : 0;
    layout->strip_bytes = 0;
    layout->slices = 1;
    arrange_tile_scales(gemm, config, layout);
    /* Rows in blocks of scales or indices must keep their place in a tile. So must those of a
     * split K, where it decides the order of their sum. */
    layout->pulls_rows_in = x->block_rows <= 1 && !gm_is_sparse(gemm) && config->split == 1;
    layout->pulls_cols_in = y->block_rows <= 1;
    /* A group's last tile loads the next group's tokens, which is no slower. */
    if (gm_is_grouped(gemm))
        *(config->swap ? &layout->pulls_cols_in : &layout->pulls_rows_in) = false;
}

gemmill_status gm_hopper_lay_out_tile(const gm_lowering *gemm, const gm_config *config,
                                      gm_hopper_layout *layout, gemmill_error *error) {
    layout->row_axis = config->swap ? GM_N : GM_M;
    layout->col_axis = config->swap ? GM_M : GM_N;
    layout->rows = config->tile[layout->row_axis];
    layout->cols = config->tile[layout->col_axis];
    layout->atoms = config->tile[GM_K] * gemm->mma->bytes / GM_ATOM_BYTES;
    layout->cluster_rows = config->cluster[layout->row_axis];
    layout->cluster_cols = config->cluster[layout->col_axis];
    layout->dequantizes = gm_dequantizes(gemm);
    GM_TRY(check_tile(gemm, config, layout, error));
    GM_TRY(check_cluster(config, layout, error));
    if (gm_hopper_halves(gemm))
        GM_TRY(check_halves(config, error));
    layout->b_parts = (int)gm_max(config->cluster[GM_M], 1 + gm_hopper_halves(gemm));
    arrange_operands(gemm, config, layout);
    if (gm_has_packed_b(gemm))
        GM_TRY(gm_hopper_lay_out_packed(gemm, config, layout, error));
    layout->tiles_in_flight = config->schedule == GM_PING_PONG ? 2 : 1;
    if (layout->tiles_in_flight > 1)
        GM_TRY(check_ping_pong(gemm, config, layout, error));
    layout->mma_tiles = layout->tiles_in_flight * layout->rows == MAX_SIDE ? 2 : 1;
    layout->consumers = layout->tiles_in_flight * layout->rows / GM_WGMMA_ROWS / layout->mma_tiles;
    GM_TRY(gm_hopper_lay_out_stores(gemm, config, layout, error));
    GM_TRY(gm_hopper_lay_out_registers(gemm, config, layout, error));
    gm_hopper_lay_out_widths(gemm, config, layout);
    GM_TRY(gm_check_invariance(gemm, config, orderly_k(gemm, config->tile[GM_K]), error));
    layout->cluster_blocks = layout->cluster_rows * layout->cluster_cols * config->split;
    return GEMMILL_OK;
}
