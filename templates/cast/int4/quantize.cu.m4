// ==== Quantize: the lines of a fragment, under their scales, become INT4 codes ====

// A product with the reciprocal would round otherwise.
DEVICE u32 code_of(float value, Scale scale) {
GM_IF(GM_ZERO_POINTS)
    return encode_int4(rounded(rounded(value / scale.divisor) + decode_int4(scale.zero_code)));
GM_ELSE
    return encode_int4(rounded(value / scale.divisor));
GM_END
}

template <class O> DEVICE void store_codes(const Params &params, const Fragment &fragment, Coord at, u32 line, Scale scale) {
    const Coord extents = extents_of(params);
    if (!in_bounds<O>(at, line, extents))
        return;
    // The nibble that ends a line of odd length is 0, which is not the code of zero.
    const u32 present = (O::COLUMNWISE ? GM_RAGGED_ROWS : GM_RAGGED_COLS) ? O::along(extents) - O::along(at) : O::LENGTH;
    CodeChunk<O> codes;
#pragma unroll
    for (u32 i = 0; i < O::LENGTH; i++) {
        const float value = O::COLUMNWISE ? value_at(fragment.rows[i], line) : value_at(fragment.rows[line], i);
        const u32 code = code_of(value, scale);
        codes.words[i / Element::PER_WORD] |= (scale.is_number && i < present ? code : 0) << i % Element::PER_WORD * Element::STORED_BITS;
    }
    codes.store(codes_at<O>(params, at, line), code_bytes_present<O>(at, extents));
}

// Stores the codes of each line, and its scale, which is scale_of(line).
template <class O, class F> DEVICE void quantize_lines(const Params &params, const Fragment &fragment, Coord at, F scale_of) {
    ScaleCode scales[O::LINES];
#pragma unroll
    for (u32 line = 0; line < O::LINES; line++) {
        const Scale scale = scale_of(line);
        store_codes<O>(params, fragment, at, line, scale);
GM_IF(GM_ZERO_POINTS)
        store_zero<O>(params, at, line, scale.zero_code);
GM_END
        scales[line] = scale.code;
    }
    store_scales<O>(params, at, scales);
}

