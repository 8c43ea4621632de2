// ==== Scheduler: which tiles, and which k-blocks of them, a block computes ====

// Every role of a block walks its own copy.
struct Scheduler {
    const Params &params;
    u32 down = ceil_div(params.GM_ROWS, GM_SPAN«»_ROWS);
    u32 across = ceil_div(params.GM_COLS, GM_SPAN«»_COLS);
    u32 index = GM_UNIT«»_index();
    u32 done = 0; // tiles, which give barriers their parity

    // What all of the block's tiles have in common: the matrix's ends, the range of K, and any offset in a cluster.
GM_IF(GM_CLUSTERED)
    Work origin = ClusterPlace().share_of({0, 0, params.GM_ROWS, params.GM_COLS, 0, ceil_div(params.k, TILE_K)});
GM_ELSE
    Work origin = {0, 0, params.GM_ROWS, params.GM_COLS, 0, ceil_div(params.k, TILE_K)};
GM_END

    // The present tile. Unless it is pulled in, it may lie wholly outside the matrix.
    DEVICE Work work() const {
        const Tile tile = place_in_strips(index, down, across);
        Work work = origin;
        work.row += tile.row * GM_SPAN«»_ROWS;
        work.col += tile.col * GM_SPAN«»_COLS;
GM_IF(GM_PULLS_ROWS_IN || GM_PULLS_COLS_IN)
        // TMA takes several times longer to fill a row with zeros than to load one. So a tile that would
        // cross an edge is pulled in. It then overlaps its neighbour, and both store the same bits there.
GM_END
m4_define(«GM_PULL_IN», «m4_ifelse($1, 1, «        work.$2 = min_u32(work.$2, max_u32(work.$2_end, $3) - $3);
»)m4_dnl»)m4_dnl
GM_PULL_IN(GM_PULLS_ROWS_IN, row, TILE_ROWS)
GM_PULL_IN(GM_PULLS_COLS_IN, col, TILE_COLS)
        return work;
    }

GM_IF(GM_PERSISTENT)
    // Persistent: the grid just fills the GPU, and takes the tiles in turn.
    DEVICE bool is_last() const { return index + GM_UNIT«»_count() >= down * across; }

    DEVICE bool advance() {
        index += GM_UNIT«»_count();
        done++;
        return index < down * across;
    }
GM_ELSE
    // Non-persistent: the grid has a block for every tile.
    DEVICE bool is_last() const { return true; }

    DEVICE bool advance() { return false; }
GM_END
};

m4_dnl Every scheduler says: in which Params a tile finds its scales, and its results; where TMA loads it; and where
m4_dnl TMA stores one. Only groups make these differ.
m4_define(«GM_VIEW», «$1»)m4_define(«GM_RESULT_PARAMS», params)m4_define(«GM_OUTPUT_PARAMS», params)m4_dnl
m4_define(«GM_LOADED_TILE», scheduler.work())m4_define(«GM_STORED», «$1»)m4_dnl
