// ==== Kernel: shuffle the bits of each chunk, and put the scales in tiles ====

KERNEL(THREADS, 2) GM_KERNEL«»(const Params GM_ARGUMENT) {
GM_ENTER_GROUP
    const u32 row = own_row(), groups = groups_of(params);
    const u32 chunks = row < params.rows ? ceil_div(params.cols, CHUNK_K) : 0;
GM_AWAIT_PREVIOUS_KERNEL
    for (u32 chunk = lane_in_row(); chunk < chunks; chunk += ROW_LANES)
        store_packed(params, row, chunk, load_plain(params, row, chunk));

    for (u32 group = lane_in_row(); group < round_up(groups, TILE_GROUPS); group += ROW_LANES) {
        const bool present = row < params.rows && group < groups;
        Scale scale = present ? load_global(plain_scale_at(params, row, group)) : 0;
GM_IF(GM_ZERO_POINTS)
        const u8 zero = present ? load_global(entry_at(params.zeros, row, group)) : 0;
        store_global(tiled_zero_at(params, row, group), zero);
        // No code is above 15, so such a zero point is a mistake. This is NaN in bf16 and in fp16.
        if (zero > 15)
            scale = 0x7FFF;
GM_END
        store_global(tiled_scale_at(params, row, group), scale);
    }
}
