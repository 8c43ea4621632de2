// ==== The weights' scales: packed in tiles ====

// A tile has the scales of 16 rows of weights, with TILE_GROUPS in each, and then any zero points. Either are
// ordered by row % 8, then by group, then by row / 8.
using ScaleBits = m4_ifelse(GM_Y_SCALE_BYTES, 1, u8, u16);
constexpr u32 TILE_GROUPS = GM_TILE_GROUPS;
constexpr u32 SCALE_TILE_BYTES = GM_SCALE_TILE_BYTES;
GM_IF(GM_Y_SCALE_K)
constexpr u32 GROUP_K = GM_Y_SCALE_K;
GM_END

m4_dnl NVFP4's groups are shorter than the 32 columns over which the runs of a word are spread.
m4_define(«GM_TWO_GROUPS», m4_eval(GM_Y_SCALE_K == 16 && GM_PACKED_RUN < 8))m4_dnl
// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    u32 scale;
GM_IF(GM_TWO_GROUPS)
    u32 second_scale; // of the second half of its runs
GM_END
GM_IF(GM_B_HAS_ZERO_POINTS)
    u32 zero;
GM_END
};

// Where those of one row of weights lie.
struct RowScales {
    const u8 *tiles;
    u32 first_entry;

    static DEVICE RowScales of(const Params &params, u32 row) {
        return {params.b_scale_tiles.data + row / 16 * params.b_scale_tiles.row_stride, row % 8 * TILE_GROUPS * 2 + row / 8 % 2};
    }

    DEVICE ChunkScales load(const Params &, u32 k) const {
        const u32 group = m4_ifelse(GM_Y_SCALE_K, 0, 0, GM_TWO_GROUPS, 1, k / (2 * GROUP_K) * 2, k / GROUP_K);
        const u8 *tile = tiles + group / TILE_GROUPS * SCALE_TILE_BYTES;
        const u32 entry = first_entry + group % TILE_GROUPS * 2;
        ChunkScales loaded;
        loaded.scale = load_global(reinterpret_cast<const ScaleBits *>(tile) + entry);
GM_IF(GM_TWO_GROUPS)
        loaded.second_scale = load_global(tile + entry + 2);
GM_END
GM_IF(GM_B_HAS_ZERO_POINTS)
        loaded.zero = load_global(tile + 16 * TILE_GROUPS * sizeof(ScaleBits) + entry);
GM_END
        return loaded;
    }
};

