
// ==== Reduction: a second kernel adds the ranges of K, and finishes D ====

// A thread takes one octet of D.
constexpr u32 REDUCE_DOWN = GM_REDUCE_DOWN, REDUCE_ACROSS = GM_REDUCE_ACROSS; // threads

// Four partial sums from a column on. Past the end of the row it repeats the last ones.
template <bool ALIGNED> DEVICE Floats<4> load_partials(const Params &params, const float *row, u32 col) {
    if constexpr (ALIGNED) {
        return load_global(reinterpret_cast<const Floats<4> *>(row + min_u32(col, (params.n - 1) / 4 * 4)));
    } else {
        Floats<4> vector;
#pragma unroll
        for (u32 j = 0; j < 4; j++)
            vector.values[j] = load_global(row + min_u32(col + j, params.n - 1));
        return vector;
    }
}

// Eight adjacent values of the GEMM. If ALIGNED, `col` is a multiple of four.
template <bool ALIGNED> DEVICE void sum_octet(float (&x)[8], const Params &params, u32 row, u32 col) {
    // The order is fixed, so the bits never vary. Adding to -0 changes nothing.
#pragma unroll
    for (u32 j = 0; j < 8; j++)
        x[j] = -0.f;
#pragma unroll(SPLITS <= 8 ? SPLITS : (SPLITS + 1) / 2)
    for (u32 split = 0; split < SPLITS; split++) {
        const float *from = partial_row(params, split, min_u32(row, params.m - 1));
        const Floats<4> vectors[2] = {load_partials<ALIGNED>(params, from, col), load_partials<ALIGNED>(params, from, col + 4)};
#pragma unroll
        for (u32 j = 0; j < 8; j++)
            x[j] += vectors[j / 4].values[j % 4];
    }
GM_IF(GM_EPILOGUE)
#pragma unroll
    for (u32 j = 0; j < 8; j++)
        x[j] = finish(x[j], params, {row, col + j}, {params.m, params.n});
GM_END
}

// No thread leaves early, since finish_octet may need its whole warp.
KERNEL(REDUCE_DOWN * REDUCE_ACROSS, 2) GM_REDUCE_KERNEL«»(const Params params) {
    const u32 across = ceil_div(d_cols(params), 8 * REDUCE_ACROSS);
    const u32 row = block_index() / across * REDUCE_DOWN + thread_index() / REDUCE_ACROSS;
    const u32 col = (block_index() % across * REDUCE_ACROSS + thread_index() % REDUCE_ACROSS) * 8;
GM_AWAIT_PREVIOUS_KERNEL
    float x[8];
GM_IF(GM_INTERLEAVED)
    float first[8], second[8];
    sum_octet<true>(first, params, row, 2 * col);
    sum_octet<true>(second, params, row, 2 * col + 8);
    gate_interleaved(x, first, second);
GM_ELSE
    sum_octet<true>(x, params, row, col);
GM_END
GM_IF(GM_GATED && !GM_INTERLEAVED)
    float up[8];
    sum_octet<m4_ifelse(GM_UP_IS_ALIGNED, 1, true, false)>(up, params, row, d_cols(params) + col);
#pragma unroll
    for (u32 j = 0; j < 8; j++)
        x[j] = GM_GATE«»(x[j], up[j]);
GM_END
    finish_octet(x, {params, row, col});
}
