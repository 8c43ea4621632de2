// ==== Producer: one thread fills the pipeline ====

GM_IF(GM_CLIPS_A)
// TMA is slow to fill rows past the end with zeros, so a box of A has at most M rows. The rest of the tile
// then holds anything, which reaches only results that are not stored.
constexpr u32 A_BOX_ROWS = GM_A_BOX_ROWS, A_BOXES = GM_A_BOXES;

DEVICE u32 clipped_bytes(const Params &params) { return (A_BOX_ROWS - min_u32(params.m, A_BOX_ROWS)) * A_BOXES * 128; }

GM_END
DEVICE void load_k_block(const Params &params, Pipeline pipeline, Work work, u32 k_block) {
    barrier_expect(pipeline.full(), STAGE_BYTES«»m4_ifelse(GM_SPARSE, 1, « + INDEX_BYTES»)«»m4_ifelse(GM_CLIPS_A, 1, « - clipped_bytes(params)»));
GM_IF(GM_SPARSE)
    load_indices(params, pipeline, work, k_block);
GM_END
#pragma unroll
    for (u32 atom = 0; atom < X_ATOMS; atom++)
        load_x<TILE_ROWS, X_SWIZZLE_BYTES>(pipeline.data() + atom * X_ATOM_BYTES, params.GM_X_NAME, work.row,
                                           (k_block * X_ATOMS + atom) * X_ATOM_COLUMNS, pipeline.full());
#pragma unroll
    for (u32 atom = 0; atom < Y_ATOMS; atom++)
        load_y(pipeline.data() + Y_OFFSET + atom * Y_ATOM_BYTES, params.GM_Y_NAME, work.col,
               (k_block * Y_ATOMS + atom) * Y_ATOM_COLUMNS, pipeline.full());
}
GM_APPEND(«GM_PREFETCHES», prefetch_map(params.GM_X_NAME))
GM_APPEND(«GM_PREFETCHES», prefetch_map(params.GM_Y_NAME))

// The next kernel may start when this many k-blocks are still to be loaded.
constexpr u32 RELEASE_K_BLOCKS = 2;

DEVICE void produce(const Params &params, Scheduler scheduler) {
    Pipeline pipeline;
    do {
        const Work work = GM_LOADED_TILE;
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
            pipeline.wait_empty();
GM_IF(GM_PREFETCHED_K_BLOCKS)
            if (k_block + RELEASE_K_BLOCKS >= work.k_end)
                release_next_kernel();
GM_END
            load_k_block(params, pipeline, work, k_block);
        }
GM_FOR_EACH(«GM_AFTER_K_BLOCKS», «        $1;»)
    } while (scheduler.advance());
GM_IF(GM_MULTICAST)

    // The block must outlive the other blocks' arrivals on its barriers.
#pragma unroll 1
    for (u32 left = STAGES; left > 0; left--, pipeline.advance())
        pipeline.wait_empty();
GM_END
}

