// ==== Zero points: a byte for each scale ====

GM_FOR_EACH(«GM_ORIENTATIONS», «DEVICE StridedMatrix<u8> zeros_of(const Params &params, $1) { return params.$2_zero; }»)

template <class O> DEVICE u8 *zero_at(const Params &params, Coord at, u32 line) {
    const StridedMatrix<u8> zeros = zeros_of(params, O());
    return zeros.data + (O::line(at) + line) * zeros.row_stride«»m4_ifelse(GM_LINE_SCALES, 0, « + O::along(at) / BLOCK * zeros.column_stride»);
}

// Of the threads under one zero point, the first stores it.
template <class O> DEVICE void store_zero(const Params &params, Coord at, u32 line, u32 code) {
    if (O::along(at)m4_ifelse(GM_LINE_SCALES, 0, « % BLOCK») == 0 && in_bounds<O>(at, line, extents_of(params)))
        store_global(zero_at<O>(params, at, line), u8(code));
}

