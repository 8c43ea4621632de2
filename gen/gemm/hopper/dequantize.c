/* How the Hopper kernel dequantizes unpacked weights; see templates/hopper/dequantize/. */
#include "gen/gemm/hopper/hopper.h"

/* Of K: the least that a lane holds the scales of, if a k-block has that much. */
enum { HELD_K = 128 };

static bool has_wide_scales(const gm_format *weights) {
    return weights->scaling == GM_PER_TILE || gm_is_int4(weights);
}

/* The most of K that always lies under one scale, counted from the origin of any k-block. */
static int span_k(const gm_format *weights, int tile_k) {
    int span = weights->block_columns ? weights->block_columns : tile_k;
    while (tile_k % span != 0)
        span /= 2;
    return span;
}

/* A k-block's scales go to one, two or four lanes. Each takes enough, if it can, to fill a word
 * with bytes, or to be done with wider ones no sooner than the next have arrived. */
int gm_hopper_held_scales(const gm_lowering *gemm, const gm_config *config) {
    const gm_format *weights = gemm->b.format;
    if (weights->scaling <= GM_PER_ROW)
        return 0;
    const int span = span_k(weights, config->tile[GM_K]);
    const int least = has_wide_scales(weights) ? HELD_K / span : 4;
    int held = config->tile[GM_K] / span;
    for (int lanes = 1; lanes < 4 && held >= 2 * least && held % 2 == 0; lanes *= 2)
        held /= 2;
    return held;
}

/* Zero points take about as many as scales: for their addresses, as loaded and as decoded. */
int gm_hopper_dequantizing_registers(const gm_lowering *gemm, const gm_hopper_layout *layout) {
    const int matrices = (layout->held_scales > 0) + gemm->b.format->zero_points;
    const int for_scales = matrices * (4 + 4 * layout->held_scales);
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

static void use_byte_scales(const gm_lowering *gemm, const gm_hopper_layout *layout,
                            gm_composition *composition) {
    const gm_format *weights = gemm->b.format;
    gm_define_text(composition, "SCALE_WORD", scale_word(gemm, layout));
    GM_USE(composition,
           weights->scale != &gm_elements[GM_E8M0] ? "hopper/dequantize/e4m3_scales"
           : gm_is_fp8(weights->element)           ? "hopper/dequantize/e8m0_scales"
                                                   : "hopper/dequantize/e8m0_scales_rebiased",
           "hopper/dequantize/block_scales");
}

static void use_wide_scales(const gm_lowering *gemm, const gm_hopper_layout *layout,
                            gm_composition *composition) {
    const bool int4 = gm_is_int4(gemm->b.format);
    const int tile_k = layout->atoms * GM_ATOM_BYTES / gemm->mma->bytes;
    gm_define_number(composition, "SPAN_K", span_k(gemm->b.format, tile_k));
    GM_USE(composition, int4 ? "prelude/int4" : NULL,
           int4 ? "hopper/dequantize/int4_scales" : "hopper/dequantize/fp32_scales",
           "hopper/dequantize/group_scales");
}

static const char *decoder_of(const gm_element *element) {
    if (element->exponent_bits > 0)
        return gm_is_fp8(element) ? "hopper/dequantize/fp8_codes"
                                  : "hopper/dequantize/narrow_codes";
    return gm_is_4_bit(element) ? "hopper/dequantize/int4_codes" : "hopper/dequantize/int8_codes";
}

void gm_hopper_use_dequantizing(const gm_lowering *gemm, const gm_hopper_layout *layout,
                                gm_composition *composition) {
    const gm_format *weights = gemm->b.format;
    gm_define_number(composition, "HELD_SCALES", layout->held_scales);
    gm_define_text(composition, "CODE_PAIR", gm_is_4_bit(weights->element) ? "u8" : "u16");
    GM_USE(composition, "prelude/pairs", "hopper/dequantize/codes", decoder_of(weights->element));
    if (gm_has_byte_scales(weights))
        use_byte_scales(gemm, layout, composition);
    else if (has_wide_scales(weights))
        use_wide_scales(gemm, layout, composition);
    GM_USE(composition, "hopper/dequantize/weights");
}
