template <u32 COUNT> DEVICE void cast_octet(const float (&x)[COUNT], Position at) {
GM_IF(GM_BLOCK)
    u32 amax = 0;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        amax = max_u32(amax, magnitude_at(x[i], octet_at<COUNT>(at, i)));
#pragma unroll
    for (u32 lanes = 1; lanes < BLOCK / COUNT; lanes *= 2)
        amax = max_u32(amax, lane_xor(amax, lanes));
    const Scale scale = block_scale_for(amax);
    if (at.col % BLOCK == 0)
        store_block_scale(scale, at);
GM_ELSE
    const Scale scale = given_scale(at.params);
GM_END
#pragma unroll
    for (u32 i = 0; i < COUNT; i += 8)
        store_eight_codes(encode_results(x[i], x[i + 1], x[i + 2], x[i + 3], scale),
                          encode_results(x[i + 4], x[i + 5], x[i + 6], x[i + 7], scale), octet_at<COUNT>(at, i));
}
GM_APPEND(«GM_OCTET_STEPS», cast_octet)

