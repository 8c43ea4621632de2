// ==== Quantizer: one scale for the tensor ====

struct Quantizer {
    Scale scale;

    DEVICE Quantizer(const Params &params) {
GM_IF(GM_GIVEN_SCALE)
        const float given = load_global(params.tensor_scale);
        scale = {bits_of(given), 1 / given, given == given};
GM_ELSE
        // Every thread works out the scale, and the first stores it.
        scale = Rule::scale_for(load_global(params.amax));
        if (GM_BLOCK_INDEX == 0 && thread_index() == 0)
            store_global(params.tensor_scale, float_of(scale.code));
GM_END
    }

    template <class O> DEVICE void quantize(const Params &params, const Fragment &fragment, Coord at) const {
#pragma unroll
        for (u32 line = 0; line < O::LINES; line++)
            store_codes<O>(params, fragment, at, line, scale);
    }

    DEVICE void run(const Params &params, const Fragment &fragment, Coord at) const {
GM_FOR_EACH(«GM_ORIENTATIONS», «        quantize<$1>(params, fragment, at);»)
GM_IF(GM_GIVEN_SCALE && !GM_WHOLE_ROWS)
        record_tile_amax(params, fragment, at); // for the caller's next scale
GM_END
    }
};

