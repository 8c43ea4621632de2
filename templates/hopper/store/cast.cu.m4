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
constexpr u32 CAST_COLS = m4_ifelse(GM_BLOCK, 0, GM_RESULT_COLS, BLOCK);

struct Output {
    const Params &params;
    Place place;

    // It holds nothing back for the main loop to send.
    DEVICE void send_held(u32) const {}

    // A row's values are pairs, four apart. `at` is the first of its CAST_COLS columns.
    DEVICE Scale scale_of([[maybe_unused]] const float *values, [[maybe_unused]] Position at) const {
GM_IF(GM_BLOCK)
        u32 amax = 0;
#pragma unroll
        for (u32 pair = 0; pair < CAST_COLS / 8; pair++)
#pragma unroll
            for (u32 i = 4 * pair; i < 4 * pair + 2; i++)
                amax = max_u32(amax, magnitude_at(values[i], {params, at.row, at.col + place.value_col(i)}));
        amax = max_u32(amax, lane_xor(amax, 1));
        const Scale scale = block_scale_for(max_u32(amax, lane_xor(amax, 2)));
        if (place.lane % 4 == 0)
            store_block_scale(scale, at);
        return scale;
GM_ELSE
        return given_scale(params);
GM_END
    }

    DEVICE void cast(const float *values, Position at) const {
        const Scale scale = scale_of(values, at);
#pragma unroll
        for (u32 col = 0; col < CAST_COLS; col += 32) {
            const float *x = values + col / 2;
            u32 low = encode_results(x[0], x[1], x[4], x[5], scale);
            u32 high = encode_results(x[8], x[9], x[12], x[13], scale);
            transpose_in_quad(low, high, place.lane);
            store_eight_codes(low, high, {params, at.row, at.col + col + place.lane % 4 * 8});
        }
    }

    DEVICE void store(const Results &results, Work work) const {
#pragma unroll
        for (u32 held_row = 0; held_row < 2 * MMA_TILES; held_row++) {
            const u32 m = held_row / 2, first = held_row % 2 * 2;
            const u32 row = work.row + place.warp_row(m) + place.value_row(first);
#pragma unroll
            for (u32 col = 0; col < GM_RESULT_COLS; col += CAST_COLS)
                cast(&results[m][first + col / 2], {params, row, work.col + col});
        }
    }

    DEVICE void finish() const {}
};

