// A warpgroup dequantizes one chunk of X while the tensor cores multiply another. Its Weights `load` a chunk
// from a stage, `decode` it, and may use `end_tile` to start on the next tile.
struct MainLoop {
    Place place;
    Weights weights;

    DEVICE MainLoop(const Scheduler &scheduler, Place place) : place(place), weights(scheduler, place) {}

    // Starts the wgmmas of the chunk that begins at `first_k` of a stage, whose Y has that descriptor.
    template <u32 COLS> static DEVICE void multiply(Accumulators &acc, Fragments &fragments, u64 y, u32 first_k) {
        pin_fragments(fragments);
        mma_fence();
#pragma unroll
        for (u32 i = 0; i < CHUNK_K / MMA_K; i++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                mma<true>(first_cols<COLS>(acc[m]), fragments[m][i], y_from(y, first_k + i * MMA_K));
        mma_commit();
    }

    DEVICE void begin_k_block(Pipeline pipeline, u32 k_block, Work work) {
        if (k_block < work.k_end) {
            pipeline.wait_full();
            weights.load(pipeline, k_block, 0);
        }
    }

    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &output, const Scheduler &scheduler) {
        // Loads start a chunk ahead. Where that means waiting for a stage, they do so only beside wide wgmmas,
        // which leave shared memory few cycles for them.
        constexpr bool WAITS_AHEAD = GM_LOADS_AHEAD;
        const Work work = scheduler.work();
GM_IF(GM_NARROWEST < GM_TILE_COLS)
        const u32 tokens = fixed_here(tokens_in(work));
GM_END
        Pipeline previous;
        begin_k_block(pipeline, work.k_begin, work);
        pin_accumulators(acc);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            const u64 y = y_from(mma_descriptor(pipeline.data() + Y_OFFSET), slice_of(place) * SLICE_K);
#pragma unroll
            for (u32 first_k = 0; first_k < SLICE_K; first_k += CHUNK_K) {
                const bool last = first_k + CHUNK_K == SLICE_K;
                Fragments fragments;
                weights.decode(fragments, work, k_block, first_k);
GM_IF(GM_CLEARS_RESIDUE)
                clear_residue(fragments, k_block * TILE_K + slice_of(place) * SLICE_K + first_k, scheduler.params.k, place);
GM_END
                if (!last)
                    weights.load(pipeline, k_block, first_k + CHUNK_K);
                if (last && WAITS_AHEAD)
                    begin_k_block(pipeline.next(), k_block + 1, work);
                m4_ifelse(GM_NARROWEST, GM_TILE_COLS, «multiply<TILE_COLS>(», «multiply_narrowest<MainLoop>(tokens, »)acc, fragments, y, first_k);
                if (last && !WAITS_AHEAD)
                    begin_k_block(pipeline.next(), k_block + 1, work);
                mma_wait<1>();
                keep_order(); // or ptxas decodes ahead, runs out of registers, and serializes the wgmmas
                if (first_k == 0)
                    previous.release(place, k_block > work.k_begin);
            }
            previous = pipeline;
            output.send_held(k_block);
        }
        weights.end_tile(scheduler);
        mma_wait<0>();
        previous.release(place, work.k_end > work.k_begin);
        pin_accumulators(acc);
GM_IF(GM_HAS_SHORTFALL)
        // What the block scales could not make up for.
#pragma unroll
        for (u32 i = 0; i < MMA_TILES * VALUES; i++)
            acc[i / VALUES][i % VALUES] *= 1 << SHORTFALL;
GM_END
    }
};

