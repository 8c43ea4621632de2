// ==== Output: a tile of D, straight from registers ====

struct Output {
    const Params &params;
    Place place;

    DEVICE void store(const Held<float> &values, Work work) const {
#pragma unroll
        for (u32 i = 0; i < HELD_ROWS; i++) {
            const u32 row = work.row + held_row(place, i), first = work.col + held_col(place, 0);
            if (work.row_end % TILE_ROWS != 0 && row >= work.row_end)
                continue;
            Out *start = params.d.data + row * params.d.row_stride + first;
#pragma unroll
            for (u32 j = 0; j < HELD_COLS; j += STORE_COLS) {
                const u32 offset = held_col(place, j) - held_col(place, 0), col = first + offset;
                if (work.col_end % TILE_COLS == 0 || col + STORE_COLS <= work.col_end)
                    store_whole(start + offset, &values[i][j]);
GM_IF(GM_SHORT_STORE)
                else if (col < work.col_end)
                    store_short(start + offset, &values[i][j], work.col_end - col);
GM_END
            }
        }
    }
};

