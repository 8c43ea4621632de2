// ==== Fragments of packed weights: a word of eight codes becomes registers of one row ====

constexpr u32 CHUNK_WORDS = CHUNK_K / 16, WORD_REGISTERS = 64 / MMA_K;

// Register i of what a chunk's word w becomes. A fragment has the lane's two rows in turn.
DEVICE u32 &register_of(TileFragments &fragments, u32 w, u32 i) {
    const u32 n = (w / 2 * WORD_REGISTERS + i) * 2 + w % 2;
    return fragments[n / 4][n % 4];
}

// Two neighbouring bytes of a word, the first two or the last, each at the bottom of a half.
DEVICE u32 bytes_to_halves(u32 word, bool last = false) { return permute_bytes(word, 0, last ? 0x4342 : 0x4140); }

