// ==== Kernel: a block casts a strip of whole rows, or one of whole columns ====

// No amax leaves a block, so nothing is measured first. The blocks of one matrix run at about the same
// time, and whichever kind comes second finds x in L2.

// A warp holds rows from end to end, each in this many chunks a lane.
constexpr u32 ROW_CHUNKS = GM_STRIP_CHUNKS, WARP_ROWS = FRAGMENT_ROWS / ROW_CHUNKS;
constexpr u32 ROW_STRIPS = GM_ROW_STRIPS;

DEVICE void cast_rows(const Params &params, u32 strip) {
    const u32 first = (strip * THREADS + thread_index()) / LANES * WARP_ROWS;
    const auto place = [&](u32 row, u32 i) { return Coord{first + row, (i * LANES + thread_index() % LANES) * FRAGMENT_COLS}; };
    const auto exists = [&](Coord at) { return at.row < params.rows && at.col < params.cols; };
    WideChunk held[WARP_ROWS][ROW_CHUNKS];
#pragma unroll
    for (u32 row = 0; row < WARP_ROWS; row++)
#pragma unroll
        for (u32 i = 0; i < ROW_CHUNKS; i++)
            if (const Coord at = place(row, i); exists(at))
                held[row][i].load(params.x.data + at.row * params.x.row_stride + at.col, wide_bytes_present(at, extents_of(params)));
    keep_order();

#pragma unroll
    for (u32 row = 0; row < WARP_ROWS; row++) {
        u32 largest = 0;
#pragma unroll
        for (const WideChunk &chunk : held[row])
            largest = max_magnitude(largest, max_in_chunk(chunk));
#pragma unroll
        for (u32 apart = 1; apart < LANES; apart *= 2)
            largest = max_magnitude(largest, lane_xor(largest, apart));
        const Scale scale = Rule::scale_for(amax_of_word(largest));
#pragma unroll
        for (u32 i = 0; i < ROW_CHUNKS; i++)
            if (exists(place(row, i)))
                store_codes<Rowwise>(params, Fragment{{held[row][i]}}, place(row, i), 0, scale);
        if (exists(place(row, 0)))
            store_scales<Rowwise, 1>(params, place(row, 0), {scale.code});
    }
}

// The tile is as tall as x.
DEVICE void cast_columns(const Params &params, u32 strip) {
    const Coord at = {fragment_offset().row, strip * TILE_COLS + fragment_offset().col};
    Fragment fragment;
    load_fragment(fragment, params.x, at, extents_of(params));
    u32 words[CHUNK_WORDS];
    max_in_lines<Columnwise>(fragment, words);
    all_reduce_max<Columnwise, THREADS_DOWN>(words);
    quantize_lines<Columnwise>(params, fragment, at, [&](u32 line) { return Rule::scale_for(amax_in(words[line / PER_WORD], line % PER_WORD)); });
}

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params all) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_GROUP
    if (block_in_group() < ROW_STRIPS)
        cast_rows(params, block_in_group());
    else
        cast_columns(params, block_in_group() - ROW_STRIPS);
}
