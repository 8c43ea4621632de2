// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    u32 scale, zero;
};

struct RowScales {
    TileRow row;

    static DEVICE RowScales of(const Params &params, u32 row) { return {TileRow::of(params, row)}; }

    DEVICE ChunkScales load(const Params &, u32 k) const {
        const u32 group = group_of(k);
        return {load_global(row.entry<u16>(group)), m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, «load_global(row.entry<u8>(group, 16 * TILE_GROUPS * sizeof(u16)))», 8)};
    }
};

