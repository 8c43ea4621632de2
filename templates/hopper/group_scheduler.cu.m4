// ==== Scheduler for groups: the tiles of the first group, then those of the second, and so on ====
m4_dnl Tokens are the rows of A and D, and lie along the tile's rows or, if it is swapped, its columns.
m4_define(«GM_TOKEN_SIDE», m4_ifelse(GM_SWAP, 1, col, row))m4_define(«GM_WEIGHT_SIDE», m4_ifelse(GM_SWAP, 1, row, col))m4_dnl
m4_define(«GM_BY_SIDE», «m4_ifelse(GM_SWAP, 1, «$2, $1», «$1, $2»)»)m4_dnl

constexpr u32 TOKEN_SPAN = GM_SPAN«»_«»m4_ifelse(GM_SWAP, 1, COLS, ROWS), WEIGHT_SPAN = GM_SPAN«»_«»m4_ifelse(GM_SWAP, 1, ROWS, COLS);

DEVICE GroupTable<TOKEN_SPAN> group_table([[maybe_unused]] const Params &params) {
    return {m4_ifelse(GM_GROUP_TABLE, 1, SHARED(group_table), «ceil_div(params.m, TOKEN_SPAN)»)};
}

// A Work counts within its group, as if that were the whole GEMM.
struct Scheduler {
    const Params &params;
    u32 index = GM_UNIT«»_index();
    u32 done = 0; // tiles, which give barriers their parity
    u32 group_index = 0;
    Tile tile = {};

    DEVICE u32 weight_spans() const { return ceil_div(params.n, WEIGHT_SPAN); }

    DEVICE u32 count() const { return group_table(params).spans_through(GROUPS - 1) * weight_spans(); }

    DEVICE Group group() const { return group_table(params).group(params, group_index); }

    DEVICE Params view() const { return params_of(params, group()); }

    // Finds the tile of the present index, if there is one.
    DEVICE bool locate() {
        if (index >= count())
            return false;
        const auto table = group_table(params);
        group_index = table.find(index / weight_spans(), group_index);
        const u32 before = table.spans_before(group_index), spans = table.spans_through(group_index) - before;
        tile = place_in_strips(index - before * weight_spans(), GM_BY_SIDE(spans, weight_spans()));
        return true;
    }

    DEVICE Work work() const {
        const Group own = group();
        const u32 first = ceil_div(own.k_begin, TILE_K), k_blocks = ceil_div(own.k_end, TILE_K) - first;
        Work work = {tile.row * GM_SPAN«»_ROWS, tile.col * GM_SPAN«»_COLS, GM_BY_SIDE(own.rows, params.n), 0, k_blocks};
GM_IF(GM_CLUSTERED)
        work = ClusterPlace().share_of(work);
GM_END
        work.k_begin += first;
        work.k_end += first;
GM_IF(GM_PULLS_ROWS_IN || GM_PULLS_COLS_IN)
        // The last tile of weights is pulled in, or it would load the next group's.
        work.GM_WEIGHT_SIDE = min_u32(work.GM_WEIGHT_SIDE, max_u32(params.n, GM_B_TILE) - GM_B_TILE);
GM_END
        return work;
    }

    // TMA sees all groups at once. This is the tile among the rows of A and B.
    DEVICE Work loaded() const {
        Work moved = work();
GM_IF(!GM_K_GROUPS)
        moved.GM_TOKEN_SIDE += group().first_row;
        moved.GM_WEIGHT_SIDE += group_index * params.n«»m4_ifelse(GM_HALVED, 1, « * 2»);
GM_END
        return moved;
    }

    // And this is a tile of the group among the rows of C and D.
    DEVICE Work stored(Work work) const {
        work.GM_TOKEN_SIDE += group().first_row;
        work.GM_TOKEN_SIDE«»_end += group().first_row;
        return work;
    }

GM_IF(GM_PERSISTENT)
    DEVICE bool is_last() const { return index + GM_UNIT«»_count() >= count(); }

    DEVICE bool advance() {
        index += GM_UNIT«»_count();
        done++;
        return locate();
    }
GM_ELSE
    DEVICE bool is_last() const { return true; }

    DEVICE bool advance() { return false; }
GM_END
};

// The grid is made for the worst offsets, so a block may find nothing to do. A whole cluster then agrees.
DEVICE bool find_first_tile(Scheduler &scheduler, [[maybe_unused]] Place place) {
GM_IF(GM_GROUP_TABLE)
    if (place.warp == 0)
        group_table(scheduler.params).fill<32>(scheduler.params, place.lane);
    sync_block();
GM_END
    return scheduler.locate();
}
GM_APPEND(«GM_BEFORE_ROLES», if (!find_first_tile(scheduler, place))
        return)

m4_dnl As in hopper/scheduler. A consumer's `view` is of the group whose tile it is finishing.
m4_define(«GM_VIEW», «$2.view()»)m4_define(«GM_RESULT_PARAMS», view)m4_dnl
m4_define(«GM_OUTPUT_PARAMS», m4_ifelse(GM_STAGED, 1, params, view))m4_dnl
m4_define(«GM_LOADED_TILE», scheduler.loaded())m4_define(«GM_STORED», «m4_ifelse(GM_STAGED, 1, «scheduler.stored($1)», «$1»)»)m4_dnl
GM_APPEND(«GM_CONSUMER_LOCALS», [[maybe_unused]] Params view = params)
GM_APPEND(«GM_BEFORE_EPILOGUE», view = scheduler.view())
