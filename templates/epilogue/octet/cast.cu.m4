DEVICE void cast_octet(const float (&x)[8], Position at) {
GM_IF(GM_BLOCK)
    u32 amax = 0;
#pragma unroll
    for (u32 i = 0; i < 8; i++)
        amax = max_u32(amax, magnitude_at(x[i], {at.params, at.row, at.col + i}));
#pragma unroll
    for (u32 lanes = 1; lanes < BLOCK / 8; lanes *= 2)
        amax = max_u32(amax, lane_xor(amax, lanes));
    const Scale scale = block_scale_for(amax);
    if (at.col % BLOCK == 0)
        store_block_scale(scale, at);
GM_ELSE
    const Scale scale = given_scale(at.params);
GM_END
    store_eight_codes(encode_results(x[0], x[1], x[2], x[3], scale), encode_results(x[4], x[5], x[6], x[7], scale), at);
}
GM_APPEND(«GM_OCTET_STEPS», cast_octet)

