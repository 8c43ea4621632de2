// ==== Block scales: the weights' 16-bit or fp32 ones, straight from global memory ====

// A k-block is made of spans, each of which lies under one scale of a row. The four lanes that share a row
// read the scales of a round of spans, HELD each, while the round before is in use.
constexpr u32 SPAN_K = GM_SPAN_K;
constexpr u32 HELD = GM_HELD_SCALES;
constexpr u32 K_BLOCK_LANES = TILE_K / SPAN_K / HELD, ROUND_K_BLOCKS = 4 / K_BLOCK_LANES;

// The scales of a lane's two rows in each MMA tile.
struct BlockScales {
    m4_ifelse(GM_GROUPS, 0, «const Params &params;», «Params params; // of the tile's group»)
    Place place;
    u32 rows[2 * MMA_TILES] = {};
    StoredScale next[2 * MMA_TILES][HELD] = {};
    TwoScales present[MMA_TILES][HELD] = {};
    u32 first_lane = 0; // of the four, that holds the present k-block's scales

    // Past an edge it repeats the last scales, which there multiply zeros.
    DEVICE void fetch_round(u32 k_block) {
#pragma unroll
        for (u32 i = 0; i < HELD; i++) {
GM_IF(GM_X_SCALE_K)
            const u32 span = (k_block * K_BLOCK_LANES + place.lane % 4) * HELD + i;
            const u32 group = min_u32(span * SPAN_K, params.k - 1) / GM_X_SCALE_K;
GM_END
#pragma unroll
            for (u32 row = 0; row < 2 * MMA_TILES; row++)
                next[row][i] = StoredScale::load(params, rows[row], m4_ifelse(GM_X_SCALE_K, 0, 0, group));
        }
    }

    DEVICE void begin_tile(const Scheduler &scheduler) {
        const Work work = scheduler.work();
GM_IF(GM_GROUPS)
        params = scheduler.view();
GM_END
#pragma unroll
        for (u32 i = 0; i < 2 * MMA_TILES; i++)
            rows[i] = min_u32(GM_X_ROW(work.row, place.warp_row(i / 2) + place.value_row(2 * i)), work.row_end - 1);
        if (work.k_begin < work.k_end)
            fetch_round(work.k_begin);
    }

    // At the start of a round, decodes its scales and fetches the next round's.
    DEVICE void begin_k_block(u32 k_block, Work work) {
        first_lane = (k_block - work.k_begin) % ROUND_K_BLOCKS * K_BLOCK_LANES;
        if (first_lane > 0)
            return;
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 i = 0; i < HELD; i++)
                present[m][i] = decode_scales(next[2 * m][i], next[2 * m + 1][i]);
        fetch_round(k_block + ROUND_K_BLOCKS);
    }

    // Scales the chunk that begins at `first_k` of the present k-block.
    DEVICE void apply(Fragments &fragments, u32 first_k) const {
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++) {
            TwoScales scales = {};
#pragma unroll
            for (u32 n = 0; n < CHUNK_K / 4; n++) {
                const u32 span = (first_k + 4 * n) / SPAN_K, lane = first_lane + span / HELD;
                if (n % (SPAN_K / 4) == 0)
                    scales = present[m][span % HELD].map([=](u32 word) { return read_in_quad(word, lane); });
                u32 &pair = fragments[m][n / 4][n % 4];
                pair = scale_pair(pair, scales, n % 2);
            }
        }
    }
};

