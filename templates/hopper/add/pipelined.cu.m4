// ==== Add: a tile of C follows the last k-block through the pipeline ====

// So it arrives while that is multiplied, and takes no memory of its own. It comes in the boxes that D leaves
// in, and a stage holds C_STAGE_BOXES of them for every group of BOX_WARPS warps. Copies are slow to start, so
// one brings the boxes of C_WARPS warps, which lie end to end.
constexpr u32 C_STAGE_BOXES = GM_C_STAGE_BOXES, BOX_GROUPS = TILE_WARPS / BOX_WARPS, C_WARPS = GM_C_WARPS;

DEVICE Shared c_box(Pipeline pipeline, u32 group, u32 index) {
    return pipeline.data() + (index % C_STAGE_BOXES * BOX_GROUPS + group) * BOX_BYTES;
}

// Whether this block stores that warp's rows.
DEVICE bool needs_c([[maybe_unused]] u32 warp) { return m4_ifelse(GM_SPLITS, 1, true, owns_rows_of(warp)); }

DEVICE bool copies_c(u32 first_warp) {
    bool needed = false;
    for (u32 warp = first_warp; warp < first_warp + C_WARPS; warp++)
        needed |= needs_c(warp);
    return needed;
}

DEVICE void load_c_boxes(const Params &params, Pipeline &pipeline, Work work) {
    u32 bytes = 0; // for each index
    for (u32 warp = 0; warp < TILE_WARPS; warp += C_WARPS)
        bytes += copies_c(warp) * (C_WARPS / BOX_WARPS * BOX_BYTES);
#pragma unroll 1
    for (u32 first = 0; first < BOXES; first += C_STAGE_BOXES, pipeline.advance()) {
        const u32 end = min_u32(first + C_STAGE_BOXES, BOXES);
        pipeline.wait_empty();
        barrier_expect(pipeline.full(), (end - first) * bytes);
#pragma unroll 1
        for (u32 index = first; index < end; index++)
#pragma unroll
            for (u32 warp = 0; warp < TILE_WARPS; warp += C_WARPS) {
                const u32 row = work.row + Place{0, warp}.warp_row(index / MMA_TILE_BOXES), col = work.col + box_col(index);
                if (copies_c(warp))
                    tma_load<true>(c_box(pipeline, warp / BOX_WARPS, index), params.c, m4_ifelse(GM_SWAP, 1, «col, row», «row, col»), pipeline.full());
            }
    }
}
GM_APPEND(«GM_AFTER_K_BLOCKS», load_c_boxes(params, pipeline, GM_STORED(GM_RESULT_TILE)))
GM_APPEND(«GM_PREFETCHES», prefetch_map(params.c))

// The warp that copies each stage's scales has none for these stages, but each counts on its arrival. It must load the
// epilogue's vectors first, since the consumers wait for those before they release a stage of C.
DEVICE void pass_c_stages(Pipeline &pipeline) {
#pragma unroll 1
    for (u32 first = 0; first < BOXES; first += C_STAGE_BOXES, pipeline.advance()) {
        pipeline.wait_empty();
        barrier_arrive(pipeline.full());
    }
}
m4_ifelse(GM_STAGE_SCALES, 1, «GM_APPEND(«GM_AFTER_SCALE_LOADS», pass_c_stages(pipeline))», «m4_dnl»)

// Nor has a second slice any use for them.
DEVICE void release_c_stages(Pipeline &pipeline, Place place) {
#pragma unroll 1
    for (u32 first = 0; first < BOXES; first += C_STAGE_BOXES, pipeline.advance()) {
        pipeline.wait_full();
        pipeline.release(place);
    }
}
GM_APPEND(«GM_AFTER_SECOND_SLICE», release_c_stages(pipeline, place))

// The inverse of Box::write.
DEVICE void read_box(Out (&values)[BOX_COLS / 2], Shared from, Place place) {
GM_IF(GM_OUT_BYTES == 2)
#pragma unroll
    for (u32 col = 0; col < BOX_COLS; col += 16) {
        u32 pairs[4];
        load_matrices«»m4_ifelse(GM_SWAP, 1, _transposed)(pairs, from + Box::lane_offset(col, place));
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            values[col / 2 + i] = Out(pairs[i / 2] >> i % 2 * 16);
    }
GM_ELSE
#pragma unroll
    for (u32 i = 0; i < BOX_COLS / 2; i++)
        values[i] = load_shared<float>(from + box_offset(place.value_row(i), place.value_col(i)));
GM_END
}

// A box that is pulled in begins with columns that the one before it has added.
DEVICE void add_box(Results &results, Shared from, u32 index, Place place) {
    Out c[BOX_COLS / 2];
    read_box(c, from, place);
    float *values = &results[index / MMA_TILE_BOXES][box_col(index) / 2];
#pragma unroll
    for (u32 i = 0; i < BOX_COLS / 2; i++)
        if (box_col(index) + i / 4 * 8 >= index % MMA_TILE_BOXES * BOX_COLS)
            values[i] = add_c(values[i], c[i]);
}

DEVICE void add_c_boxes(Results &results, Pipeline &pipeline, Place place) {
#pragma unroll
    for (u32 index = 0; index < BOXES; index++) {
        if (index % C_STAGE_BOXES == 0)
            pipeline.wait_full();
        if (needs_c(place.warp))
            add_box(results, c_box(pipeline, place.warp / BOX_WARPS, index), index, place);
        if ((index + 1) % C_STAGE_BOXES == 0 || index + 1 == BOXES) {
            fence_for_tma(); // or it may overwrite what the loads above have yet to read
            sync_warp();
            pipeline.release(place);
            pipeline.advance();
        }
    }
}
GM_APPEND(«GM_AFTER_EPILOGUE», add_c_boxes(results, pipeline, place))

