// ==== Halves: a gated tile has gate rows of Y, and then the up rows that go with them ====

constexpr u32 HALF_COLS = TILE_COLS / 2;

// The row of Y that gives a column of the tile. Past the end of a half of Y it repeats that half's last.
DEVICE u32 gate_or_up_row(Work work, u32 col) {
    const u32 half = work.col_end / 2, row = work.col / 2 + col % HALF_COLS;
    return (col < HALF_COLS ? 0 : half) + (half % HALF_COLS == 0 ? row : min_u32(row, half - 1));
}

