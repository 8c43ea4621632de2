// ==== Quantizer: a scale and a zero point for each group of a line ====

struct Quantizer {
    DEVICE Quantizer(const Params &) {}

    template <class O> DEVICE void quantize(const Params &params, const Fragment &fragment, Coord at) const {
        u32 below[O::LINES], above[O::LINES];
        side_amax<O, BELOW, BLOCK / O::LENGTH>(fragment, below);
        side_amax<O, ABOVE, BLOCK / O::LENGTH>(fragment, above);
        quantize_lines<O>(params, fragment, at, [&](u32 line) { return Rule::scale_for(below[line], above[line]); });
    }

    DEVICE void run(const Params &params, const Fragment &fragment, Coord at) const {
GM_FOR_EACH(«GM_ORIENTATIONS», «        quantize<$1>(params, fragment, at);»)
    }
};

