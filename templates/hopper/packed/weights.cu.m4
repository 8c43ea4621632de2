// ==== Packed weights: one ldmatrix brings each lane its own words of 64 of K ====

// A lane's codes and scales of a chunk of one MMA tile.
struct PackedChunk {
    static constexpr u32 LOAD_K = CHUNK_K > 64 ? CHUNK_K : 64;
    u32 words[LOAD_K / 16];
    Decoder decoder;

    // Where the lane points ldmatrix, in a stage. All rows are swizzled alike, so XOR moves that along a row.
    static DEVICE u32 origin_of(Place place) {
        const u32 plain = (place.warp_row(0) + place.lane % 16) * X_SWIZZLE_BYTES + place.lane / 16 * 16;
        return fixed_here(swizzled(plain, X_SWIZZLE_BYTES) + slice_of(place) * (X_ATOMS / 2 * X_ATOM_BYTES));
    }

    DEVICE void load(Pipeline pipeline, u32 origin, u32 k_block, u32 first_k, u32 m, Place place) {
        if (first_k % SPAN_K == 0)
            decoder.load(Span(pipeline, k_block, slice_of(place) * SLICE_K + first_k, m, place), place);
#pragma unroll
        for (u32 k = 0; k < LOAD_K && first_k % LOAD_K == 0; k += 64) {
            const u32 byte = (first_k + k) / 2;
            load_matrices(reinterpret_cast<u32(&)[4]>(words[k / 16]),
                          ((pipeline.data() + origin) ^ byte % X_SWIZZLE_BYTES) + byte / X_SWIZZLE_BYTES * X_ATOM_BYTES + 64 * m * X_SWIZZLE_BYTES);
        }
    }

    DEVICE void decode(TileFragments &fragments, u32 first_k) const {
        decoder.decode(fragments, words + first_k % LOAD_K / 16, first_k % SPAN_K);
    }
};

// Those of all of a warpgroup's MMA tiles.
struct Weights {
    Place place;
    u32 origin = PackedChunk::origin_of(place);
    PackedChunk chunks[MMA_TILES] = {};

    DEVICE Weights(const Scheduler &, Place place) : place(place) {}

    DEVICE void load(Pipeline pipeline, u32 k_block, u32 first_k) {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
            chunks[m].load(pipeline, origin, k_block, first_k, m, place);
    }

    DEVICE void decode(Fragments &fragments, Work, u32, u32 first_k) const {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
            chunks[m].decode(fragments[m], first_k);
    }

    DEVICE void end_tile(const Scheduler &) const {}
};

