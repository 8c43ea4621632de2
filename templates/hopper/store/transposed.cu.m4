// ==== Store: a swapped tile is transposed in shared memory, and then finished along D's rows ====

// A gate and its up value, or the values under one scale, lie in different warps here. So the tile's columns
// go through shared memory, LINES at a time, and each thread takes back an octet of one. Finding a scale takes
// long, so with more lines it takes two of the same block.
constexpr u32 LINES = GM_TRANSPOSED_LINES, TAKEN = LINES > 16 && !GM_SHARES_AMAX ? 16 : 8;
constexpr u32 LINE_WORDS = TILE_ROWS + 4; // padded against bank conflicts
constexpr u32 HALVES = m4_eval(1 + GM_GATED), LINE_THREADS = TILE_ROWS / HALVES / TAKEN;

DEVICE Shared transposed_at(u32 line, u32 row) { return SHARED(transposed) + 4 * (line * LINE_WORDS + row); }

// Four results of a line, from that one on.
DEVICE void read_results(float *x, u32 line, u32 first) {
GM_IF(GM_INTERLEAVED)
#pragma unroll
    for (u32 i = 0; i < 4; i += 2) {
        const Floats<4> four = load_shared<Floats<4>>(transposed_at(line, 2 * (first + i)));
        x[i] = GM_GATE«»(four.values[0], four.values[1]);
        x[i + 1] = GM_GATE«»(four.values[2], four.values[3]);
    }
GM_ELSE
    const Floats<4> four = load_shared<Floats<4>>(transposed_at(line, first));
GM_IF(GM_GATED)
    const Floats<4> up = load_shared<Floats<4>>(transposed_at(line, TILE_ROWS / 2 + first));
GM_END
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        x[i] = m4_ifelse(GM_GATED, 1, «GM_GATE«»(four.values[i], up.values[i])», four.values[i]);
GM_END
}

struct Output {
    const Params &params;
    Place place;
GM_IF(GM_SHARES_AMAX)
    u32 exchanges = 0; // of this warp, so far
GM_END

    // It holds nothing back for the main loop to send.
    DEVICE void send_held(u32) const {}

    DEVICE void finish_lines(u32 count, u32 d_row, u32 d_col) {
#pragma unroll 1
        for (u32 thread = place.warp * 32 + place.lane; thread < count * LINE_THREADS; thread += TILE_WARPS * 32) {
            const u32 line = thread / LINE_THREADS, within = thread % LINE_THREADS;
            const u32 first = within / 8 * 8 * TAKEN + within % 8 * 8;
            float x[TAKEN];
#pragma unroll
            for (u32 i = 0; i < TAKEN; i += 4) {
                const u32 row = octet_at<TAKEN>({params, line, first}, i).col;
                read_results(&x[i], line, row);
            }
            const Position at = {params, d_row + line, d_col + first};
            finish_octet(x, at);
GM_IF(GM_SHARES_AMAX)
            RowAmaxes amaxes = {{octet_amax<BLOCK / 2>(x, at)}};
            share_amaxes(amaxes, exchanges++, place);
            cast_octet_under(amaxes.values[0], x, at);
GM_END
        }
    }

    DEVICE void store(const Results &results, Work work) {
#pragma unroll
        for (u32 col = 0; col < TILE_COLS; col += LINES) {
            const u32 count = min_u32(LINES, TILE_COLS - col);
            sync_warps<TILE_WARPS>();
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
                for (u32 i = 0; i < LINES / 2; i++)
                    if (i < count / 2)
                        store_shared(transposed_at(place.value_col(i), place.warp_row(m) + place.value_row(i)), results[m][col / 2 + i]);
            sync_warps<TILE_WARPS>();
            finish_lines(count, work.col + col, work.row / HALVES);
        }
    }

    DEVICE void finish() const {}
};

