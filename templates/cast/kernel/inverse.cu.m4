// ==== Kernel: dequantize codes and scales back to x ====

GM_FOR_EACH(«GM_ORIENTATIONS», «using Stored = $1;»)

GM_IF(GM_ZERO_POINTS)
struct Affine {
    float scale, zero;
};

GM_END
m4_define(«GM_FACTOR», m4_ifelse(GM_ZERO_POINTS, 1, Affine, float))m4_dnl
// Whatever made a NaN, it has all bits but the sign set.
GM_IF(GM_ZERO_POINTS)
DEVICE float dequantize(u32 code, Affine group) {
    const float value = (decode_int4(code) - group.zero) * group.scale;
GM_ELSE
DEVICE float dequantize(u32 code, float scale) {
    const float value = m4_ifelse(GM_INT4, 1, decode_int4, decode<Element>)(code) * scale;
GM_END
    return value == value ? value : float_of(FP32_NAN);
}

DEVICE Fragment dequantize_fragment(const CodeChunk<Stored> (&codes)[Stored::LINES], const GM_FACTOR (&scales)[Stored::LINES]) {
    Fragment fragment;
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++) {
        float values[FRAGMENT_COLS];
#pragma unroll
        for (u32 col = 0; col < FRAGMENT_COLS; col++) {
            const u32 line = Stored::line({row, col}), i = Stored::along({row, col});
            const u32 word = codes[line].words[i / Element::PER_WORD];
            values[col] = dequantize(word >> i % Element::PER_WORD * Element::STORED_BITS, scales[line]);
        }
        fragment.rows[row] = round_to_wide(values);
    }
    return fragment;
}

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params params) {
    const Coord extents = extents_of(params);
GM_AWAIT_PREVIOUS_KERNEL
GM_IF(GM_TENSOR_SCALES || GM_TWO_LEVEL)
    const float tensor_scale = load_global(params.tensor_scale);
GM_END
    TileScheduler scheduler(params);
    do {
        const Coord at = scheduler.fragment();
        CodeChunk<Stored> codes[Stored::LINES];
        ScaleCode scale_codes[Stored::LINES] = {};
#pragma unroll
        for (u32 line = 0; line < Stored::LINES; line++) {
            if (in_bounds<Stored>(at, line, extents)) {
                codes[line].load(codes_at<Stored>(params, at, line), code_bytes_present<Stored>(at, extents));
                scale_codes[line] = m4_ifelse(GM_TENSOR_SCALES, 1, «bits_of(tensor_scale)», «load_global(scale_at<Stored>(params, at, line))»);
            }
        }
        GM_FACTOR scales[Stored::LINES];
#pragma unroll
        for (u32 line = 0; line < Stored::LINES; line++)
GM_IF(GM_ZERO_POINTS)
            scales[line] = {decode_scale(scale_codes[line]),
                            in_bounds<Stored>(at, line, extents) ? decode_int4(load_global(zero_at<Stored>(params, at, line))) : 0};
GM_ELSE
            scales[line] = decode_scale(scale_codes[line])m4_ifelse(GM_TWO_LEVEL, 1, « * tensor_scale»);
GM_END
        store_fragment(dequantize_fragment(codes, scales), params.x, at, extents);
    } while (scheduler.advance());
}
