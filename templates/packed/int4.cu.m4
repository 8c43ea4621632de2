// ==== Packed INT4: a word holds four pairs of codes ====

// Pair i of the word, as stored: a code at the bottom of each half, below bits that do not count.
DEVICE u32 int4_pair(u32 word, u32 i) { return word >> 4 * i; }

