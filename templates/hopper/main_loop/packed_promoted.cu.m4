// A warpgroup decodes an atom of one MMA tile, and multiplies and promotes it in PARTS parts. With two
// buffers, it promotes each part while the next is multiplied. The wgmmas of other warpgroups fill the gaps.
struct MainLoop {
    Place place;
    u32 origin = PackedChunk::origin_of(place);
    PackedChunk weights = {};

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

    // A k-block has weights for each atom of each MMA tile.
    static constexpr u32 STEPS = SLICE_K / CHUNK_K * MMA_TILES;

    // The weights of that step, which may be the first of the next k-block.
    DEVICE void load(Pipeline pipeline, u32 k_block, u32 step, Work work) {
        if (step == STEPS) {
            pipeline.advance();
            k_block++;
            step = 0;
        }
        if (step == 0 && k_block >= work.k_end)
            return;
        if (step == 0)
            pipeline.wait_full();
        weights.load(pipeline, origin, k_block, step / MMA_TILES * CHUNK_K, step % MMA_TILES, place);
    }

    // The chunks that have the weights of that step.
    template <u32 COLS> DEVICE void multiply(Accumulators &acc, Pipeline pipeline, u32 k_block, u32 step, Work work) {
        constexpr u32 PARTS = Chunk<COLS>::PARTS, BUFFERS = GM_CHUNK_BUFFERS, AHEAD = BUFFERS - 1;
        constexpr bool LOADS_AHEAD = GM_LOADS_AHEAD; // beside the last wgmmas, if there are registers for that
        const u32 first = step * PARTS;
        TileFragments fragments;
        weights.decode(fragments, 0);
        pin_fragments(fragments);
        Chunk<COLS> chunks[BUFFERS];
        if (AHEAD)
            chunks[0].start(first, pipeline, place, fragments);
#pragma unroll
        for (u32 part = 0; part < PARTS; part++) {
            if (part + AHEAD < PARTS)
                chunks[(part + AHEAD) % BUFFERS].start(first + part + AHEAD, pipeline, place, fragments);
            if (part + 1 < PARTS) {
                mma_wait<AHEAD>();
            } else {
                if (LOADS_AHEAD)
                    load(pipeline, k_block, step + 1, work);
                mma_wait<0>();
                if (step + 1 == STEPS)
                    pipeline.release(place);
            }
            chunks[part % BUFFERS].promote(first + part, acc);
        }
        if (!LOADS_AHEAD)
            load(pipeline, k_block, step + 1, work);
    }

    template <u32 COLS = TILE_COLS>
    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &, const Scheduler &scheduler) {
        const Work work = scheduler.work();
        load(pipeline, work.k_begin, 0, work);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance())
#pragma unroll
            for (u32 step = 0; step < STEPS; step++)
                multiply<COLS>(acc, pipeline, k_block, step, work);
    }
};

