// ==== Finish: the gate and the activation, on the values where wgmma left them ====

// Where value i of a thread's m-th MMA tile lies in D.
DEVICE Position position_of(const Params &params, Work work, u32 m, u32 i, Place place) {
    const u32 row = work.row + place.warp_row(m) + place.value_row(i), col = work.col + place.value_col(i);
    return {params, m4_ifelse(GM_SWAP, 1, «col, row», «row, col»)};
}

GM_IF(GM_GATED)
// The tile's left half has gate rows of B and its right half their up rows, so a thread holds both values of
// each result. The results take the place of the left half.
constexpr u32 RESULT_COLS = TILE_COLS / 2;

DEVICE Work result_tile(Work work) { return {work.row, work.col / 2, work.row_end, work.col_end / 2}; }

GM_END
constexpr u32 RESULT_VALUES = GM_RESULT_COLS / 2;

DEVICE void finish_results(Results &results, const Params &params, Work work, Place place) {
#pragma unroll
    for (u32 i = 0; i < RESULT_VALUES; i++)
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++) {
            const float x = m4_ifelse(GM_GATED, 1, «GM_GATE«»(results[m][i], results[m][RESULT_VALUES + i])», «results[m][i]»);
            results[m][i] = finish_result(x, position_of(params, work, m, i, place));
        }
}
m4_ifelse(m4_eval(GM_GATED || GM_FINISHES), 1, «GM_APPEND(«GM_AFTER_EPILOGUE», finish_results(results, GM_RESULT_PARAMS, GM_RESULT_TILE, place))», «m4_dnl»)

