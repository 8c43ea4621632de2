/* How the Hopper kernel takes packed weights; see templates/hopper/packed/. */
#include "gen/core/packing.h"
#include "gen/gemm/hopper/hopper.h"

/* A slice is then a whole swizzle atom of X. */
enum { SLICED_K = 512, WIDEST_SLICED = 64 };

/* Of the spare registers, those that the tightest promoting loop can do without. */
enum { SPARE_FOR_FRAGMENTS = 8 };

gemmill_status gm_hopper_lay_out_packed(const gm_lowering *gemm, const gm_config *config,
                                        gm_hopper_layout *layout, gemmill_error *error) {
    const gm_format *weights = gemm->b.format;
    const int k = config->tile[GM_K];
    if (k > GM_PACKED_TILE_K && k % GM_PACKED_TILE_K != 0)
        return gm_invalid(error,
                          "a tile's K is %d, but packed weights have their scales in tiles of %d; "
                          "try %d",
                          k, GM_PACKED_TILE_K, k - k % GM_PACKED_TILE_K);
    const int tiles = weights->block_columns ? (int)gm_ceil_div(k, GM_PACKED_TILE_K) : 1;
    layout->strip_bytes = tiles * gm_scale_tile_bytes(weights);
    layout->pulls_rows_in &= gm_always_multiple(gemm->shape.axis[GM_N], GM_PACKED_TILE_ROWS);
    const bool sliced = layout->rows == GM_WGMMA_ROWS && layout->cols <= WIDEST_SLICED &&
                        k == SLICED_K && !gemm->problem->batch_invariant;
    layout->slices = 1 + sliced;
    return GEMMILL_OK;
}

/* A promoting loop has one chunk of one MMA tile at a time, and another has two of each. */
int gm_hopper_packed_registers(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    const gm_format *weights = gemm->b.format;
    const int fragments = layout->chunk_k * gemm->mma->bytes / 8;
    const int codes = (int)gm_max(64, layout->chunk_k) / 16;
    const int scales =
        gm_is_int4(weights) ? gm_tile_groups(weights) * (1 + weights->zero_points) : 2;
    if (!layout->promote)
        return layout->mma_tiles * (2 * fragments + codes + scales);
    /* Its codes are otherwise loaded into the registers that it has just promoted. */
    return layout->loads_ahead ? fragments + codes + scales : fragments - SPARE_FOR_FRAGMENTS;
}

void gm_hopper_use_packed(const gm_lowering *gemm, gm_composition *composition) {
    const gm_format *weights = gemm->b.format;
    const bool two_level = weights->scaling == GM_TWO_LEVEL;
    GM_USE(composition, "hopper/packed/fragments");
    gm_lowering_use_decoder(gemm, composition);
    if (gm_is_fp8(gemm->mma))
        GM_USE(composition, "hopper/packed/lookup");
    else if (gm_is_int4(weights))
        GM_USE(composition, "prelude/pairs", "prelude/int4", "hopper/packed/int4");
    else
        GM_USE(composition, "prelude/pairs",
               two_level ? "hopper/dequantize/e4m3_scales"
                         : "hopper/dequantize/e8m0_scales_rebiased",
               "hopper/packed/e2m1");
    GM_USE(composition, "hopper/packed/weights");
}
