// ==== Sorted row: a token's codes and scales, which are those that a cast gives ====

// The fp32 bits of the largest magnitude in the vectors of WIDTH neighbouring lanes.
template <u32 WIDTH> DEVICE u32 amax_of(const WideVector *vectors, u32 count) {
    u32 word = 0;
#pragma unroll
    for (u32 i = 0; i < count; i++)
#pragma unroll
        for (u32 other : vectors[i].words)
            word = max_magnitude(word, other);
#pragma unroll
    for (u32 apart = 1; apart < WIDTH; apart *= 2)
        word = max_magnitude(word, lane_xor(word, apart));
    return bits_of(unpack(max_magnitude(word, word << 16), 1)) & FP32_NAN;
}

GM_IF(GM_ROW_SCALES)
// The whole block must call it.
DEVICE void find_scales(const Token &token, Scale (&scales)[VECTORS]) {
    u32 amax = amax_of<LANES>(token.vectors, VECTORS);
    if (thread_index() % LANES == 0)
        store_shared(SHARED(amax) + 4 * (thread_index() / LANES), amax);
    sync_block();
#pragma unroll
    for (u32 warp = 0; warp < WARPS; warp++)
        amax = max_u32(amax, load_shared<u32>(SHARED(amax) + 4 * warp));
    sync_block();
#pragma unroll
    for (Scale &scale : scales)
        scale = Rule::scale_for(amax);
}

constexpr u32 SCALE_COLS = VECTORS * THREADS * VECTOR;
GM_ELSE
DEVICE void find_scales(const Token &token, Scale (&scales)[VECTORS]) {
#pragma unroll
    for (u32 tile = 0; tile < VECTORS; tile++)
        scales[tile] = Rule::scale_for(amax_of<BLOCK / VECTOR>(token.vectors + tile, 1));
}

constexpr u32 SCALE_COLS = BLOCK;
GM_END

struct SortedRow {
    Chunk<VECTOR / 4, GM_Q_ALIGN, 1, GM_RAGGED_COLS> codes[VECTORS];
    Scale scales[VECTORS];

    DEVICE SortedRow(const Token &token) {
        find_scales(token, scales);
#pragma unroll
        for (u32 tile = 0; tile < VECTORS; tile++) {
            float scaled[VECTOR];
#pragma unroll
            for (u32 i = 0; i < VECTOR; i++)
                scaled[i] = unpack(token.vectors[tile].words[i / 2], i % 2) * scales[tile].multiplier;
#pragma unroll
            for (u32 i = 0; i < VECTOR / 4; i++)
                codes[tile].words[i] = scales[tile].is_number ? encode_word<Element>(scaled + 4 * i) : 0;
        }
    }

    DEVICE void store(const Params &params, u32 row) const {
        const StridedMatrix<u32> to = params.q_scale;
#pragma unroll
        for (u32 tile = 0; tile < VECTORS; tile++) {
            const u32 col = column_in(tile);
            if (col < params.cols)
                codes[tile].store(params.q.data + row * params.q.row_stride + col, elements_from(params, col));
            // A row has its one scale even if it is empty.
            if (col % SCALE_COLS == 0 && col < max_u32(params.cols, GM_ROW_SCALES))
                store_global(to.data + row * to.row_stride + col / SCALE_COLS * to.column_stride, scales[tile].code);
        }
    }
};

