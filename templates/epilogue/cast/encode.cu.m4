// The codes of four results, each of which is first rounded to the output's type.
DEVICE u32 encode_results(float a, float b, float c, float d, Scale scale) {
GM_IF(GM_OUT_BYTES == 2)
    const u32 low = narrow_pair(a, b), high = narrow_pair(c, d);
    float values[4] = {widen(Out(low)), widen(Out(low >> 16)), widen(Out(high)), widen(Out(high >> 16))};
GM_ELSE
    float values[4] = {a, b, c, d};
GM_END
    // A scale that is given cannot show an infinity, so the code must.
    constexpr bool GIVEN = BLOCK == 0;
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        values[i] = GIVEN && !(absolute(values[i]) < float_of(FP32_INFINITY)) ? float_of(FP32_NAN) : values[i] * scale.multiplier;
    return scale.is_number ? encode_four<Element, GIVEN>(values) : 0;
}

DEVICE void store_eight_codes(u32 low, u32 high, Position at) {
    const Octet<u8, GM_D_ALIGNMENT> codes = {{{low, high}}};
    codes.store(at.params.d.data + at.row * at.params.d.row_stride + at.col, at);
}

