// ==== Fragments: dequantized weights, in the registers that wgmma takes them from ====

// A wgmma's first operand is a fragment of MMA_K of K, and a chunk of a k-block is several of those.
constexpr u32 MMA_K = GM_MMA_K, CHUNK_K = GM_CHUNK_K;
using TileFragments = u32[CHUNK_K / MMA_K][4];
using Fragments = TileFragments[MMA_TILES];

DEVICE void pin_fragments(TileFragments &fragments) {
#pragma unroll
    for (u32 i = 0; i < CHUNK_K / MMA_K; i++)
        mma_pin(fragments[i]);
}

DEVICE void pin_fragments(Fragments &fragments) {
#pragma unroll
    for (u32 m = 0; m < MMA_TILES; m++)
        pin_fragments(fragments[m]);
}

// The part of each k-block that the warpgroup takes.
constexpr u32 SLICE_K = TILE_K / GM_SLICES;

DEVICE u32 slice_of(Place place) { return SLICE_K < TILE_K ? place.warp / 4 : 0; }

// The descriptor of Y's part from `k` on of a stage, whose Y has the descriptor `y`.
DEVICE u64 y_from(u64 y, u32 k) { return y + k / MMA_K / 4 * Y_ATOM_BYTES / 16 + k / MMA_K % 4 * 2; }

// Times this, a number stands in both halves of a word.
constexpr u32 BOTH = 0x10001;

GM_IF(GM_CLEARS_RESIDUE)
// Zero bits are not a weight of zero in INT4. Past the end of K they might even overflow, and make the results NaN.
// The chunk begins at `first` of K.
DEVICE void clear_residue(Fragments &fragments, u32 first, u32 k_end, Place place) {
    pin_fragments(fragments);
    if (first + CHUNK_K <= k_end)
        return;
#pragma unroll
    for (u32 n = 0; n < CHUNK_K / 4; n++) {
        const u32 k = first + n / 2 * 8 + place.lane % 4 * 2;
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
            fragments[m][n / 4][n % 4] &= k + 1 < k_end ? ~0u : k < k_end ? 0xFFFF : 0;
    }
}

GM_END
