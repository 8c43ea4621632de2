/* How the Hopper kernel dequantizes unpacked weights; see templates/hopper/dequantize/. */
#include "gen/gemm/hopper/hopper.h"

/* A k-block's scales go to one, two or four lanes, each of which takes at least four if it can. */
int gm_hopper_held_scales(const gm_lowering *gemm, const gm_config *config) {
    const int group = gemm->b.format->block_columns;
    int held = group ? config->tile[GM_K] / group : 0;
    for (int lanes = 1; lanes < 4 && held >= 8 && held % 2 == 0; lanes *= 2)
        held /= 2;
    return held;
}

int gm_hopper_dequantizing_registers(const gm_hopper_layout *layout) {
    const int for_scales = layout->held_scales ? 4 + 4 * layout->held_scales : 0;
    return layout->mma_tiles * (layout->chunk_k / 2 + for_scales);
}

/* The widest word that a lane's share of the weights' scales, and a row of them, are made of. */
static const char *scale_word(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    const gm_extent k = gemm->shape.axis[GM_K];
    int64_t counts = layout->held_scales;
    if (counts && !gm_given_at_launch(k))
        counts |= gm_ceil_div(k.high, gemm->b.format->block_columns);
    return counts % 4 == 0 ? "u32" : counts % 2 == 0 ? "u16" : "u8";
}

void gm_hopper_use_dequantizing(const gm_lowering *gemm, const gm_hopper_layout *layout,
                                gm_composition *composition) {
    const gm_format *weights = gemm->b.format;
    gm_define_number(composition, "HELD_SCALES", layout->held_scales);
    gm_define_text(composition, "CODE_PAIR", gm_is_packed(weights->element) ? "u8" : "u16");
    gm_define_text(composition, "SCALE_WORD", scale_word(gemm, layout));
    GM_USE(composition, "hopper/dequantize/codes");
    if (!weights->block_columns)
        return;
    GM_USE(composition,
           weights->scale != &gm_elements[GM_E8M0] ? "hopper/dequantize/e4m3_scales"
           : gm_is_fp8(weights->element)           ? "hopper/dequantize/e8m0_scales"
                                                   : "hopper/dequantize/e8m0_scales_rebiased",
           "hopper/dequantize/block_scales");
}
