// ==== Order: packed codes, of which four words take runs of 32 columns in turn ====

// So a chunk is stored in PARTS, each of which has a run from every one of its words.
constexpr u32 PARTS = 8 / GM_PACKED_RUN, PART_BYTES = CHUNK_BYTES / PARTS;

// How many codes a row has in memory.
DEVICE u32 stored_codes(u32 k) { return round_up(k, 32); }

// Where a part goes in a row of a stage, if its codes were fetched for the chunk at that byte.
DEVICE u32 part_byte(u32 chunk_byte, u32 part) {
    constexpr u32 SPAN = 32 * ELEMENT_BYTES;
    return chunk_byte / SPAN * SPAN + part * (SPAN / PARTS) + chunk_byte % SPAN / PARTS;
}

DEVICE u32 word_byte(u32 chunk_byte, u32 word) { return part_byte(chunk_byte, 4 * word / PART_BYTES) + 4 * word % PART_BYTES; }

// Stores a thread's chunk of one pass among the rows of Y in a stage.
DEVICE void store_weights(Shared y, const Source &source, u32 pass, const Chunk &chunk) {
    const Swizzled first = swizzled(source.row, part_byte(source.byte, 0));
#pragma unroll
    for (u32 part = 0; part < PARTS; part++) {
        Words<PART_BYTES / 4> words;
        memcpy(&words, &chunk.words[part * PART_BYTES / 4], PART_BYTES);
        store_shared(y + first.moved(pass * PASS_ROWS, part_byte(0, part)).offset, words);
    }
}

