// ==== Sort: many pairs are counted a chunk at a time, and then the chunks' counts are summed ====

constexpr u32 CHUNK_TOKENS = THREADS / TOP_K;

// How many pairs go to that expert or an earlier one: in that chunk and, after the scan, in those before it.
DEVICE u32 *count_at(const Params &params, u32 expert, u32 chunk) {
    return params.counts.data + expert * params.counts.row_stride + chunk;
}

// A block has a chunk, and a thread a pair. It leaves in `positions` the pair's place within its chunk.
KERNEL(THREADS, 2) gemmill_route_sort(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    const u32 chunk = block_index(), pair = thread_index(), first_token = chunk * CHUNK_TOKENS;
    const u32 pairs = min_u32(params.rows - first_token, CHUNK_TOKENS) * TOP_K;
    stage_keys<THREADS>(params, first_token, pairs);
    if (pair < pairs)
        store_global(position_of(params, first_token + pair / TOP_K, pair % TOP_K), count_below<1>(staged_key(pair), pairs));
    for (u32 expert = thread_index(); expert < EXPERTS; expert += THREADS)
        store_global(count_at(params, expert, chunk), count_below<1>(key_after(expert), pairs));
}

// A warp sums one expert's counts along the chunks. Their total is where its rows end.
KERNEL(THREADS, 1) gemmill_route_scan(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    constexpr u32 EACH = 8;
    const u32 expert = block_index() * WARPS + warp_index(), lane = thread_index() % LANES;
    const u32 chunks = ceil_div(params.rows, CHUNK_TOKENS);
    if (expert >= EXPERTS)
        return;
    u32 total = 0;
    for (u32 start = 0; start < chunks; start += LANES * EACH) {
        const u32 first = start + lane * EACH;
        u32 through[EACH], sum = 0, before = total;
#pragma unroll
        for (u32 i = 0; i < EACH; i++)
            through[i] = sum += first + i < chunks ? load_global(count_at(params, expert, first + i)) : 0;
#pragma unroll
        for (u32 apart = 1; apart < LANES; apart *= 2) {
            const u32 other = lane_xor(sum, apart);
            before += lane & apart ? other : 0;
            sum += other;
        }
#pragma unroll
        for (u32 i = 0; i < EACH; i++)
            if (first + i < chunks)
                store_global(count_at(params, expert, first + i), before + through[i]);
        total += sum;
    }
    if (lane == 0)
        store_global(params.offsets + expert, total);
}

// Before a pair come some of its own chunk; those of earlier chunks, up to its expert; and those of later
// chunks that have an earlier expert.
DEVICE u32 sorted_row(const Params &params, u32 token, u32 slot) {
    const u32 expert = expert_of(params, token, slot), chunk = token / CHUNK_TOKENS;
    const u32 within = load_global(position_of(params, token, slot));
    if (expert == EXPERTS)
        return NO_ROW;
    const u32 earlier = chunk ? load_global(count_at(params, expert, chunk - 1)) : 0;
    const u32 later = expert ? load_global(params.offsets + expert - 1) - load_global(count_at(params, expert - 1, chunk)) : 0;
    return within + earlier + later;
}

