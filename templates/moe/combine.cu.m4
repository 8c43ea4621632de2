// ==== Combine: a block sums one tile of a token's rows, in fp32 and in the order of its slots ====

// So many slots' loads are in flight together.
constexpr u32 BATCH = TOP_K <= 12 ? TOP_K : 8;

KERNEL(THREADS, 1) gemmill_combine(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    const u32 token = block_index() / VECTORS, col = column_in(block_index() % VECTORS);
    if (col >= params.cols)
        return;
    float sums[VECTOR] = {};
    for (u32 first = 0; first < TOP_K; first += BATCH) {
        u32 rows[BATCH];
        float weights[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
            const u32 slot = min_u32(first + i, TOP_K - 1);
            rows[i] = load_global(params.positions.data + token * params.positions.row_stride + slot);
            weights[i] = m4_ifelse(GM_WEIGHT_INPUT, 1, «1», «weight_of(params, token, slot)»);
        }

        // An unused slot adds zero times zero, whatever its weight is.
        WideVector vectors[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
            if (first + i < TOP_K && rows[i] < params.rows * TOP_K)
                vectors[i] = load_vector(params, rows[i], col);
            else
                weights[i] = 0;
        }
        keep_order();
#pragma unroll
        for (u32 i = 0; i < BATCH; i++)
#pragma unroll
            for (u32 j = 0; j < VECTOR; j++)
                sums[j] = multiply_add(unpack(vectors[i].words[j / 2], j % 2), weights[i], sums[j]);
    }

    WideVector result;
#pragma unroll
    for (u32 i = 0; i < VECTOR / 2; i++)
        result.words[i] = pack(sums + 2 * i);
    result.store(params.y.data + token * params.y.row_stride + col, elements_from(params, col) * sizeof(Out));
}
