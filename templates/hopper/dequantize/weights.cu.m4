// ==== Unpacked weights: a lane gathers its codes two at a time ====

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

struct Weights {
    ChunkCodes codes;
GM_IF(GM_X_HAS_BLOCK_SCALES)
    BlockScales scales;

    DEVICE Weights(const Scheduler &scheduler, Place place) : codes(place), scales{scheduler.params, place} {
        scales.begin_tile(scheduler);
    }
GM_ELSE

    DEVICE Weights(const Scheduler &, Place place) : codes(place) {}
GM_END

GM_IF(GM_LOADS_AHEAD)
    DEVICE void load(Pipeline pipeline, u32, u32 first_k) { codes.load(pipeline, first_k); }
GM_ELSE
    // The codes take as many registers as the fragments, so they are loaded no sooner than needed.
    Pipeline stage;

    DEVICE void load(Pipeline pipeline, u32, u32) { stage = pipeline; }
GM_END

    DEVICE void decode(Fragments &fragments, [[maybe_unused]] Work work, [[maybe_unused]] u32 k_block, [[maybe_unused]] u32 first_k) {
GM_IF(GM_X_HAS_BLOCK_SCALES)
        if (first_k == 0)
            scales.begin_k_block(k_block, work);
GM_END
GM_IF(!GM_LOADS_AHEAD)
        codes.load(stage, first_k);
GM_END
        codes.decode(fragments);
GM_IF(GM_X_HAS_BLOCK_SCALES)
        scales.apply(fragments, first_k);
GM_END
    }

GM_IF(GM_X_HAS_BLOCK_SCALES && GM_PERSISTENT)
    // The next tile's first scales arrive while this one is stored.
    DEVICE void end_tile(Scheduler scheduler) {
        if (scheduler.advance())
            scales.begin_tile(scheduler);
    }
GM_ELSE
    DEVICE void end_tile(const Scheduler &) const {}
GM_END
};

