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
    if (cuda && gm_is_int4(gemm->b.format))
        GM_USE(composition, "prelude/int4");
    if (gm_has_packed_b(gemm))
        gm_lowering_use_decoder(gemm, composition);
}

/* The piece that defines `dequantize`. */
static const char *converter(const gm_lowering *gemm) {
    if (gm_is_int4(gemm->b.format))
        return "portable/weights/int4";
    if (gm_has_packed_b(gemm))
        return gm_is_fp8(gemm->mma) ? "portable/weights/lookup" : "portable/weights/e2m1";
    return gemm->b.format->element->class == GM_CLASS_INT8 ? "portable/weights/int8"
                                                           : "portable/weights/elements";
}

void gm_portable_use_weights(const gm_lowering *gemm, gm_composition *composition) {
    const int bytes = scale_bytes(gemm->b.format);
    gm_define_number(composition, "Y_SCALE_BYTES", bytes);
    if (bytes)
        GM_USE(composition,
               gm_has_packed_b(gemm) ? "portable/weights/scale_tiles" : "portable/weights/scales");
    GM_USE(composition, "portable/weights/codes",
           gemm->mma->class == GM_CLASS_FNUZ ? "portable/weights/fnuz" : NULL, converter(gemm),
           "portable/weights/passes");
}
