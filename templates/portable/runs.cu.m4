// ==== Runs: which elements of the tile a lane holds ====

// Y's rows are dealt into shared memory in an order that leaves each lane with runs of RUN adjacent
// columns. So the result is stored wide straight from registers, with no shuffle and no staging.
constexpr u32 RUN = GM_RUN;

DEVICE u32 held_row(Place place, u32 i) {
    return place.row + i / LANE_ROWS * 16 + lane_row(place.lane, i % LANE_ROWS);
}

m4_dnl A row of an MMA tile is shared by this many lanes.
m4_define(«GM_SHARERS», m4_eval(16 / GM_LANE_COLS))m4_dnl
DEVICE u32 held_col(Place place, u32 j) {
    return place.col + (j / RUN * GM_SHARERS + m4_ifelse(GM_SHARERS, 4, lane_quarter, lane_eighth)(place.lane)) * RUN + j % RUN;
}

m4_dnl GM_Y_ROW(col): the row of Y that gives a column of the tile of `work`.
m4_define(«GM_Y_ROW», «m4_ifelse(GM_HALVES, 1, «work.col + $1», «gate_or_up_row(work, $1)»)»)m4_dnl
// The column of the tile that row `slot` of Y in a stage must be, to agree with held_col.
DEVICE u32 dealt_col(u32 slot) {
    const u32 holder = holder_of(slot % 16), j = slot / 16 * GM_LANE_COLS + holder % GM_LANE_COLS;
    return (j / RUN * GM_SHARERS + holder / GM_LANE_COLS) * RUN + j % RUN;
}

