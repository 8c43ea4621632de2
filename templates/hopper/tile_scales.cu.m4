// ==== Tile scales: each atom has its own, and they travel beside the pipeline ====

// One scale covers X_SCALE_ROWS rows of X. An atom has an entry for every X_GRAIN rows of a tile, which
// never straddle two blocks. Likewise for Y. Weights may have none, and then 0 rows.
constexpr u32 X_SCALE_ROWS = GM_X_SCALE_ROWS, X_GRAIN = GM_X_GRAIN;
constexpr u32 Y_SCALE_ROWS = GM_Y_SCALE_ROWS, Y_GRAIN = GM_Y_GRAIN;
constexpr u32 X_ENTRIES = TILE_ROWS / X_GRAIN, Y_ENTRIES = TILE_COLS / Y_GRAIN;
constexpr u32 ATOM_ENTRIES = GM_ATOM_ENTRIES; // padded, so that the copies below have no bank conflicts

// A sector of row-major scales serves eight atoms, and the L1 is too small to keep one for every row. So
// the scales of several k-blocks are copied at once, which is why they have more slots than there are stages.
constexpr u32 SCALE_K_BLOCKS = SCALE_SLOTS - STAGES + 1;

DEVICE Shared x_entries(u32 slot, u32 atom) { return SHARED(tile_scales) + 4 * (slot * Y_ATOMS + atom) * ATOM_ENTRIES; }

DEVICE Shared y_entries(u32 slot, u32 atom) { return x_entries(slot, atom) + 4 * X_ENTRIES; }

// A lane's part in the copy: one of eight atoms, and every fourth entry of it. It goes word by word rather
// than by TMA, so that scales may have any strides and alignment. Rows from `end` on get zeros.
template <u32 ENTRIES, u32 GRAIN, u32 SCALE_ROWS>
DEVICE void copy_entries(Shared to, StridedMatrix<const float> scales, u32 origin, u32 end, u32 column, u32 lane) {
    const u32 first = lane / 8, first_row = origin + first * GRAIN, rows_left = end - min_u32(first_row, end);
    const float *from = scales.data + column * scales.column_stride;
    if constexpr (SCALE_ROWS == 1) {
        from += first_row * scales.row_stride;
#pragma unroll 4
        for (u32 i = 0; i < ENTRIES; i += 4, from += 4 * scales.row_stride)
            copy_word(to + 4 * (first + i), from, i < rows_left);
    } else {
#pragma unroll 1
        for (u32 i = 0; first + i < ENTRIES; i += 4)
            copy_word(to + 4 * (first + i), from + (first_row + i * GRAIN) / SCALE_ROWS * scales.row_stride,
                      i * GRAIN < rows_left);
    }
}

GM_IF(GM_GATED && GM_X_SCALE_ROWS && GM_Y_SCALE_ROWS)
// The same for the two halves of B's tile.
template <u32 ENTRIES, u32 GRAIN, u32 SCALE_ROWS>
DEVICE void copy_halves(Shared to, StridedMatrix<const float> scales, u32 origin, u32 end, u32 column, u32 lane) {
#pragma unroll 1
    for (u32 entry = 0; entry < ENTRIES; entry += ENTRIES / 2)
        copy_entries<ENTRIES / 2, GRAIN, SCALE_ROWS>(to + 4 * entry, scales, gated_row(origin, entry * GRAIN), end, column, lane);
}

GM_END
m4_dnl GM_COPY_SCALES(X, x, row), alone at the margin.
m4_define(«GM_COPY_SCALES», «m4_ifelse(GM_$1_SCALE_ROWS, 0, , «    m4_ifelse(GM_$1_GATED, 1, copy_halves, copy_entries)<$1_ENTRIES, $1_GRAIN, $1_SCALE_ROWS>($2_entries(slot, atom), params.GM_$1_NAME«»_block_scales, work.$3,
                                                   within_k ? work.$3_end : 0, column, lane);
»)m4_dnl»)m4_dnl
DEVICE void copy_scales(const Params &params, Work work, u32 k_block, u32 first_slot, u32 lane) {
    const u32 ahead = lane % 8 / Y_ATOMS, atom = lane % 8 % Y_ATOMS, column = k_block * Y_ATOMS + lane % 8;
    if (ahead >= SCALE_K_BLOCKS || k_block + ahead >= work.k_end)
        return;
    const u32 slot = (first_slot + ahead) % SCALE_SLOTS;
    const bool within_k = column < ceil_div(params.k, 128);
GM_COPY_SCALES(X, x, row)
GM_COPY_SCALES(Y, y, col)
}

// A whole warp follows the producer through the pipeline.
DEVICE void load_tile_scales(const Params &params, const Scheduler &scheduler, Pipeline &pipeline, u32 lane) {
    const Work work = scheduler.work();
#pragma unroll 1
    for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
        pipeline.wait_empty();
        if ((k_block - work.k_begin) % SCALE_K_BLOCKS == 0)
            copy_scales(params, work, k_block, pipeline.scale_slot, lane);
        barrier_arrive_after_copies(pipeline.full());
    }
}
GM_APPEND(«GM_SCALE_LOADS», load_tile_scales)

// The scales of a thread's values in COLS columns of one MMA tile. Repeated entries share a register.
template <u32 COLS> struct AtomScales {
    float x[2], y[COLS / 4];

    DEVICE void load(Pipeline pipeline, u32 atom, u32 m, u32 col, Place place) {
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
            const u32 row = place.warp_row(m) + (X_GRAIN == 1 ? place.value_row(2 * i) : 0);
            x[i] = X_SCALE_ROWS ? load_shared<float>(x_entries(pipeline.scale_slot, atom) + 4 * (row / X_GRAIN)) : 1;
        }
#pragma unroll
        for (u32 i = 0; i < COLS / 4; i++) {
            const u32 within = Y_GRAIN == 1 ? place.value_col(i / 2 * 4 + i % 2) : i / 2 * 8;
            y[i] = Y_SCALE_ROWS ? load_shared<float>(y_entries(pipeline.scale_slot, atom) + 4 * ((col + within) / Y_GRAIN)) : 1;
        }
    }

    DEVICE float of_value(u32 i) const { return x[i / 2 % 2] * y[i / 4 * 2 + i % 2]; }
};

