/* How the portable kernel dequantizes weights; see templates/portable/weights/. */
#include "gen/gemm/portable/portable.h"

/* Of a scale that the loader applies; 0 if the scales are the epilogue's. */
static int scale_bytes(const gm_format *weights) {
    return weights->scaling > GM_PER_ROW ? weights->scale->bytes : 0;
}

const gm_element *gm_portable_dequantized(const gm_lowering *gemm) {
    return gemm->mma->class == GM_CLASS_FP8 ? &gm_elements[GM_E4M3] : gemm->mma;
}

/* Each pass has its addresses and its values, and the compilers work on all passes at once. */
int gm_portable_weight_registers(const gm_lowering *gemm, const gm_portable_layout *layout) {
    const gm_format *weights = gemm->b.format;
    const int bytes = (int)gm_code_bytes(weights->element, layout->chunk_bytes / gemm->mma->bytes);
    const int loads = layout->architecture->cuda ? bytes / gemm->b.alignment : 1;
    const int for_scales = 4 * ((scale_bytes(weights) > 0) + weights->zero_points);
    return 16 + layout->weight_passes * (7 + (int)gm_max(bytes / 4, loads) + for_scales);
}

void gm_portable_use_decoders(const gm_lowering *gemm, gm_composition *composition) {
    const bool cuda = gemm->problem->target->cuda;
    GM_USE(composition, "prelude/elements", "prelude/codes", "prelude/scale_row");
    if (!gm_is_fp8(gemm->mma))
        GM_USE(composition, cuda ? "prelude/pairs" : "prelude/gfx942_pairs");
    if (gm_is_int4(gemm->b.format))
        GM_USE(composition, cuda ? "prelude/int4" : "prelude/gfx942_int4");
    if (gm_has_packed_b(gemm))
        gm_lowering_use_decoder(gemm, composition);
}

/* The piece that defines ChunkScales and RowScales. */
static const char *scales_piece(const gm_lowering *gemm) {
    static const char *const unpacked[] = {[0] = "portable/weights/scales/none",
                                           [1] = "portable/weights/scales/bytes",
                                           [2] = "portable/weights/scales/int4",
                                           [4] = "portable/weights/scales/fp32"};
    if (!gm_has_packed_b(gemm))
        return unpacked[scale_bytes(gemm->b.format)];
    return gm_is_int4(gemm->b.format) ? "portable/weights/scales/tiled_int4"
                                      : "portable/weights/scales/tiled_bytes";
}

/* The piece that defines `dequantize`. */
static const char *converter(const gm_lowering *gemm) {
    const gm_format *weights = gemm->b.format;
    if (gm_is_int4(weights))
        return "portable/weights/convert/int4";
    if (gemm->mma->class == GM_CLASS_FNUZ)
        return "portable/weights/convert/lookup_fnuz";
    if (gm_is_fp8(gemm->mma))
        return "portable/weights/convert/lookup";
    if (gm_has_packed_b(gemm))
        return "portable/weights/convert/e2m1";
    if (weights->element->class == GM_CLASS_INT8)
        return "portable/weights/convert/int8";
    return gemm->mma->class == GM_CLASS_BF16 && scale_bytes(weights) <= 1
               ? "portable/weights/convert/to_bf16"
               : "portable/weights/convert/via_fp32";
}

void gm_portable_use_weights(const gm_lowering *gemm, gm_composition *composition) {
    gm_define_text(composition, "DECODE_SCALE",
                   gemm->b.format->scaling == GM_MICROSCALED ? "decode_e8m0" : "decode<e4m3>");
    GM_USE(composition, "portable/weights/codes");
    if (gm_has_packed_b(gemm))
        GM_USE(composition, "portable/weights/order/packed", "portable/weights/scales/tiles");
    else
        GM_USE(composition, "portable/weights/order/plain");
    GM_USE(composition, scales_piece(gemm), converter(gemm), "portable/weights/passes");
}
