m4_dnl Where blocks share an amax, their store takes these steps itself.
template <u32 COUNT> DEVICE void store_octet_codes(const float (&x)[COUNT], Scale scale, Position at) {
#pragma unroll
    for (u32 i = 0; i < COUNT; i += 8)
        store_eight_codes(encode_results(x[i], x[i + 1], x[i + 2], x[i + 3], scale),
                          encode_results(x[i + 4], x[i + 5], x[i + 6], x[i + 7], scale), octet_at<COUNT>(at, i));
}

GM_IF(GM_BLOCK)
// Of the COLS columns that adjacent lanes hold.
template <u32 COLS, u32 COUNT> DEVICE u32 octet_amax(const float (&x)[COUNT], Position at) {
    u32 amax = 0;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        amax = max_u32(amax, magnitude_at(x[i], octet_at<COUNT>(at, i)));
#pragma unroll
    for (u32 lanes = 1; lanes < COLS / COUNT; lanes *= 2)
        amax = max_u32(amax, lane_xor(amax, lanes));
    return amax;
}

template <u32 COUNT> DEVICE void cast_octet_under(u32 amax, const float (&x)[COUNT], Position at) {
    const Scale scale = block_scale_for(amax);
    if (at.col % BLOCK == 0)
        store_block_scale(scale, at);
    store_octet_codes(x, scale, at);
}

GM_END
template <u32 COUNT> DEVICE void cast_octet(const float (&x)[COUNT], Position at) {
    m4_ifelse(GM_BLOCK, 0, «store_octet_codes(x, given_scale(at.params), at)», «cast_octet_under(octet_amax<BLOCK>(x, at), x, at)»);
}
m4_ifelse(GM_SHARES_AMAX, 1, «m4_dnl», «GM_APPEND(«GM_OCTET_STEPS», cast_octet)»)

