// A warpgroup dequantizes one chunk of X while the tensor cores multiply another.
struct MainLoop {
    Place place;
GM_IF(GM_X_HAS_BLOCK_SCALES)
    BlockScales scales;

    DEVICE MainLoop(const Params &params, Work first, Place place) : place(place), scales{params, place} {
        scales.begin_tile(first);
    }
GM_ELSE

    DEVICE MainLoop(const Params &, Work, Place place) : place(place) {}
GM_END

    // Starts the wgmmas of the chunk that begins at `first_k` of a stage, whose Y has that descriptor.
    static DEVICE void multiply(Accumulators &acc, Fragments &fragments, u64 y, u32 first_k) {
        pin_fragments(fragments);
        mma_fence();
#pragma unroll
        for (u32 i = 0; i < MMA_TILES * CHUNK_K / 16; i++) {
            const u32 m = i % MMA_TILES, k = first_k + i / MMA_TILES * 16;
            mma(acc[m], fragments[m][i / MMA_TILES], y + (k / 64 * Y_ATOM_BYTES + k % 64 * 2) / 16);
        }
        mma_commit();
    }

    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &output, const Scheduler &scheduler) {
        const Work work = scheduler.work();
        Pipeline previous;
        ChunkCodes codes(place);
GM_IF(GM_LOADS_AHEAD)
        // wgmmas this wide leave shared memory few cycles for other loads, so those start a chunk ahead.
        if (work.k_begin < work.k_end) {
            pipeline.wait_full();
            codes.load(pipeline, 0);
        }
GM_END
        pin_accumulators(acc);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            const u64 y = mma_descriptor(pipeline.data() + Y_OFFSET);
GM_IF(GM_X_HAS_BLOCK_SCALES)
            scales.begin_k_block(k_block, work);
GM_END
#pragma unroll
            for (u32 first_k = 0; first_k < TILE_K; first_k += CHUNK_K) {
GM_IF(!GM_LOADS_AHEAD)
                if (first_k == 0)
                    pipeline.wait_full();
                codes.load(pipeline, first_k);
GM_END
                Fragments fragments;
                codes.decode(fragments);
GM_IF(GM_X_HAS_BLOCK_SCALES)
                scales.apply(fragments, first_k);
GM_END
GM_IF(GM_LOADS_AHEAD)
                if (first_k + CHUNK_K < TILE_K) {
                    codes.load(pipeline, first_k + CHUNK_K);
                } else if (k_block + 1 < work.k_end) {
                    pipeline.next().wait_full();
                    codes.load(pipeline.next(), 0);
                }
GM_END
                multiply(acc, fragments, y, first_k);
                mma_wait<1>();
                if (first_k == 0 && k_block > work.k_begin)
                    previous.release(place);
            }
            previous = pipeline;
            output.send_held(k_block);
        }
GM_IF(GM_X_HAS_BLOCK_SCALES && GM_PERSISTENT)
        // The next tile's first scales arrive while this one is stored.
        if (Scheduler following = scheduler; following.advance())
            scales.begin_tile(following.work());
GM_END
        mma_wait<0>();
        if (work.k_end > work.k_begin)
            previous.release(place);
        pin_accumulators(acc);
GM_IF(GM_X_IS_PACKED && !GM_X_IS_MX && !GM_X_IS_INT4)
        // What the block scales could not make up for.
#pragma unroll
        for (u32 i = 0; i < MMA_TILES * VALUES; i++)
            acc[i / VALUES][i % VALUES] *= 1 << SHORTFALL;
GM_END
    }
};

