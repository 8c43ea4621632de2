// ==== Output: a tile of D, by way of shared memory ====

// A gate and its up, or the values that share a scale, lie in different warps. So the tile passes through
// the stages, which are idle by now, and comes back as octets. Each warp gives 16 rows at a time.
constexpr u32 STAGED_ROWS = 16 * WARPS_DOWN;
constexpr u32 STAGED_ROW_BYTES = GM_STAGED_ROW_BYTES;
static_assert(STAGED_ROWS * STAGED_ROW_BYTES <= STAGES * STAGE_BYTES);

// The tile's part of a row of D.
constexpr u32 D_COLS = m4_ifelse(GM_HALVES, 2, HALF_COLS, GM_GATED, 1, TILE_COLS / 2, TILE_COLS);
constexpr u32 ROW_OCTETS = D_COLS / 8;

// Vectors of four floats are permuted within each eight, to spread them over the banks. Lanes write together
GM_IF(GM_INTERLEAVED)
// in eight rows, in four even ones or in two adjacent ones, and read every fourth vector of a row.
GM_ELSE
// in eight rows, in four even ones or in two adjacent ones, and read every second vector of a row.
GM_END
DEVICE Shared staged(u32 row, u32 col) {
    const u32 twist = (row & 6) ^ row % 2 * 5 ^ col / 32 % m4_eval(2 << GM_INTERLEAVED);
    return SHARED(stages) + row * STAGED_ROW_BYTES + (col ^ 4 * twist) * sizeof(float);
}

DEVICE void load_staged(float (&x)[8], u32 row, u32 col) {
#pragma unroll
    for (u32 j = 0; j < 8; j += 4) {
        const Floats<4> vector = load_shared<Floats<4>>(staged(row, col + j));
        memcpy(x + j, &vector, sizeof vector);
    }
}

struct Output {
    const Params &params;
    Place place;

    // Writes what the lane holds of that row of MMA tiles.
    DEVICE void stage(const Held<float> &values, u32 down) const {
#pragma unroll
        for (u32 i = 0; i < LANE_ROWS; i++)
#pragma unroll
            for (u32 j = 0; j < HELD_COLS; j += RUN) {
                Floats<RUN> run;
                memcpy(&run, &values[down * LANE_ROWS + i][j], sizeof run);
                store_shared(staged(place.row / MMA_TILES_DOWN + lane_row(place.lane, i), held_col(place, j)), run);
            }
    }

    // Adjacent threads take adjacent octets. Those that share a scale never straddle a row or a warp.
    DEVICE void finish_staged(Work work, u32 down) const {
#pragma unroll 1
        for (u32 octet = thread_index(); octet < STAGED_ROWS * ROW_OCTETS; octet += THREADS) {
            const u32 row = octet / ROW_OCTETS, col = octet % ROW_OCTETS * 8;
            float x[8];
GM_IF(GM_INTERLEAVED)
            float first[8], second[8];
            load_staged(first, row, 2 * col);
            load_staged(second, row, 2 * col + 8);
            gate_interleaved(x, first, second);
GM_ELSE
            load_staged(x, row, col);
GM_END
GM_IF(GM_HALVES == 2)
            float up[8];
            load_staged(up, row, HALF_COLS + col);
#pragma unroll
            for (u32 j = 0; j < 8; j++)
                x[j] = GM_GATE«»(x[j], up[j]);
GM_END
            const u32 tile_row = (row / 16 * MMA_TILES_DOWN + down) * 16 + row % 16;
            finish_octet(x, {params, work.row + tile_row, first_col(work) + col});
        }
    }

    static DEVICE u32 first_col(Work work) { return work.col«»m4_ifelse(GM_GATED, 1, « / 2»); }

GM_IF(GM_ADDS && GM_CUDA)
    // A thread waits for each octet of C in turn, so the whole tile is asked into the L2 first.
    DEVICE void prefetch_c(Work work) const {
        constexpr u32 LINE_COLS = 128 / sizeof(Out), ROW_LINES = (D_COLS + LINE_COLS - 1) / LINE_COLS;
#pragma unroll 1
        for (u32 line = thread_index(); line < TILE_ROWS * ROW_LINES; line += THREADS) {
            const Position at = {params, work.row + line / ROW_LINES, first_col(work) + line % ROW_LINES * LINE_COLS};
            if (at.is_inside())
                prefetch_global(params.c.data + at.row * params.c.row_stride + at.col);
        }
    }

GM_END
    // The whole block must call it, though only the warps of slice 0 hold results.
    DEVICE void store(Held<float> &values, Work work) const {
GM_IF(GM_EPILOGUE)
        keep_order(); // the vectors would find no registers while the last fragments are held
        if (place.slice == 0)
            apply_epilogue(values, params, work, place);
GM_END
GM_IF(GM_ADDS && GM_CUDA)
        prefetch_c(work);
GM_END
#pragma unroll
        for (u32 down = 0; down < MMA_TILES_DOWN; down++) {
            sync_block();
            if (place.slice == 0)
                stage(values, down);
            sync_block();
            finish_staged(work, down);
        }
    }
};

