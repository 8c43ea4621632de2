// ==== Rule: a 16-bit scale spreads a group's range over 15 steps, as compressed-tensors does ====

GM_IF(GM_FP16_SCALES)
constexpr u32 SCALE_EPSILON = 0x1400, SCALE_INFINITY = 0x7C00, SCALE_NAN = 0x7FFF;

// Rounds a magnitude to the nearest fp16. Too large a one gives SCALE_INFINITY or more.
DEVICE u32 encode_scale(float scale) {
    // Beside 0.5, the last bit of a sum is worth the least subnormal.
    const u32 subnormal = bits_of(scale + 0.5f) - bits_of(0.5f), rebiased = bits_of(scale) - (112 << 23);
    return scale < 0x1p-14f ? subnormal : (rebiased + 0xFFF + (rebiased >> 13 & 1)) >> 13;
}

DEVICE float decode_scale(ScaleCode code) { return decode<Encoding<5, 10, IEEE_SPECIALS, 2 * 65504>>(code); }
GM_ELSE
constexpr u32 SCALE_EPSILON = 0x3C00, SCALE_INFINITY = 0x7F80, SCALE_NAN = 0x7FFF;

// Rounds a magnitude to the nearest bf16. Too large a one gives SCALE_INFINITY or more.
DEVICE u32 encode_scale(float scale) { return (bits_of(scale) + 0x7FFF + (bits_of(scale) >> 16 & 1)) >> 16; }

DEVICE float decode_scale(ScaleCode code) { return float_of(u32(code) << 16); }
GM_END

// PyTorch rounds the result of every operation to the tensor's type.
DEVICE float rounded(float value) {
    const float pair[2] = {value, value};
    return unpack(pack(pair), 0);
}

// `step` is the distance from one code to the next.
DEVICE Scale scale_for_step(float step) {
    const u32 nearest = encode_scale(absolute(step)), code = nearest == 0 ? SCALE_EPSILON : nearest;
    const bool finite = code < SCALE_INFINITY;
    return {ScaleCode(finite ? code : SCALE_NAN), decode_scale(code), finite};
}

struct Rule {
    DEVICE Rule(const Params &) {}

GM_IF(GM_ZERO_POINTS)
    // The range is from -below to above, and each is an amax.
    static DEVICE Scale scale_for(u32 below, u32 above) {
        const float step = rounded(rounded(float_of(above) + float_of(below)) / 15);
        const float zero = rounded(rounded(float_of(below) / step) + Element::LEAST);
        Scale scale = scale_for_step(step);
        scale.zero_code = scale.is_number ? encode_int4(zero == zero ? zero : 0) : 0;
        return scale;
    }
GM_ELSE
    static DEVICE Scale scale_for(u32 amax) { return scale_for_step(rounded(float_of(amax) / 7.5f)); }
GM_END
};

