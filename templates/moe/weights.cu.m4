// ==== Weights: what the router gave each pair of a token and a slot ====

DEVICE float decode_weight(float weight) { return weight; }

GM_IF(GM_WEIGHT_IS_BF16)
DEVICE float decode_weight(u16 bits) { return float_of(u32(bits) << 16); }
GM_ELSE
// From fp16, which need not be the tokens' type. In fp32's fields, only the bias is wrong.
DEVICE float decode_weight(u16 bits) {
    const u32 sign = u32(bits & 0x8000) << 16, magnitude = u32(bits & 0x7FFF) << 13;
    return magnitude >= 0x7C00 << 13 ? float_of(sign | magnitude | 0x7F800000) : float_of(sign | magnitude) * 0x1p112f;
}
GM_END

DEVICE float weight_of(const Params &params, u32 token, u32 slot) {
    return decode_weight(load_global(params.weights.data + token * params.weights.row_stride + slot));
}

