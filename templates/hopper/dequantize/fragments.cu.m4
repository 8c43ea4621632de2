// A wgmma's first operand is a fragment of 16 of K, and a chunk of a k-block is several of those.
constexpr u32 CHUNK_K = GM_CHUNK_K;
using Fragments = u32[MMA_TILES][CHUNK_K / 16][4];

DEVICE void pin_fragments(Fragments &fragments) {
#pragma unroll
    for (u32 i = 0; i < MMA_TILES * CHUNK_K / 16; i++)
        mma_pin(fragments[i % MMA_TILES][i / MMA_TILES]);
}

// A lane's codes of one chunk. All of its rows are swizzled alike, so XOR moves a place along a row.
struct ChunkCodes {
    u32 origin; // of its first pair, in a stage
    u32 pairs[MMA_TILES][CHUNK_K / 4];

    DEVICE ChunkCodes(Place place) {
        const u32 plain = (place.warp_row(0) + place.lane / 4) * X_SWIZZLE_BYTES + place.lane % 4 * sizeof(CodePair);
        origin = fixed_here(swizzled(plain, X_SWIZZLE_BYTES));
    }

    DEVICE void load(Pipeline pipeline, u32 first_k) {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 n = 0; n < CHUNK_K / 4; n++) {
                const u32 row = 64 * m + n % 2 * 8, byte = (first_k + n / 2 * 8) * CODE_BITS / 8;
                const Shared unit = (pipeline.data() + origin) ^ byte % X_SWIZZLE_BYTES / 16 * 16;
                pairs[m][n] = load_shared<CodePair>(unit + byte / X_SWIZZLE_BYTES * X_ATOM_BYTES +
                                                    row * X_SWIZZLE_BYTES + byte % 16);
            }
    }

    DEVICE void decode(Fragments &fragments) const {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 n = 0; n < CHUNK_K / 4; n++)
                fragments[m][n / 4][n % 4] = decode_pair(pairs[m][n]);
    }
};

