// ==== Kernel: pack MXFP4 for FP8 tensor cores, with each row's scales counted from a base of its own ====

// A chunk is one block. Its codes times its rebased scale are exact in FP8 if that is from 1 to SPAN.
constexpr u32 SPAN = GM_REBASED_SPAN, NAN_SCALE = 0xFF, NO_BLOCK = 0xFFFFFFFF;

DEVICE bool is_all_zeros(const PlainChunk &plain) {
    return ((plain.words[0] | plain.words[1] | plain.words[2] | plain.words[3]) & 0x77777777) == 0;
}

template <class F> DEVICE u32 reduce_row(u32 value, F combine) {
#pragma unroll
    for (u32 bit = 1; bit < ROW_LANES; bit *= 2)
        value = combine(value, lane_xor(value, bit));
    return value;
}

KERNEL(THREADS, 2) GM_KERNEL«»(const Params GM_ARGUMENT) {
GM_ENTER_GROUP
    const u32 row = own_row(), blocks = row < params.rows ? groups_of(params) : 0;
GM_AWAIT_PREVIOUS_KERNEL
    u32 top = 0;
    for (u32 block = lane_in_row(); block < blocks; block += ROW_LANES) {
        const PlainChunk plain = load_plain(params, row, block);
        const u32 scale = load_global(plain_scale_at(params, row, block));
        store_packed(params, row, block, plain);
        if (!is_all_zeros(plain) && scale != NAN_SCALE)
            top = max_u32(top, scale);
    }
    top = reduce_row(top, [](u32 a, u32 b) { return max_u32(a, b); });
    const int base = int(max_u32(top, SPAN - 1)) - int(SPAN);

    u32 refused = NO_BLOCK;
    for (u32 block = lane_in_row(); block < round_up(groups_of(params), TILE_GROUPS); block += ROW_LANES) {
        const u8 rebased = block < blocks ? u8(load_global(plain_scale_at(params, row, block)) - base) : 0;
        store_global(tiled_scale_at(params, row, block), rebased);
        if (block < blocks && (rebased < 1 || rebased > SPAN) && !is_all_zeros(load_plain(params, row, block)))
            refused = min_u32(refused, block);
    }
    refused = reduce_row(refused, [](u32 a, u32 b) { return min_u32(a, b); });

    if (row >= params.rows || lane_in_row() != 0)
        return;
    // A refused row gets a NaN, so that it shows even if nobody reads the verdict.
    store_global(params.row_scales.data + row * params.row_scales.stride,
                 refused == NO_BLOCK ? (base + BASE_BIAS) << 23 : 0x7FFFFFFF);
    if (refused != NO_BLOCK)
        atomic_min_global(params.verdict, u64(m4_ifelse(GM_GROUP_ROWS, 0, row, own_group() * GM_GROUP_ROWS + row)) << 32 | refused * CHUNK_K);
}
