// ==== Quantize: the lines of a fragment, under their scales, become codes ====

template <class O> DEVICE void store_codes(const Params &params, const Fragment &fragment, Coord at, u32 line, Scale scale) {
    const Coord extents = GM_CODE_EXTENTS;
    CodeChunk<O> codes;
GM_IF(GM_BRANCHES_ON_NAN && GM_EVEN_ROWS && GM_EVEN_COLS)
    // With no branch on bounds, only this one keeps NVCC from holding unpacked values for the other orientation.
    if (scale.is_number)
#pragma unroll
        for (u32 i = 0; i < O::LENGTH / Element::PER_WORD; i++)
            codes.words[i] = encode_line<O>(fragment, line, i, scale.multiplier);
GM_ELSE
    const u32 mask = scale.is_number ? ~0u : 0;
#pragma unroll
    for (u32 i = 0; i < O::LENGTH / Element::PER_WORD; i++)
        codes.words[i] = mask & encode_line<O>(fragment, line, i, scale.multiplier);
GM_END
    if (in_bounds<O>(at, line, extents))
        codes.store(codes_at<O>(params, at, line), code_bytes_present<O>(at, extents));
}

// Stores the codes of each line, and its scale, which is scale_of(line).
template <class O, class F> DEVICE void quantize_lines(const Params &params, const Fragment &fragment, Coord at, F scale_of) {
    ScaleCode scales[O::LINES];
#pragma unroll
    for (u32 line = 0; line < O::LINES; line++) {
        const Scale scale = scale_of(line);
        store_codes<O>(params, fragment, at, line, scale);
        scales[line] = scale.code;
    }
GM_IF(GM_STAGED)
    ScaleStage<O>::put(scales);
GM_ELSE
    store_scales<O>(params, at, scales);
GM_END
}

