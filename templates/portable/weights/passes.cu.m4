// ==== Weights: Y is dequantized to the type of X on its way to a stage ====

m4_define(«GM_CLEARS_RESIDUE», m4_eval(GM_Y_IS_INT4 && GM_RESIDUE))m4_dnl
GM_IF(GM_CLEARS_RESIDUE)
// Zero bits are not a weight of zero in INT4. Past the end of K they might even overflow, and make the results NaN.
DEVICE void clear_beyond(Chunk &chunk, u32 chunk_byte, u32 end_byte) {
#pragma unroll
    for (u32 i = 0; i < CHUNK_BYTES / 4; i++) {
        const u32 byte = word_byte(chunk_byte, i);
        chunk.words[i] &= byte + 2 < end_byte ? ~0u : byte < end_byte ? 0xFFFF : 0;
    }
}

GM_END
// A thread takes the same place in each pass as it does in X. While one k-block is multiplied, the codes
// of the next are on their way to its registers.
struct Weights {
    static constexpr u32 PASSES = (TILE_COLS + PASS_ROWS - 1) / PASS_ROWS;

    RowScales row_scales[PASSES] = {};
    ChunkScales scales[PASSES] = {};
    const u8 *rows[PASSES] = {};
    WeightCodes codes[PASSES] = {};
GM_IF(GM_CLEARS_RESIDUE)
    bool holds_residue = false;
GM_END

    // Past the end of K it repeats the last scale, which there multiplies zeros.
    template <bool MAY_BE_RESIDUE> DEVICE void fetch(const Source &source, u32 k_block) {
        const u32 first = source.first_k(k_block) + source.byte / ELEMENT_BYTES, k = source.params.k;
GM_IF(GM_CLEARS_RESIDUE)
        holds_residue = MAY_BE_RESIDUE && k_block == 0 && k % TILE_K != 0;
GM_END
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            if constexpr (MAY_BE_RESIDUE)
                codes[pass].load_within(rows[pass], first, stored_codes(k));
            else
                codes[pass].load(rows[pass], first);
            scales[pass] = row_scales[pass].load(source.params, MAY_BE_RESIDUE ? min_u32(first, k - 1) : first);
        }
    }

    DEVICE void start(const Source &source, Work work) {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            const u32 row = min_u32(GM_Y_ROW(dealt_col(pass * PASS_ROWS + source.row)), work.col_end - 1);
            rows[pass] = source.params.b.data + row * source.params.b.row_stride;
            row_scales[pass] = RowScales::of(source.params, row);
        }
        if (work.k_begin < work.k_end)
            fetch<GM_RESIDUE>(source, work.k_begin);
    }

    DEVICE void store(const Source &source, Shared stage) const {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            Chunk chunk = dequantize(codes[pass], scales[pass]);
GM_IF(GM_CLEARS_RESIDUE)
            if (holds_residue)
                clear_beyond(chunk, source.byte, source.residue_bytes());
GM_END
            if (TILE_COLS % PASS_ROWS == 0 || pass * PASS_ROWS + source.row < TILE_COLS)
                store_weights(stage + TILE_ROWS * ROW_BYTES, source, pass, chunk);
        }
    }

    DEVICE void refill(const Source &source, Work work, u32 k_block, u32 mma_k) {
        if (mma_k == 0 && k_block + 1 < work.k_end)
            fetch<false>(source, k_block + 1);
    }
};

