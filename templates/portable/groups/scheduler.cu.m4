m4_define(«GM_TABLE», «m4_ifelse(GM_GROUP_TABLE_BYTES, 0, «ceil_div(params.m, TILE_ROWS)», «SHARED(group_table)»)»)m4_dnl
// The tiles are numbered group after group, so neighbouring blocks read the same matrix of Y.
struct Scheduler {
    const Params &params;
    GroupTable<TILE_ROWS> table = {GM_TABLE};
    u32 across = ceil_div(params.n, TILE_COLS);
    u32 index = 0, group = 0;

    DEVICE u32 tiles() const { return table.spans_through(GROUPS - 1) * across; }

    // Finds the block's first tile. The grid suits any offsets or counts, so there may be none.
    DEVICE bool start([[maybe_unused]] Place place) {
GM_IF(GM_GROUP_TABLE_BYTES)
        if (place.warp == 0)
            table.fill<LANES>(params, place.lane);
        sync_block();
GM_END
        const u32 busy_blocks = min_u32(block_count(), tiles());
        return block_index() < busy_blocks && seek(first_index(busy_blocks));
    }

    // Moves on to that tile, if it exists.
    DEVICE bool seek(u32 tile) {
        if (tile >= tiles())
            return false;
        index = tile;
        group = table.find(tile / across, group);
        return true;
    }

    // The GEMM of the present tile's group.
    DEVICE Params view() const {
        const Group present = table.group(params, group);
        return m4_ifelse(GM_K_GROUPS, 1, «cut_k(params_of(params, present), present)», «params_of(params, present)»);
    }

    // The present tile, which begins inside that GEMM and has all of its K.
    DEVICE Work work() const {
        const Group present = table.group(params, group);
        const u32 down = ceil_div(present.rows, TILE_ROWS), k_blocks = ceil_div(present.k_end - present.k_begin, TILE_K);
        const Tile tile = place_in_strips(index - table.spans_before(group) * across, down, across);
        return {tile.row * TILE_ROWS, tile.col * TILE_COLS, present.rows, params.n, 0, k_blocks};
    }

GM_IF(GM_PERSISTENT)
    // Persistent: the grid just fills the GPU, and its blocks take the tiles in turn.
    DEVICE bool advance() { return seek(index + block_count()); }
GM_ELSE
    // Non-persistent: the grid has a block for every tile.
    DEVICE bool advance() { return false; }
GM_END
};

