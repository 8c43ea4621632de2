// The tensor cores accumulate all of K. One k-block is always in flight, so a stage is released when
// the k-block after it has been issued.
struct MainLoop {
    Place place;

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

    template <u32 COLS = TILE_COLS>
    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &output, const Scheduler &scheduler) {
        const Work work = scheduler.work();
        Pipeline previous;
GM_IF(GM_PING_PONG)
        order_wait(scheduler, place);
GM_END
        pin_accumulators(acc);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            const u64 stage = mma_descriptor(pipeline.data());
            pipeline.wait_full();
            mma_fence();
#pragma unroll
            for (u32 atom = 0; atom < Y_ATOMS; atom++)
#pragma unroll
                for (u32 m = 0; m < MMA_TILES; m++)
                    multiply_atom<true>(first_cols<COLS>(acc[m]), stage, atom, place.mma_tile(m), 0);
            mma_commit();
            mma_wait<1>();
            if (k_block > work.k_begin)
                previous.release(place);
            previous = pipeline;
            output.send_held(k_block);
        }
GM_IF(GM_PING_PONG)
        order_arrive(place);
GM_END
        mma_wait<0>();
        if (work.k_end > work.k_begin)
            previous.release(place);
        pin_accumulators(acc);
    }
};

