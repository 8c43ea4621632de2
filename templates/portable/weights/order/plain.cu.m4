// ==== Order: the codes of a row are in the order of K ====

// How many codes a row has in memory.
DEVICE u32 stored_codes(u32 k) { return k; }

// Where a word of a chunk goes in a row of a stage.
DEVICE u32 word_byte(u32 chunk_byte, u32 word) { return chunk_byte + 4 * word; }

// Stores a thread's chunk of one pass among the rows of Y in a stage.
DEVICE void store_weights(Shared y, const Source &source, u32 pass, const Chunk &chunk) {
    store_shared(y + swizzled(source.row, source.byte).moved(pass * PASS_ROWS, 0).offset, chunk);
}

// Byte i of the word, with a code at the bottom of each half, below bits that do not count.
DEVICE u32 int4_pair(u32 word, u32 i) { return permute_bytes(word, word >> 4, 0x0400 + 0x0101 * i); }

