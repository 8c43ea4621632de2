// ==== Quantizer: a scale and a zero point for each line, whose range an earlier step finds ====

// Each line has a word of global memory for each side, which the warps along it raise.
GM_FOR_EACH(«GM_ORIENTATIONS», «DEVICE u32 *global_range(const Params &params, $1, u32 line) { return params.$3_amax + 2 * i64(line); }»)

// If x is empty, no later step runs, so this one writes the scales and zero points.
template <class O> DEVICE void clear_lines(const Params &params) {
    const Coord extents = extents_of(params);
    for (u32 line = GM_BLOCK_INDEX * THREADS + thread_index(); line < O::line(extents); line += GM_BLOCK_COUNT * THREADS) {
        store_global(global_range(params, O(), line) + BELOW, 0u);
        store_global(global_range(params, O(), line) + ABOVE, 0u);
        if (O::along(extents) == 0) {
            const Scale scale = Rule::scale_for(0, 0);
            store_global(scale_at<O>(params, {0, 0}, line), scale.code);
            store_global(zero_at<O>(params, {0, 0}, line), u8(scale.zero_code));
        }
    }
}

KERNEL(THREADS, 1) gemmill_cast_clear(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_GROUP
GM_FOR_EACH(«GM_ORIENTATIONS», «    clear_lines<$1>(params);»)
}

template <class O, Side SIDE> DEVICE void record_side(const Params &params, const Fragment &fragment, Coord at) {
    constexpr u32 IN_WARP = O::COLUMNWISE ? LANES_DOWN : LANES_ACROSS;
    u32 amax[O::LINES];
    side_amax<O, SIDE, IN_WARP>(fragment, amax);
#pragma unroll
    for (u32 line = 0; line < O::LINES; line++)
        if (O::along(at) % (IN_WARP * O::LENGTH) == 0 && in_bounds<O>(at, line, extents_of(params)))
            record_amax(global_range(params, O(), O::line(at) + line) + SIDE, amax[line]);
}

DEVICE void record_tile_amax(const Params &params, const Fragment &fragment, Coord corner) {
    const Coord at = {corner.row + fragment_offset().row, corner.col + fragment_offset().col};
GM_FOR_EACH(«GM_ORIENTATIONS», «    record_side<$1, BELOW>(params, fragment, at);»)
GM_FOR_EACH(«GM_ORIENTATIONS», «    record_side<$1, ABOVE>(params, fragment, at);»)
}

template <class O> struct LineRanges {
    u32 below[O::LINES] = {}, above[O::LINES] = {};

    DEVICE void load(const Params &params, Coord at) {
#pragma unroll
        for (u32 line = 0; line < O::LINES; line++) {
            if (has_line<O>(O::line(at) + line, extents_of(params))) {
                below[line] = load_global(global_range(params, O(), O::line(at) + line) + BELOW);
                above[line] = load_global(global_range(params, O(), O::line(at) + line) + ABOVE);
            }
        }
    }

    DEVICE Scale operator()(u32 line) const { return Rule::scale_for(below[line], above[line]); }
};

struct Quantizer {
GM_FOR_EACH(«GM_ORIENTATIONS», «    LineRanges<$1> $3s;»)

    DEVICE Quantizer(const Params &) {}

    DEVICE void load_amax(const Params &params, Coord at) {
GM_FOR_EACH(«GM_ORIENTATIONS», «        $3s.load(params, at);»)
    }

    DEVICE void run(const Params &params, const Fragment &fragment, Coord at) const {
GM_FOR_EACH(«GM_ORIENTATIONS», «        quantize_lines<$1>(params, fragment, at, $3s);»)
    }
};

