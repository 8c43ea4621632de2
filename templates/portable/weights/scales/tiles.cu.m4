// ==== The weights' scales: packed in tiles ====

// A tile has the scales of 16 rows of weights, with TILE_GROUPS in each, and then any zero points. Either are
// ordered by row % 8, then by group, then by row / 8.
constexpr u32 TILE_GROUPS = GM_TILE_GROUPS, SCALE_TILE_BYTES = GM_SCALE_TILE_BYTES;

// Where the entries of one row of weights lie.
struct TileRow {
    const u8 *tiles;
    u32 first_entry;

    static DEVICE TileRow of(const Params &params, u32 row) {
        return {params.b_scale_tiles.data + row / 16 * params.b_scale_tiles.row_stride, row % 8 * TILE_GROUPS * 2 + row / 8 % 2};
    }

    // A group's entry, among those that begin at that byte of a tile.
    template <class T> DEVICE const T *entry(u32 group, u32 first_byte = 0) const {
        const u8 *tile = tiles + group / TILE_GROUPS * SCALE_TILE_BYTES;
        return reinterpret_cast<const T *>(tile + first_byte) + (first_entry + group % TILE_GROUPS * 2);
    }
};

