// ==== Quantizer: a scale for each line, whose amax an earlier step found ====

// A scale takes two divisions, and the lanes along a line all need the same ones. So each lane works out those
// of a few of the fragment's lines, and a shuffle hands them round.
template <class O> struct LineScales {
    static constexpr u32 SHARERS = O::COLUMNWISE ? LANES_DOWN : LANES_ACROSS;
    static constexpr u32 LANE_STEP = O::COLUMNWISE ? LANES_ACROSS : 1;
    static constexpr u32 OWN_LINES = (O::LINES + SHARERS - 1) / SHARERS;
    u32 amax[OWN_LINES];

    static DEVICE u32 place() { return thread_index() / LANE_STEP % SHARERS; }

    static DEVICE u32 own_line(u32 i) { return (i * SHARERS + place()) % O::LINES; }

    DEVICE void load_amax(const Params &params, Coord at) {
#pragma unroll
        for (u32 i = 0; i < OWN_LINES; i++) {
            const u32 line = O::line(at) + own_line(i);
            amax[i] = has_line<O>(line, extents_of(params)) ? load_global(global_amax(params, O()) + line) : 0;
        }
    }

    // The whole warp must call it.
    DEVICE void quantize(const Params &params, const Fragment &fragment, Coord at) const {
        const bool stores_scales = O::along(at) < SHARERS * O::LENGTH && place() < O::LINES;
        u32 factors[OWN_LINES]; // NaN under a scale that is NaN
#pragma unroll
        for (u32 i = 0; i < OWN_LINES; i++) {
            const auto [code, factor, is_number] = Rule::scale_for(amax[i]);
            factors[i] = is_number ? bits_of(factor) : FP32_NAN;
            if (stores_scales && has_line<O>(O::line(at) + own_line(i), extents_of(params)))
                store_global(scale_at<O>(params, at, own_line(i)), code);
        }
#pragma unroll
        for (u32 line = 0; line < O::LINES; line++) {
            const u32 factor = lane_xor(factors[line / SHARERS], (line % SHARERS ^ place()) * LANE_STEP);
            store_codes<O>(params, fragment, at, line, {0, float_of(factor), factor != FP32_NAN});
        }
    }
};

struct Quantizer {
    const Params outputs; // a copy, so that addresses and strides are read once, and not for each line
GM_FOR_EACH(«GM_ORIENTATIONS», «    LineScales<$1> $3s;»)

    DEVICE Quantizer(const Params &params) : outputs(params) {}

    // They are loaded with the fragment, since no load could move above the other orientation's stores.
    DEVICE void load_amax(const Params &params, Coord at) {
GM_FOR_EACH(«GM_COLUMNWISE_FIRST», «        $3s.load_amax(params, at);»)
    }

    DEVICE void run(const Params &, const Fragment &fragment, Coord at) const {
GM_IF(GM_PLAIN_SOURCE)
        keep_order();
GM_END
GM_FOR_EACH(«GM_ORIENTATIONS», «        $3s.quantize(outputs, fragment, at);»)
    }
};

