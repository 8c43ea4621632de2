// While one warpgroup promotes, another's wgmmas keep the tensor cores busy.
struct MainLoop {
    Place place;

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

    template <u32 COLS = TILE_COLS>
    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &, const Scheduler &scheduler) {
        constexpr u32 CHUNKS = Chunk<COLS>::COUNT;
        const Work work = scheduler.work();
GM_IF(GM_CONSUMER_WARPS == 8)
        // With only one other that is barely time enough. So the wait for a stage moves into the shadow of
        // the wgmmas before it.
        if (work.k_begin < work.k_end)
            pipeline.wait_full();
GM_END
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
GM_IF(GM_CONSUMER_WARPS != 8)
            pipeline.wait_full();
GM_END
#pragma unroll
            for (u32 index = 0; index < CHUNKS; index++) {
                Chunk<COLS> chunk;
                chunk.start(index, pipeline, place);
GM_IF(GM_CONSUMER_WARPS == 8)
                if (index == CHUNKS - 1 && k_block + 1 < work.k_end)
                    pipeline.next().wait_full();
GM_END
                mma_wait<0>();
                if (index == CHUNKS - 1)
                    pipeline.release(place);
                chunk.promote(index, acc);
            }
        }
    }
};

