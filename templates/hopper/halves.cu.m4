// ==== Halves: for a gated activation, a tile has gate rows of B and then as many up rows ====

// Tiles are placed as if B were stored so. This is the row that is the i-th of the tile at `origin`. Past the
// end of the gate rows it gives up rows, whose results lie outside D.
DEVICE u32 gated_row(u32 origin, u32 i) {
    constexpr u32 HALF = GM_B_TILE / 2, UP = GM_UP_ROW;
    return origin / 2 + i % HALF + i / HALF * UP;
}

// The same where ROWS rows stand for all of a tile's, as those of sparse indices do.
template <u32 ROWS> DEVICE u32 gated_box_row(u32 origin, u32 i) {
    constexpr u32 EACH = GM_B_TILE / ROWS;
    return gated_row(origin * EACH, i * EACH) / EACH;
}

m4_ifelse(GM_SWAP, 1, «m4_define(«GM_X_BOX», «gated_box_row<ROWS>(row, $1)»)»)m4_dnl
m4_dnl Unless blocks share B, its up half is a second box, to load and to prefetch.
m4_ifelse(m4_eval(GM_SWAP && GM_CLUSTER_COLS == 1), 1, «GM_APPEND(«GM_X_UP_BOX», ROWS / 2)»,
          m4_eval(!GM_SWAP && GM_CLUSTER_ROWS == 1), 1, «GM_APPEND(«GM_Y_UP_BOX», TILE_COLS / 2)», «m4_dnl»)
