// ==== The weights' codes: those that a thread turns into one chunk ====

constexpr u32 CHUNK_CODES = CHUNK_BYTES / ELEMENT_BYTES;
using WeightCodes = Codes<m4_ifelse(GM_Y_IS_INT4, 1, «Encoding<0, 3, NO_SPECIALS, 2 * 7>», GM_Y_ELEMENT), CHUNK_CODES, GM_Y_ALIGNMENT>;

GM_IF(GM_PACKED)
// Packed codes are not in the order of K: four words take runs of 32 columns in turn. So a chunk is stored
// in PARTS, each of which has a run from every one of its words.
constexpr u32 PARTS = 8 / GM_PACKED_RUN, PART_BYTES = CHUNK_BYTES / PARTS;

// Where a part goes in a row of a stage, if its codes were fetched for the chunk at that byte.
DEVICE u32 part_byte(u32 chunk_byte, u32 part) {
    constexpr u32 SPAN = 32 * ELEMENT_BYTES;
    return chunk_byte / SPAN * SPAN + part * (SPAN / PARTS) + chunk_byte % SPAN / PARTS;
}

GM_END
// Stores a thread's chunk of one pass among the rows of Y in a stage.
DEVICE void store_weights(Shared y, const Source &source, u32 pass, const Chunk &chunk) {
GM_IF(GM_PACKED)
    const Swizzled first = swizzled(source.row, part_byte(source.byte, 0));
#pragma unroll
    for (u32 part = 0; part < PARTS; part++) {
        Words<PART_BYTES / 4> words;
        memcpy(&words, &chunk.words[part * PART_BYTES / 4], PART_BYTES);
        store_shared(y + first.moved(pass * PASS_ROWS, part_byte(0, part)).offset, words);
    }
GM_ELSE
    store_shared(y + swizzled(source.row, source.byte).moved(pass * PASS_ROWS, 0).offset, chunk);
GM_END
}

GM_IF(GM_Y_SCALE_BYTES == 1 && !GM_MMA_IS_FP8)
DEVICE float block_scale(u32 byte) { return m4_ifelse(GM_Y_IS_MX, 1, decode_e8m0, decode<e4m3>)(byte); }

GM_END
