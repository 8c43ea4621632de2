/* A tile with a fused epilogue passes through shared memory, and is finished in octets. If K is
 * split, the reduction does that, and the tile is that of a plain GEMM. */
#include "gen/core/search.h"
#include "gen/core/sparsity.h"
#include "gen/gemm/portable/portable.h"

enum { BANK_SPAN = 128 /* bytes, within which a staged row is swizzled */ };

static bool is_staged(const gm_lowering *gemm, const gm_config *config) {
    return gm_epilogue_fuses(&gemm->epilogue) && config->split == 1;
}

static int count_result_cols(const gm_lowering *gemm, const gm_config *config) {
    return is_staged(gemm, config) && gm_gates(gemm) ? 2 : 1;
}

/* Interleaved rows of B are taken in their order, since a gate then lies beside its up. */
static int count_halves(const gm_lowering *gemm, const gm_config *config) {
    return gemm->problem->fusion.interleaved ? 1 : count_result_cols(gemm, config);
}

/* The columns of D that share a scale, or 0. */
static int cast_block(const gm_lowering *gemm) {
    const gm_format *format = gemm->problem->fusion.out_format;
    return format ? format->block_columns : 0;
}

int gm_portable_column_unit(const gm_lowering *gemm, const gm_config *config) {
    if (is_staged(gemm, config) && cast_block(gemm))
        return count_result_cols(gemm, config) * cast_block(gemm);
    return gm_is_sparse(gemm) ? count_halves(gemm, config) * GM_INDEX_TILE_ROWS : GM_MMA_SIDE;
}

gemmill_status gm_portable_check_columns(const gm_lowering *gemm, const gm_config *config,
                                         gemmill_error *error) {
    const int cols = config->tile[GM_N];
    const int unit = gm_portable_column_unit(gemm, config);
    if (cols % unit == 0)
        return GEMMILL_OK;
    const int nearest = gm_nearest_multiple(
        cols, (int)gm_max(unit, (int64_t)GM_MMA_SIDE * config->warps[GM_N]), GM_PORTABLE_MAX_SIDE);
    if (!cast_block(gemm))
        return gm_invalid(error,
                          "a tile's N is %d, but its gate half and its up half must each hold the "
                          "sparse indices of whole groups of %d rows; try %d",
                          cols, GM_INDEX_TILE_ROWS, nearest);
    return gm_invalid(error,
                      "a tile's N is %d, but unless K is split, %s must hold whole blocks of %d "
                      "columns for out-format=%s; try %d",
                      cols, count_result_cols(gemm, config) == 2 ? "its gate half" : "it",
                      cast_block(gemm), gemm->problem->fusion.out_format->name, nearest);
}

void gm_portable_plan_staging(const gm_lowering *gemm, const gm_config *config,
                              gm_portable_layout *layout) {
    const int64_t row_bytes = (int64_t)sizeof(float) * config->tile[GM_N];
    layout->halves = count_halves(gemm, config);
    layout->result_cols = count_result_cols(gemm, config);
    layout->staged_row_bytes = is_staged(gemm, config) ? (int)gm_round_up(row_bytes, BANK_SPAN) : 0;
}
