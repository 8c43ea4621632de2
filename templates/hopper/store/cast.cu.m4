// ==== Store: codes and scales, straight from registers ====

// The four lanes of a quad share a row. Each has two codes of every eight columns, here of 32 columns in
// `low` and `high`. Afterwards lane i of the quad has all of the i-th eight.
DEVICE void transpose_in_quad(u32 &low, u32 &high, u32 lane) {
    const bool upper = lane & 2, odd = lane & 1;
    const u32 other = lane_xor(upper ? low : high, 2);
    const u32 first = upper ? other : low, second = upper ? high : other;
    const u32 kept = permute_bytes(first, second, odd ? 0x7632 : 0x5410);
    const u32 taken = lane_xor(permute_bytes(first, second, odd ? 0x5410 : 0x7632), 1);
    low = permute_bytes(kept, taken, odd ? 0x1054 : 0x5410);
    high = permute_bytes(kept, taken, odd ? 0x3276 : 0x7632);
}

// The columns that are cast together.
constexpr u32 CAST_COLS = m4_ifelse(m4_eval(GM_BLOCK && !GM_SHARES_AMAX), 1, BLOCK, GM_RESULT_COLS);

struct Output {
    const Params &params;
    Place place;
GM_IF(GM_SHARES_AMAX)
    u32 tiles = 0; // stored so far
GM_END

    // It holds nothing back for the main loop to send.
    DEVICE void send_held(u32) const {}

    // The first of CAST_COLS values in one of the thread's rows. They are pairs, four apart.
    static DEVICE const float *values_of(const Results &results, u32 held_row, u32 col) {
        return &results[held_row / 2][held_row % 2 * 2 + col / 2];
    }

    DEVICE Position position_of(Work work, u32 held_row, u32 col) const {
        return {params, work.row + place.warp_row(held_row / 2) + place.value_row(held_row % 2 * 2), work.col + col};
    }

GM_IF(GM_BLOCK)
    DEVICE u32 amax_of(const float *values, Position at) const {
        u32 amax = 0;
#pragma unroll
        for (u32 pair = 0; pair < CAST_COLS / 8; pair++)
#pragma unroll
            for (u32 i = 4 * pair; i < 4 * pair + 2; i++)
                amax = max_u32(amax, magnitude_at(values[i], {params, at.row, at.col + place.value_col(i)}));
        amax = max_u32(amax, lane_xor(amax, 1));
        return max_u32(amax, lane_xor(amax, 2));
    }

    DEVICE Scale stored_scale(u32 amax, Position at) const {
        const Scale scale = block_scale_for(amax);
        if (place.lane % 4 == 0 && (CAST_COLS == BLOCK || at.col % BLOCK == 0))
            store_block_scale(scale, at);
        return scale;
    }

GM_END
    DEVICE void cast(const float *values, Scale scale, Position at) const {
#pragma unroll
        for (u32 col = 0; col < CAST_COLS; col += 32) {
            const float *x = values + col / 2;
            u32 low = encode_results(x[0], x[1], x[4], x[5], scale);
            u32 high = encode_results(x[8], x[9], x[12], x[13], scale);
            transpose_in_quad(low, high, place.lane);
            store_eight_codes(low, high, {params, at.row, at.col + col + place.lane % 4 * 8});
        }
    }

    DEVICE void store(const Results &results, Work work) {
GM_IF(GM_SHARES_AMAX)
        RowAmaxes amaxes = {};
#pragma unroll
        for (u32 held_row = 0; held_row < 2 * MMA_TILES; held_row++)
            amaxes.values[held_row] = amax_of(values_of(results, held_row, 0), position_of(work, held_row, 0));
        share_amaxes(amaxes, tiles++, place);
GM_END
#pragma unroll
        for (u32 held_row = 0; held_row < 2 * MMA_TILES; held_row++)
#pragma unroll
            for (u32 col = 0; col < GM_RESULT_COLS; col += CAST_COLS) {
                const float *values = values_of(results, held_row, col);
                const Position at = position_of(work, held_row, col);
                cast(values, m4_ifelse(GM_BLOCK, 0, given_scale(params), «stored_scale(m4_ifelse(GM_SHARES_AMAX, 1, amaxes.values[held_row], «amax_of(values, at)»), at)»), at);
            }
    }

    DEVICE void finish() const {}
};

