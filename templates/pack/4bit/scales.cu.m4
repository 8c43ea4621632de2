// ==== Scales: a matrix, and the same in tiles of 16 rows ====

using Scale = u«»GM_SCALE_BITS;
constexpr u32 TILE_GROUPS = GM_TILE_GROUPS, TILE_BYTES = GM_SCALE_TILE_BYTES;

// How many scales a row has.
GM_IF(GM_GROUP_K)
DEVICE u32 groups_of(const Params &params) { return ceil_div(params.cols, GM_GROUP_K); }
GM_ELSE
DEVICE u32 groups_of(const Params &) { return 1; }
GM_END

template <class T> DEVICE T *entry_at(StridedMatrix<T> matrix, u32 row, u32 group) {
    return matrix.data + row * matrix.row_stride + group * matrix.column_stride;
}

GM_IF(GM_BLOCKED_SCALES)
DEVICE auto plain_scale_at(const Params &params, u32 row, u32 group) {
    return params.scales.data + blocked_offset(row, group, groups_of(params));
}

// Blocked scales are padded with zeros, to whole tiles of 128 rows by 4.
DEVICE u32 stored_groups(const Params &params, u32) { return round_up(groups_of(params), 4); }
GM_ELSE
DEVICE auto plain_scale_at(const Params &params, u32 row, u32 group) { return entry_at(params.scales, row, group); }

DEVICE u32 stored_groups(const Params &params, u32 row) { return row < params.rows ? groups_of(params) : 0; }
GM_END

// A tile has its scales and then any zero points. Either are ordered by row % 8, by group, and by row / 8.
DEVICE auto tile_at(const Params &params, u32 row, u32 group) {
    const auto &tiles = params.scale_tiles;
    return tiles.data + row / TILE_ROWS * tiles.row_stride + group / TILE_GROUPS * i64(TILE_BYTES);
}

DEVICE u32 place_in_tile(u32 row, u32 group) { return (row % 8 * TILE_GROUPS + group % TILE_GROUPS) * 2 + row / 8 % 2; }

DEVICE Scale *tiled_scale_at(const Params &params, u32 row, u32 group) {
    return (Scale *)tile_at(params, row, group) + place_in_tile(row, group);
}

DEVICE auto tiled_zero_at(const Params &params, u32 row, u32 group) {
    return tile_at(params, row, group) + TILE_ROWS * TILE_GROUPS * sizeof(Scale) + place_in_tile(row, group);
}

// A row's rebased scales are its bytes less a base. Its fp32 scale has the base plus this for its exponent.
constexpr u32 BASE_BIAS = 6;

