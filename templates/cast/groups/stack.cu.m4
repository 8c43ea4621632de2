// ==== Stack: each group has an equal part of the grid, and a view of its own matrices ====

constexpr u32 GROUPS = GM_GROUPS;

DEVICE u32 blocks_per_group() { return block_count() / GROUPS; }

DEVICE u32 own_group() { return block_index() / blocks_per_group(); }

DEVICE u32 block_in_group() { return block_index() % blocks_per_group(); }

// The Params of that group, as if it were alone: each stacked buffer begins at its part.
DEVICE Params params_of(Params params, [[maybe_unused]] i64 group) {
    [[maybe_unused]] const u32 rows = params.rows, cols = params.cols;
GM_FOR_EACH(«GM_STACKED_VIEWS», «    params.$1 += group * $2 * params.$3;»)
    return params;
}

m4_define(«GM_ARGUMENT», «all»)m4_dnl
m4_define(«GM_ENTER_GROUP», «    const Params params = params_of(all, own_group());»)m4_dnl
m4_define(«GM_BLOCK_INDEX», «block_in_group()»)m4_dnl
m4_define(«GM_BLOCK_COUNT», «blocks_per_group()»)m4_dnl
