// ==== Gather: a block reads one token, and writes it to the row of each of its pairs ====

// The first blocks have a warp for each expert, and write the offsets if no sort has.
constexpr u32 OFFSET_BLOCKS = (EXPERTS + WARPS - 1) / WARPS;

DEVICE void count_offsets(const Params &params) {
    const u32 expert = block_index() * WARPS + warp_index(), pairs = params.rows * TOP_K;
    stage_keys<FEW_PAIRS>(params, 0, pairs);
    const u32 end = count_below<LANES>(key_after(expert), pairs);
    if (expert < EXPERTS && thread_index() % LANES == 0)
        store_global(params.offsets + expert, end);
}

DEVICE void publish_row(const Params &params, u32 token, u32 slot, u32 row) {
    store_shared(SHARED(rows) + 4 * slot, row);
    store_global(position_of(params, token, slot), row);
}

// Among few pairs, a warp counts those that come before one of the token's.
DEVICE void count_rows(const Params &params, u32 token) {
    const u32 pairs = params.rows * TOP_K;
    stage_keys<FEW_PAIRS>(params, 0, pairs);
    for (u32 slot = warp_index(); slot < TOP_K; slot += WARPS) {
        const u32 key = staged_key(token * TOP_K + slot), row = count_below<LANES>(key, pairs);
        if (thread_index() % LANES == 0)
            publish_row(params, token, slot, key < UNUSED_KEY ? row : NO_ROW);
    }
}

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_route(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    const bool few = params.rows <= FEW_TOKENS;
    if (block_index() < OFFSET_BLOCKS) {
        if (few)
            count_offsets(params);
        return;
    }

    // The token is on its way while its rows are found.
    const u32 token = block_index() - OFFSET_BLOCKS;
    const Token held(params, token);
    if (few)
        count_rows(params, token);
GM_IF(GM_SORTS)
    else if (thread_index() < TOP_K)
        publish_row(params, token, thread_index(), sorted_row(params, token, thread_index()));
GM_END
    sync_block();

GM_IF(!GM_WEIGHT_INPUT)
    const SortedRow same(held);
GM_END
    for (u32 slot = 0; slot < TOP_K; slot++) {
        const u32 row = load_shared<u32>(SHARED(rows) + 4 * slot);
        if (row != NO_ROW)
            m4_ifelse(GM_WEIGHT_INPUT, 1, «SortedRow(weighted(held, weight_of(params, token, slot)))», «same»).store(params, row);
    }
}
