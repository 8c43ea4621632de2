
// ==== Reduction: a second kernel adds the ranges of K, and finishes D ====

// A thread takes four adjacent columns in each of REDUCE_ROWS rows.
constexpr u32 REDUCE_DOWN = GM_REDUCE_DOWN, REDUCE_ACROSS = GM_REDUCE_ACROSS; // threads
constexpr u32 REDUCE_ROWS = GM_REDUCE_ROWS;

DEVICE void store_four(const Params &params, Tile at, const float (&values)[4]) {
    Out *start = params.d.data + at.row * params.d.row_stride + at.col;
#pragma unroll
    for (u32 j = 0; j < 4; j += STORE_COLS) {
        if (at.col + j + STORE_COLS <= params.n)
            store_whole(start + j, values + j);
GM_IF(GM_SHORT_STORE)
        else if (at.col + j < params.n)
            store_short(start + j, values + j, params.n - (at.col + j));
GM_END
    }
}

KERNEL(REDUCE_DOWN * REDUCE_ACROSS, 2) GM_REDUCE_KERNEL«»(const Params params) {
    const u32 across = ceil_div(params.n, 4 * REDUCE_ACROSS);
    const u32 top = (block_index() / across * REDUCE_DOWN + thread_index() / REDUCE_ACROSS) * REDUCE_ROWS;
    const u32 col = (block_index() % across * REDUCE_ACROSS + thread_index() % REDUCE_ACROSS) * 4;
GM_AWAIT_PREVIOUS_KERNEL
    if (top >= params.m || col >= params.n)
        return;

    // No branch parts the loads, so all are in flight at once. Past the end they repeat the last row.
    Floats<4> partials[REDUCE_ROWS][SPLITS];
#pragma unroll
    for (u32 i = 0; i < REDUCE_ROWS; i++)
#pragma unroll
        for (u32 split = 0; split < SPLITS; split++) {
            const float *from = partial_row(params, split, min_u32(top + i, params.m - 1)) + col;
            partials[i][split] = load_global(reinterpret_cast<const Floats<4> *>(from));
        }

    // The order is fixed, so the bits never vary.
    float sums[REDUCE_ROWS][4];
#pragma unroll
    for (u32 i = 0; i < REDUCE_ROWS; i++)
#pragma unroll
        for (u32 j = 0; j < 4; j++) {
            sums[i][j] = partials[i][0].values[j];
#pragma unroll
            for (u32 split = 1; split < SPLITS; split++)
                sums[i][j] += partials[i][split].values[j];
GM_IF(GM_EPILOGUE)
            sums[i][j] = finish(sums[i][j], params, {top + i, col + j}, {params.m, params.n});
GM_END
        }
#pragma unroll
    for (u32 i = 0; i < REDUCE_ROWS; i++)
        if (top + i < params.m)
            store_four(params, {top + i, col}, sums[i]);
}
