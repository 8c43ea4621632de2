// A warpgroup decodes an atom of one MMA tile, and multiplies and promotes it in PARTS parts. With two
// buffers, it promotes each part while the next is multiplied. The wgmmas of other warpgroups fill the gaps.
struct MainLoop {
    Place place;
    u32 origin = PackedChunk::origin_of(place);
    PackedChunk weights = {};

    DEVICE MainLoop(const Scheduler &, Place place) : place(place) {}

    // The weights of that chunk, which may be the first of the next k-block.
    DEVICE void load(Pipeline pipeline, u32 k_block, u32 index, Work work) {
        if (index == CHUNKS) {
            pipeline.advance();
            k_block++;
            index = 0;
        }
        if (index == 0 && k_block >= work.k_end)
            return;
        if (index == 0)
            pipeline.wait_full();
        weights.load(pipeline, origin, k_block, index / PARTS / MMA_TILES * CHUNK_K, index / PARTS % MMA_TILES, place);
    }

    // The chunks from `first` on that have the same weights.
    DEVICE void multiply(Accumulators &acc, Pipeline pipeline, u32 k_block, u32 first, Work work) {
        constexpr u32 BUFFERS = GM_CHUNK_BUFFERS, AHEAD = BUFFERS - 1;
        constexpr bool LOADS_AHEAD = GM_LOADS_AHEAD; // beside the last wgmmas, if there are registers for that
        TileFragments fragments;
        weights.decode(fragments, 0);
        pin_fragments(fragments);
        Chunk chunks[BUFFERS];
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
                    load(pipeline, k_block, first + PARTS, work);
                mma_wait<0>();
                if (first + PARTS == CHUNKS)
                    pipeline.release(place);
            }
            chunks[part % BUFFERS].promote(first + part, acc);
        }
        if (!LOADS_AHEAD)
            load(pipeline, k_block, first + PARTS, work);
    }

    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &, const Scheduler &scheduler) {
        const Work work = scheduler.work();
        load(pipeline, work.k_begin, 0, work);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance())
#pragma unroll
            for (u32 first = 0; first < CHUNKS; first += PARTS)
                multiply(acc, pipeline, k_block, first, work);
    }
};

