// ==== Kernel: put the codes and scales back as their cast wrote them ====

DEVICE Scale scale_of(const Params &params, u32 row, u32 group) {
    const Scale stored = load_global(tiled_scale_at(params, row, group));
GM_IF(GM_REBASED)
    // A row that was refused has a NaN in place of its base.
    const u32 exponent = load_global(params.row_scales.data + row * params.row_scales.stride) >> 23 & 0xFF;
    return Scale(exponent == 0xFF ? 0xFF : stored + exponent - BASE_BIAS);
GM_ELSE
    return stored;
GM_END
}

KERNEL(THREADS, 2) GM_KERNEL«»(const Params GM_ARGUMENT) {
GM_ENTER_GROUP
    const u32 row = own_row();
    const u32 chunks = row < params.rows ? ceil_div(params.cols, CHUNK_K) : 0;
GM_AWAIT_PREVIOUS_KERNEL
    for (u32 chunk = lane_in_row(); chunk < chunks; chunk += ROW_LANES)
        unpack_chunk(params, row, chunk);

    for (u32 group = lane_in_row(); group < stored_groups(params, row); group += ROW_LANES) {
        const bool present = row < params.rows && group < groups_of(params);
        store_global(plain_scale_at(params, row, group), present ? scale_of(params, row, group) : Scale(0));
GM_IF(GM_ZERO_POINTS)
        store_global(entry_at(params.zeros, row, group), load_global(tiled_zero_at(params, row, group)));
GM_END
    }
}
