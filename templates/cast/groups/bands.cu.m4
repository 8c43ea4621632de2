// ==== Bands: each group is padded with zeros to whole bands of rows, and is then a matrix of its own ====

// A tile is one band tall. The first kernel lists the group of every band, for the later ones.
constexpr u32 BAND_ROWS = TILE_ROWS;

// Where a group lies in x and among the bands. A spare band has a Group with no rows.
struct alignas(16) Group {
    u32 index, first_row, rows, first_band;
};

DEVICE Params params_of(const Params &all, Group group) {
    Params params = params_of(all, group.index);
GM_FOR_EACH(«GM_PADDED_VIEWS», «    params.$1 += i64(group.$2) * $3;»)
    params.rows = group.rows;
    return params;
}

// How far the codes of an orientation reach.
template <class O> DEVICE Coord padded_extents(const Params &params) {
    return {O::COLUMNWISE ? round_up(params.rows, BAND_ROWS) : params.rows, params.cols};
}

// The bands of the groups before that one. Each lane counts those of a run of groups, from the largest
// offset of the lanes before it.
DEVICE u32 bands_before(const Params &all, u32 group) {
    constexpr u32 RUN = (GROUPS + LANES - 1) / LANES;
    const u32 lane = thread_index() % LANES;
    u32 ends[RUN], largest = 0, bands = 0;
#pragma unroll
    for (u32 i = 0; i < RUN; i++) {
        ends[i] = lane * RUN + i < group ? clamped_offset(all, lane * RUN + i) : 0;
        largest = max_u32(largest, ends[i]);
    }
    u32 begin = before_in_warp<LANES>(largest, lane, [](u32 a, u32 b) { return max_u32(a, b); });
#pragma unroll
    for (const u32 end : ends) {
        bands += ceil_div(max_u32(end, begin) - begin, BAND_ROWS);
        begin = max_u32(end, begin);
    }
    return reduce_in_warp(bands, [](u32 a, u32 b) { return a + b; });
}

// For the first kernel: finds this block's group, and writes its padded end and its bands. The last
// group also marks the spare bands of the later grids.
DEVICE Group list_own_group(const Params &all) {
    const u32 index = own_group(), begin = end_of_groups(all, index);
    const Group group = {index, begin, max_u32(clamped_offset(all, index), begin) - begin, bands_before(all, index)};
    const u32 end = group.first_band + ceil_div(group.rows, BAND_ROWS);
    const u32 listed = index == GROUPS - 1 ? ceil_div(all.rows, BAND_ROWS) + min_u32(GROUPS - 1, all.rows) : end;
    const u32 thread = block_in_group() * THREADS + thread_index();
    if (thread == 0)
        store_global(all.qt_offsets + index, int(end * BAND_ROWS));
    for (u32 band = group.first_band + thread; band < listed; band += blocks_per_group() * THREADS)
        store_global(all.bands + band, band < end ? group : Group{});
    return group;
}

DEVICE u32 tiles_across(const Params &params) { return ceil_div(params.cols, TILE_COLS); }

DEVICE Group group_of_tile(const Params &params) { return load_global(params.bands + block_index() / tiles_across(params)); }

m4_define(«GM_ENTER_GROUP», «    const Params params = params_of(all, list_own_group(all));»)m4_dnl
m4_define(«GM_ENTER_TILE», «    const Params params = params_of(all, group_of_tile(all));
    if (params.rows == 0)
        return;»)m4_dnl
m4_define(«GM_TILE_INDEX», «block_index() - group_of_tile(params).first_band * tiles_across(params)»)m4_dnl
m4_define(«GM_CODE_EXTENTS», «padded_extents<O>(params)»)m4_dnl
