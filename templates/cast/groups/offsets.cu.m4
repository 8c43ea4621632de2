// ==== Offsets: a warp reads them together ====

// Where that group would end, if none before it ended later. Past the last group it is 0.
DEVICE u32 clamped_offset(const Params &all, u32 group) {
    const int given = group < GM_GROUPS ? load_global(all.offsets + group) : 0;
    return min_u32(given < 0 ? 0 : given, all.rows);
}

// Gives every lane the values of all lanes, combined.
template <class F> DEVICE u32 reduce_in_warp(u32 value, F combine) {
#pragma unroll
    for (u32 bit = 1; bit < LANES; bit *= 2)
        value = combine(value, lane_xor(value, bit));
    return value;
}

// Where the first `groups` groups end. An offset that falls counts as the one before it.
DEVICE u32 end_of_groups(const Params &all, u32 groups) {
    u32 end = 0;
#pragma unroll
    for (u32 first = 0; first < GM_GROUPS; first += LANES) {
        const u32 group = first + thread_index() % LANES;
        end = max_u32(end, group < groups ? clamped_offset(all, group) : 0);
    }
    return reduce_in_warp(end, [](u32 a, u32 b) { return max_u32(a, b); });
}

