GM_IF(GM_EXPAND && GM_X_BLOCK_K)
// ==== Row scales: the block scales of narrow weights, straight from global memory ====

// A scale covers BLOCK_K of a row. The four lanes that share a row read a round of its scales, HELD each,
// while the round before is in use. Scales may have any layout and alignment, but where a RUN of them
// makes an aligned word, one load takes it.
constexpr u32 BLOCK_K = GM_X_BLOCK_K;
constexpr u32 HELD = GM_HELD_SCALES;
constexpr u32 STEP_LANES = STEP_K / BLOCK_K / HELD, ROUND_STEPS = 4 / STEP_LANES;

using Run = GM_SCALE_RUN;
constexpr u32 RUN = sizeof(Run);

// Pairs of bf16: the scales of a lane's upper row and of its lower one.
using RoundScales = u32[BANDS][HELD];

// Two scales' bytes, one at the bottom of each half, as what multiplies the decoded codes.
DEVICE u32 decode_scales(u32 bytes) {
GM_IF(GM_X_IS_MX && GM_X_IS_FP8)
    // 0 means 2^-127 and 255 NaN. In bf16, both have the top bit of the mantissa set.
    const u32 at_an_end = (~(bytes + BOTH * 255) | (bytes + BOTH)) & BOTH << 8;
    return bytes << 7 | at_an_end >> 2;
GM_END
GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
    return lesser_halves(bytes + BOTH * REBIAS, BOTH * 254) << 7;
GM_END
GM_IF(!GM_X_IS_MX)
    return multiply_bf16_pairs(e4m3_pair_to_bf16(u16(bytes | bytes >> 8)), BOTH * (127 + REBIAS - SHORTFALL) << 7);
GM_END
}

GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
constexpr u32 ONES = BOTH * 127 << 7;

// A second factor, for scales that bf16 cannot hold with REBIAS: 1 for most, and NaN for the byte 255.
DEVICE u32 excess_of(u32 bytes) {
    const u32 exponents = bytes + BOTH * REBIAS - (decode_scales(bytes) >> 7);
    return (ONES + (exponents << 7)) | ((bytes + BOTH) >> 8 & BOTH) * 0x7FC0;
}

GM_END
// The scales of a lane's two rows in each band.
struct RowScales {
    BlockScales<u8> matrix;
    Extents extents;
    Place place;
    const u8 *rows[2 * BANDS] = {};
    u32 next[2 * BANDS][HELD] = {}; // as loaded: a byte in each, or a run in every RUN-th
    RoundScales present = {};
GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
    RoundScales excess = {};
    bool has_excess = false; // in any lane of the warp
GM_END
    u32 first_lane = 0; // of the four, that holds the present step's scales

    DEVICE u32 columns() const { return ceil_div(extents.k, BLOCK_K); }

    DEVICE bool in_runs() const {
GM_IF(GM_BLOCKED_SCALES)
        return columns() % RUN == 0;
GM_ELSE
        return matrix.column_stride == 1 && (u64(matrix.data) | matrix.row_stride | columns()) % RUN == 0;
GM_END
    }

    // Past an edge it repeats the last scales, which there multiply zeros.
    template <class Word> DEVICE void fetch_words(u32 step) {
        constexpr u32 COUNT = sizeof(Word);
#pragma unroll
        for (u32 i = 0; i < HELD; i += COUNT) {
            const u32 column = lesser((step * STEP_LANES + place.lane % 4) * HELD + i, columns() - COUNT);
GM_IF(GM_BLOCKED_SCALES)
            const i64 offset = blocked_offset(0, column, 0);
GM_ELSE
            const i64 offset = COUNT > 1 ? column : column * matrix.column_stride;
GM_END
#pragma unroll
            for (u32 row = 0; row < 2 * BANDS; row++)
                next[row][i] = load_global(reinterpret_cast<const Word *>(rows[row] + offset));
        }
    }

    DEVICE void fetch_round(u32 step) {
        if (in_runs())
            fetch_words<Run>(step);
        else
            fetch_words<u8>(step);
    }

    DEVICE void begin_tile(const Schedule &schedule) {
#pragma unroll
        for (u32 i = 0; i < 2 * BANDS; i++) {
            const u32 row = lesser(schedule.tile().row + place.warp_row(i / 2) + place.value_row(2 * i),
                                   extents.rows - 1);
GM_IF(GM_BLOCKED_SCALES)
            rows[i] = matrix.data + blocked_offset(row, 0, columns());
GM_ELSE
            rows[i] = matrix.data + row * matrix.row_stride;
GM_END
        }
        if (schedule.first_step < schedule.end_step)
            fetch_round(schedule.first_step);
    }

    DEVICE u32 fetched(u32 row, u32 i) const {
        return (in_runs() ? next[row][i - i % RUN] >> i % RUN * 8 : next[row][i]) & 0xFF;
    }

    // At the start of a round, decodes its scales and fetches the next round's.
    DEVICE void begin_step(u32 step, const Schedule &schedule) {
        first_lane = (step - schedule.first_step) % ROUND_STEPS * STEP_LANES;
        if (first_lane > 0)
            return;
GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
        bool any_excess = false;
GM_END
#pragma unroll
        for (u32 band = 0; band < BANDS; band++)
#pragma unroll
            for (u32 i = 0; i < HELD; i++) {
                const u32 bytes = fetched(2 * band, i) | fetched(2 * band + 1, i) << 16;
                present[band][i] = decode_scales(bytes);
GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
                excess[band][i] = excess_of(bytes);
                any_excess |= excess[band][i] != ONES;
GM_END
            }
GM_IF(GM_X_IS_MX && !GM_X_IS_FP8)
        has_excess = in_any_lane(any_excess);
GM_END
        fetch_round(step + ROUND_STEPS);
    }

    // The upper row's scale and the lower row's, for one of the step's blocks.
    DEVICE u32 of_block(const RoundScales &round, u32 band, u32 block) const {
        return read_in_quad(round[band][block % HELD], first_lane + block / HELD);
    }
};

GM_END
