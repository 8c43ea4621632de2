// Starts d = x y^T, plus d if ADD, over one atom of Y, in two wgmmas of 32 bytes of X. `mma_tile` counts
// from the top of the tile, and `words` are its indices.
template <bool ADD>
DEVICE void multiply_atom(MmaAccumulator (&d)[MMA_COLS / 2], Shared stage, const u32 *words, u32 atom, u32 mma_tile,
                          u32 col) {
    const u32 x_atom = atom * 64 / X_SWIZZLE_BYTES, x_byte = atom * 64 % X_SWIZZLE_BYTES;
    const u64 x = mma_descriptor<X_SWIZZLE_BYTES>(stage) +
                  (x_atom * X_ATOM_BYTES + mma_tile * 64 * X_SWIZZLE_BYTES + x_byte) / 16;
    const u64 y = mma_descriptor<Y_SWIZZLE_BYTES>(stage) + (Y_OFFSET + atom * Y_ATOM_BYTES + col * Y_SWIZZLE_BYTES) / 16;
GM_IF(GM_MMA_K == 64)
    mma<ADD, 0>(d, x, y, words[2 * atom]);
    mma<true, 0>(d, x + 2, y + 4, words[2 * atom + 1]);
GM_ELSE
    mma<ADD, 0>(d, x, y, words[atom]);
    mma<true, 1>(d, x + 2, y + 4, words[atom]);
GM_END
}

// A k-block ends before the next one's indices are loaded. Meanwhile another warpgroup's wgmmas keep the
// tensor cores busy.
struct MainLoop {
    Place place;

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

GM_IF(GM_PROMOTE)
    // Each atom of X is accumulated apart and then added in fp32, since the tensor cores' own accumulators
    // are too narrow for all of K.
    DEVICE void multiply(Accumulators &acc, Pipeline pipeline, const Indices &indices, Output &, u32) {
        constexpr u32 PARTS = TILE_COLS / MMA_COLS, CHUNKS = X_ATOMS * MMA_TILES * PARTS, DEPTH = Y_ATOMS / X_ATOMS;
#pragma unroll
        for (u32 chunk = 0; chunk < CHUNKS; chunk++) {
            const u32 m = chunk / PARTS % MMA_TILES, atom = chunk / PARTS / MMA_TILES * DEPTH;
            const u32 mma_tile = place.mma_tile(m), col = chunk % PARTS * MMA_COLS;
            MmaAccumulator values[MMA_COLS / 2];
            mma_fence();
            multiply_atom<false>(values, pipeline.data(), indices.words[m], atom, mma_tile, col);
            if (DEPTH == 2)
                multiply_atom<true>(values, pipeline.data(), indices.words[m], atom + 1, mma_tile, col);
            mma_commit();
            mma_wait<0>();
            mma_pin(values);
            if (chunk == CHUNKS - 1)
                pipeline.release(place);
#pragma unroll
            for (u32 i = 0; i < MMA_COLS / 2; i++)
                acc[m][col / 2 + i] += values[i];
        }
    }
GM_ELSE
    DEVICE void multiply(Accumulators &acc, Pipeline pipeline, const Indices &indices, Output &output, u32 k_block) {
        pin_accumulators(acc);
        mma_fence();
#pragma unroll
        for (u32 atom = 0; atom < Y_ATOMS; atom++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                multiply_atom<true>(acc[m], pipeline.data(), indices.words[m], atom, place.mma_tile(m), 0);
        mma_commit();
        output.send_held(k_block);
        mma_wait<0>();
        pipeline.release(place);
        pin_accumulators(acc);
    }
GM_END

    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &output, const Scheduler &scheduler) {
        const Work work = scheduler.work();
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            pipeline.wait_full();
            multiply(acc, pipeline, Indices(pipeline, place), output, k_block);
        }
    }
};

