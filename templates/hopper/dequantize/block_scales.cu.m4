m4_define(«GM_HAS_EXCESS», m4_eval(GM_X_IS_MX && !GM_X_IS_FP8))m4_dnl
// ==== Block scales: the weights' one-byte ones, straight from global memory ====

// A scale covers SCALE_K of a row. The four lanes that share a row read a round of its scales, HELD each,
// while the round before is in use. Scales may have any layout and alignment, but where they make an
// aligned ScaleWord, one load takes it.
constexpr u32 SCALE_K = GM_X_SCALE_K;
constexpr u32 HELD = GM_HELD_SCALES;
constexpr u32 K_BLOCK_LANES = TILE_K / SCALE_K / HELD, ROUND_K_BLOCKS = 4 / K_BLOCK_LANES;

using ScaleWord = GM_SCALE_WORD;
constexpr u32 PER_WORD = sizeof(ScaleWord);

// Pairs of bf16: the scales of a lane's upper row and of its lower one.
using RoundScales = u32[MMA_TILES][HELD];

// The scales of a lane's two rows in each MMA tile.
struct BlockScales {
    StridedMatrix<const u8> matrix;
    u32 columns;
    Place place;
    const u8 *rows[2 * MMA_TILES] = {};
    u32 next[2 * MMA_TILES][HELD] = {}; // as loaded: a byte in each, or a word in every PER_WORD-th
    RoundScales present = {};
GM_IF(GM_HAS_EXCESS)
    RoundScales excess = {};
    bool has_excess = false; // in any lane of the warp
GM_END
    u32 first_lane = 0; // of the four, that holds the present k-block's scales

    DEVICE BlockScales(const Params &params, Place place)
        : matrix(params.b_block_scales), columns(ceil_div(params.k, SCALE_K)), place(place) {}

    DEVICE bool in_words() const {
GM_IF(GM_BLOCKED_SCALES)
        return columns % PER_WORD == 0;
GM_ELSE
        return matrix.column_stride == 1 && (u64(matrix.data) | matrix.row_stride | columns) % PER_WORD == 0;
GM_END
    }

    // Past an edge it repeats the last scales, which there multiply zeros.
    template <class Word> DEVICE void fetch_words(u32 k_block) {
        constexpr u32 COUNT = sizeof(Word);
#pragma unroll
        for (u32 i = 0; i < HELD; i += COUNT) {
            const u32 column = min_u32((k_block * K_BLOCK_LANES + place.lane % 4) * HELD + i, columns - COUNT);
GM_IF(GM_BLOCKED_SCALES)
            const i64 offset = blocked_offset(0, column, 0);
GM_ELSE
            const i64 offset = COUNT > 1 ? column : column * matrix.column_stride;
GM_END
#pragma unroll
            for (u32 row = 0; row < 2 * MMA_TILES; row++)
                next[row][i] = load_global(reinterpret_cast<const Word *>(rows[row] + offset));
        }
    }

    DEVICE void fetch_round(u32 k_block) {
        if (in_words())
            fetch_words<ScaleWord>(k_block);
        else
            fetch_words<u8>(k_block);
    }

    DEVICE void begin_tile(const Scheduler &scheduler) {
        const Work work = scheduler.work();
        const u8 *data = GM_VIEW(scheduler.params, scheduler).b_block_scales.data;
#pragma unroll
        for (u32 i = 0; i < 2 * MMA_TILES; i++) {
            const u32 row = min_u32(GM_X_ROW(work.row, place.warp_row(i / 2) + place.value_row(2 * i)), work.row_end - 1);
GM_IF(GM_BLOCKED_SCALES)
            rows[i] = data + blocked_offset(row, 0, columns);
GM_ELSE
            rows[i] = data + row * matrix.row_stride;
GM_END
        }
        if (work.k_begin < work.k_end)
            fetch_round(work.k_begin);
    }

    DEVICE u32 fetched(u32 row, u32 i) const {
        return (in_words() ? next[row][i - i % PER_WORD] >> i % PER_WORD * 8 : next[row][i]) & 0xFF;
    }

    // At the start of a round, decodes its scales and fetches the next round's.
    DEVICE void begin_k_block(u32 k_block, Work work) {
        first_lane = (k_block - work.k_begin) % ROUND_K_BLOCKS * K_BLOCK_LANES;
        if (first_lane > 0)
            return;
GM_IF(GM_HAS_EXCESS)
        bool any_excess = false;
GM_END
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 i = 0; i < HELD; i++) {
                const u32 bytes = fetched(2 * m, i) | fetched(2 * m + 1, i) << 16;
                present[m][i] = decode_scales(bytes);
GM_IF(GM_HAS_EXCESS)
                excess[m][i] = excess_of(bytes);
                any_excess |= excess[m][i] != ONES;
GM_END
            }
GM_IF(GM_HAS_EXCESS)
        has_excess = in_any_lane(any_excess);
GM_END
        fetch_round(k_block + ROUND_K_BLOCKS);
    }

    DEVICE void multiply(Fragments &fragments, u32 first_k, const RoundScales &round) const {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++) {
            u32 both_rows = 0;
#pragma unroll
            for (u32 n = 0; n < CHUNK_K / 4; n++) {
                const u32 block = (first_k + 4 * n) / SCALE_K;
                if (n % (SCALE_K / 4) == 0)
                    both_rows = read_in_quad(round[m][block % HELD], first_lane + block / HELD);
                u32 &pair = fragments[m][n / 4][n % 4];
                pair = multiply_bf16_pairs(pair, repeat_half(both_rows, n % 2));
            }
        }
    }

    // Scales the chunk that begins at `first_k` of the present k-block.
    DEVICE void apply(Fragments &fragments, u32 first_k) const {
        multiply(fragments, first_k, present);
GM_IF(GM_HAS_EXCESS)
        pin_fragments(fragments);
        if (has_excess)
            multiply(fragments, first_k, excess);
GM_END
GM_IF(GM_MMA_IS_FP16)
        // The products are exact in bf16, so this is their only rounding.
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 n = 0; n < CHUNK_K / 4; n++)
                fragments[m][n / 4][n % 4] = from_bf16_pair(fragments[m][n / 4][n % 4]);
GM_END
    }
};

// A small GEMM would begin by waiting for its first scales, so a thread for each row has the L2 fetch them.
DEVICE void prefetch_block_scales(const Params &params, Work work) {
    const StridedMatrix<const u8> matrix = params.b_block_scales;
    const u32 row = GM_X_ROW(work.row, thread_index()), column = work.k_begin * (TILE_K / SCALE_K);
    if (thread_index() < TILE_ROWS && row < work.row_end)
GM_IF(GM_BLOCKED_SCALES)
        prefetch_global(matrix.data + blocked_offset(row, column, ceil_div(params.k, SCALE_K)));
GM_ELSE
        prefetch_global(matrix.data + row * matrix.row_stride + column * matrix.column_stride);
GM_END
}
GM_APPEND(«GM_CONSUMER_PREFETCHES», prefetch_block_scales(params, scheduler.work()))

