// ==== Weights: Y is dequantized to bf16 on its way to a stage ====

using WeightCodes = Codes<GM_Y_ELEMENT, CHUNK_BYTES / 2, GM_Y_ALIGNMENT>;

constexpr u32 SCALE_K = GM_Y_SCALE_K;

DEVICE float block_scale(u32 byte) { return m4_ifelse(GM_Y_IS_MX, 1, decode_e8m0, decode<e4m3>)(byte); }

// A thread takes the same place in each pass as it does in X. While one k-block is multiplied, the codes
// of the next are on their way to its registers.
struct Weights {
    static constexpr u32 PASSES = (TILE_COLS + PASS_ROWS - 1) / PASS_ROWS;

GM_IF(GM_Y_SCALE_K)
    ScaleRow scale_rows[PASSES] = {};
    u32 scale_bytes[PASSES] = {};
GM_END
    const u8 *rows[PASSES] = {};
    WeightCodes codes[PASSES] = {};

    // Past the end of K it repeats the last scale, which there multiplies zeros.
    template <bool MAY_BE_RESIDUE> DEVICE void fetch(const Source &source, u32 k_block) {
        const u32 first = source.first_k(k_block) + source.byte / ELEMENT_BYTES, k = source.params.k;
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            if constexpr (MAY_BE_RESIDUE)
                codes[pass].load_within(rows[pass], first, k);
            else
                codes[pass].load(rows[pass], first);
GM_IF(GM_Y_SCALE_K)
            scale_bytes[pass] =
                scale_rows[pass].load(source.params.b_block_scales, (MAY_BE_RESIDUE ? min_u32(first, k - 1) : first) / SCALE_K);
GM_END
        }
    }

    DEVICE void start(const Source &source, Work work) {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            const u32 row = min_u32(GM_Y_ROW(dealt_col(pass * PASS_ROWS + source.row)), work.col_end - 1);
            rows[pass] = source.params.b.data + row * source.params.b.row_stride;
GM_IF(GM_Y_SCALE_K)
            scale_rows[pass] = ScaleRow::of(source.params.b_block_scales, row, ceil_div(source.params.k, SCALE_K));
GM_END
        }
        if (work.k_begin < work.k_end)
            fetch<GM_RESIDUE>(source, work.k_begin);
    }

    DEVICE void store(const Source &source, Shared stage) const {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            Chunk chunk;
            codes[pass].to_bf16(chunk.words, m4_ifelse(GM_Y_SCALE_K, 0, 1, «block_scale(scale_bytes[pass])»));
            const Swizzled place = swizzled(source.row, source.byte).moved(pass * PASS_ROWS, 0);
            if (TILE_COLS % PASS_ROWS == 0 || pass * PASS_ROWS + source.row < TILE_COLS)
                store_shared(stage + TILE_ROWS * ROW_BYTES + place.offset, chunk);
        }
    }

    DEVICE void refill(const Source &source, Work work, u32 k_block, u32 mma_k) {
        if (mma_k == 0 && k_block + 1 < work.k_end)
            fetch<false>(source, k_block + 1);
    }
};

