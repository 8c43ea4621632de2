// ==== Halves: for a gated activation, a tile has gate rows of B and then as many up rows ====

// Tiles are placed as if B were stored so. This is the row that is the i-th of the tile at `origin`. Past the
// end of the gate rows it gives up rows, whose results lie outside D.
DEVICE u32 gated_row(u32 origin, u32 i) {
    constexpr u32 HALF = GM_B_TILE / 2, UP = GM_UP_ROW;
    return origin / 2 + i % HALF + i / HALF * UP;
}

