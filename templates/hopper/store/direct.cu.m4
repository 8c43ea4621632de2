// ==== Store: straight from registers, for narrow tiles and for rows that TMA cannot write ====

struct Output {
    const Params &params;
    Place place;

    // It holds nothing back for the main loop to send.
    DEVICE void send_held(u32) const {}

    DEVICE void store(const Results &results, Work work) const {
GM_IF(GM_SWAP)
        const i64 row_stride = 1, col_stride = params.d.row_stride;
GM_ELSE
        const i64 row_stride = params.d.row_stride, col_stride = 1;
GM_END
        const u32 first_col = work.col + place.value_col(0);
        const u32 cols_left = work.col_end - min_u32(first_col, work.col_end);
#pragma unroll
        for (u32 held_row = 0; held_row < 2 * MMA_TILES; held_row++) {
            const u32 m = held_row / 2, first = held_row % 2 * 2;
            const u32 row = work.row + place.warp_row(m) + place.value_row(first);
            if (row >= work.row_end)
                continue;
            Out *to = params.d.data + row * row_stride + first_col * col_stride;
#pragma unroll
            for (u32 col = 0; col < GM_RESULT_COLS; col += 8, to += 8 * col_stride) {
                if (col < cols_left)
                    store_global(to, narrow(results[m][first + col / 2]));
                if (col + 1 < cols_left)
                    store_global(to + col_stride, narrow(results[m][first + col / 2 + 1]));
            }
        }
    }

    DEVICE void finish() const {}
};

