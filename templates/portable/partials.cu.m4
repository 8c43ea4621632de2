// ==== Output: a tile's sums over one range of K, in the workspace ====

// The workspace has a matrix like D for each range, one below the other. Their rows end with a whole run.
DEVICE float *partial_row(const Params &params, u32 split, u32 row) {
    return params.partials.data + (split * params.m + row) * params.partials.row_stride;
}

struct Output {
    const Params &params;
    Place place;

    DEVICE void store(const Held<float> &values, SplitWork work) const {
#pragma unroll
        for (u32 i = 0; i < HELD_ROWS; i++) {
            const u32 row = work.row + held_row(place, i);
            if (work.row_end % TILE_ROWS != 0 && row >= work.row_end)
                continue;
#pragma unroll
            for (u32 j = 0; j < HELD_COLS; j += RUN) {
                const u32 col = work.col + held_col(place, j);
                Floats<RUN> run;
                memcpy(&run, &values[i][j], sizeof run);
                if (work.col_end % TILE_COLS == 0 || col < work.col_end)
                    store_global(reinterpret_cast<Floats<RUN> *>(partial_row(params, work.split, row) + col), run);
            }
        }
    }
};

