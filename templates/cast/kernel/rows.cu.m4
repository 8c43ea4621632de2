// ==== Kernel: a block holds whole rows between finding their amax and casting them ====

// A thread holds this many fragments of one row, each a tile to the right of the last.
constexpr u32 FRAGMENTS = GM_FRAGMENTS;

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_TILE
    GM_TILE_SCHEDULER scheduler(params);
    do {
        const Coord at = scheduler.fragment();
        Fragment held[FRAGMENTS];
GM_BEGIN_SUMS
        load_row_values(held, params, at«»GM_AND_SUMS);
GM_IF(GM_CAST_STORES_Y)
#pragma unroll
        for (u32 i = 0; i < FRAGMENTS; i++)
            store_fragment(held[i], params.y, {at.row, at.col + i * TILE_COLS}, extents_of(params));
GM_END

        u32 largest[1] = {max_in_chunk(held[0].rows[0])};
#pragma unroll
        for (u32 i = 1; i < FRAGMENTS; i++)
            largest[0] = max_magnitude(largest[0], max_in_chunk(held[i].rows[0]));
GM_IF(GM_LONG_ROWS)
        // What the registers cannot hold is read twice.
#pragma unroll 2
        for (u32 col = at.col + FRAGMENTS * TILE_COLS; col < params.cols; col += TILE_COLS)
            largest[0] = max_magnitude(largest[0], max_in_chunk(load_values(params, {at.row, col}GM_AND_SUMS).rows[0]));
GM_END
GM_STORE_SUMS
        all_reduce_max<Rowwise, THREADS_ACROSS>(largest);
        const Scale scale = Rule::scale_for(amax_of_word(largest[0]));

#pragma unroll
        for (u32 i = 0; i < FRAGMENTS; i++)
            store_codes<Rowwise>(params, held[i], {at.row, at.col + i * TILE_COLS}, 0, scale);
GM_IF(GM_LONG_ROWS)
#pragma unroll 2
        for (u32 col = at.col + FRAGMENTS * TILE_COLS; col < params.cols; col += TILE_COLS) {
            const Fragment fragment = load_values(params, {at.row, col});
GM_IF(GM_CAST_STORES_Y)
            store_fragment(fragment, params.y, {at.row, col}, extents_of(params));
GM_END
            store_codes<Rowwise>(params, fragment, {at.row, col}, 0, scale);
        }
GM_END
        store_scales<Rowwise, 1>(params, at, {scale.code});
    } while (scheduler.advance());
}
