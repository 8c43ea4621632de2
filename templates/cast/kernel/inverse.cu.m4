// ==== Kernel: dequantize codes and scales back to x ====

GM_FOR_EACH(«GM_ORIENTATIONS», «using Stored = $1;»)

// Whatever made a NaN, it has all bits but the sign set.
DEVICE float dequantize(u32 code, Dequantizer group) {
    const float value = group.value_of(code);
    return value == value ? value : float_of(FP32_NAN);
}

DEVICE Fragment dequantize_fragment(const CodeChunk<Stored> (&codes)[Stored::LINES], const Dequantizer (&groups)[Stored::LINES]) {
    Fragment fragment;
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++) {
        float values[FRAGMENT_COLS];
#pragma unroll
        for (u32 col = 0; col < FRAGMENT_COLS; col++) {
            const u32 line = Stored::line({row, col}), i = Stored::along({row, col});
            const u32 word = codes[line].words[i / Element::PER_WORD];
            values[col] = dequantize(word >> i % Element::PER_WORD * Element::STORED_BITS, groups[line]);
        }
        fragment.rows[row] = round_to_wide(values);
    }
    return fragment;
}

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params GM_ARGUMENT) {
GM_ENTER_GROUP
    const Coord extents = extents_of(params);
GM_AWAIT_PREVIOUS_KERNEL
GM_IF(GM_TENSOR_SCALES || GM_TWO_LEVEL)
    const float tensor_scale = load_global(params.tensor_scale);
GM_END
    GM_TILE_SCHEDULER scheduler(params);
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
        Dequantizer groups[Stored::LINES];
#pragma unroll
        for (u32 line = 0; line < Stored::LINES; line++)
            groups[line] = Dequantizer::of<Stored>(decode_scale(scale_codes[line])m4_ifelse(GM_TWO_LEVEL, 1, « * tensor_scale»), params, at, line);
        store_fragment(dequantize_fragment(codes, groups), params.x, at, extents);
    } while (scheduler.advance());
}
