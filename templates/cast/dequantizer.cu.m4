// ==== Dequantizer: what turns the codes under one scale back into values ====

struct Dequantizer {
    float scale;

    template <class O> static DEVICE Dequantizer of(float scale, const Params &, Coord, u32) { return {scale}; }

    DEVICE float value_of(u32 code) const { return m4_ifelse(GM_INT4, 1, decode_int4, decode<Element>)(code) * scale; }
};

