// A warpgroup decodes an atom of one MMA tile, multiplies it and promotes it, while the wgmmas of others keep
// the tensor cores busy.
struct MainLoop {
    Place place;
    u32 origin = PackedChunk::origin_of(place);
    PackedChunk weights = {};

    DEVICE MainLoop(const Params &, Work, Place place) : place(place) {}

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

    DEVICE void run(Accumulators &acc, Pipeline &pipeline, Output &, const Scheduler &scheduler) {
        constexpr bool LOADS_AHEAD = GM_LOADS_AHEAD; // beside the wgmmas, if there are registers for that
        const Work work = scheduler.work();
        load(pipeline, work.k_begin, 0, work);
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            TileFragments fragments;
#pragma unroll
            for (u32 index = 0; index < CHUNKS; index++) {
                if (index % PARTS == 0)
                    weights.decode(fragments, 0);
                pin_fragments(fragments);
                Chunk chunk;
                chunk.start(index, pipeline, place, fragments);
                if (LOADS_AHEAD && (index + 1) % PARTS == 0)
                    load(pipeline, k_block, index + 1, work);
                mma_wait<0>();
                if (index == CHUNKS - 1)
                    pipeline.release(place);
                chunk.promote(index, acc);
                if (!LOADS_AHEAD && (index + 1) % PARTS == 0)
                    load(pipeline, k_block, index + 1, work);
            }
        }
    }
};

