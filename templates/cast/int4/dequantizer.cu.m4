// ==== Dequantizer: what turns the codes under one scale and zero point back into values ====

struct Dequantizer {
    float scale, zero;

    template <class O> static DEVICE Dequantizer of(float scale, const Params &params, Coord at, u32 line) {
        return {scale, in_bounds<O>(at, line, extents_of(params)) ? decode_int4(load_global(zero_at<O>(params, at, line))) : 0};
    }

    DEVICE float value_of(u32 code) const { return (decode_int4(code) - zero) * scale; }
};

