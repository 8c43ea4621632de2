// The runs of a word are spread over 32 columns, unless it has only one. NVFP4 has two groups there.
constexpr u32 WORD_GROUPS = m4_ifelse(GM_PACKED_RUN, 8, 1, 32 / GROUP_K);

// What a chunk of weights needs, as it is stored.
struct ChunkScales {
    u32 bytes[WORD_GROUPS];
};

struct RowScales {
    TileRow row;

    static DEVICE RowScales of(const Params &params, u32 row) { return {TileRow::of(params, row)}; }

    DEVICE ChunkScales load(const Params &, u32 k) const {
        const u8 *first = row.entry<u8>(k / (WORD_GROUPS * GROUP_K) * WORD_GROUPS);
        ChunkScales scales;
#pragma unroll
        for (u32 i = 0; i < WORD_GROUPS; i++)
            scales.bytes[i] = load_global(first + 2 * i);
        return scales;
    }
};

