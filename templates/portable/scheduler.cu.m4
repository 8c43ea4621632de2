m4_dnl GM_WORKS: how many there are, for all blocks together.
m4_define(«GM_WORKS», «down * across«»m4_ifelse(GM_SPLITS, 1, , « * SPLITS»)»)m4_dnl
struct Scheduler {
    const Params &params;
    u32 down = ceil_div(params.m, TILE_ROWS), across = ceil_div(params.n, TILE_COLS);
    u32 index = GM_FIRST_INDEX(«GM_WORKS»);

GM_IF(GM_SPLITS > 1)
    // The present tile and range. Neighbours have the same range, so they read the same part of X.
    DEVICE SplitWork work() const {
        const u32 split = index / (down * across), k_blocks = ceil_div(params.k, TILE_K);
        const u32 k_begin = k_blocks * split / SPLITS, k_end = k_blocks * (split + 1) / SPLITS;
        const Tile tile = place_in_strips(index % (down * across), down, across);
        return {{tile.row * TILE_ROWS, tile.col * TILE_COLS, params.m, params.n, k_begin, k_end}, split};
    }
GM_ELSE
    // The present tile, which begins inside the matrix. It has all of K.
    DEVICE Work work() const {
        const Tile tile = place_in_strips(index, down, across);
        return {tile.row * TILE_ROWS, tile.col * TILE_COLS, params.m, params.n, 0, ceil_div(params.k, TILE_K)};
    }
GM_END

GM_IF(GM_PERSISTENT)
    // Persistent: the grid just fills the GPU, and its blocks take the tiles in turn.
    DEVICE bool advance() {
        index += block_count();
        return index < GM_WORKS;
    }
GM_ELSE
    // Non-persistent: the grid has a block for every tile.
    DEVICE bool advance() { return false; }
GM_END
};

