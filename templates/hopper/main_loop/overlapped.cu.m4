// There are registers for two chunks, so each is promoted while the next is multiplied.
struct MainLoop {
    Place place;

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

    template <u32 COLS, u32 K_BLOCKS> DEVICE void multiply(Accumulators &acc, Pipeline &pipeline) {
        constexpr u32 CHUNKS = Chunk<COLS>::COUNT;
        Chunk<COLS> chunks[2];
        Pipeline ahead = pipeline;
        ahead.wait_full();
        chunks[0].start(0, ahead, place);
#pragma unroll
        for (u32 n = 0; n < K_BLOCKS * CHUNKS; n++) {
            const u32 index = n % CHUNKS, next = (n + 1) % CHUNKS;
            if (n + 1 < K_BLOCKS * CHUNKS) {
                if (next == 0) {
                    ahead.advance();
                    ahead.wait_full();
                }
                chunks[(n + 1) % 2].start(next, ahead, place);
                mma_wait<1>();
            } else {
                mma_wait<0>();
            }
            if (next == 0) {
                pipeline.release(place);
                pipeline.advance();
            }
            chunks[n % 2].promote(index, acc);
        }
    }

    // ptxas serializes wgmmas that stay in flight from one iteration to the next, so an iteration takes at
    // least two chunks.
    template <u32 COLS = TILE_COLS>
    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &, const Scheduler &scheduler) {
        const Work work = scheduler.work();
        constexpr u32 AT_ONCE = Chunk<COLS>::COUNT > 1 ? 1 : 2;
        const u32 k_blocks = work.k_end - work.k_begin;
#pragma unroll 1
        for (u32 i = 0; i < k_blocks / AT_ONCE; i++)
            multiply<COLS, AT_ONCE>(acc, pipeline);
        if (k_blocks % AT_ONCE != 0)
            multiply<COLS, 1>(acc, pipeline);
    }
};

