// ==== Packed E2M1: a word holds four pairs of codes ====

// A code's bits, laid at the bottom of a bf16's exponent, read as its value over 2^REBIAS. That holds for
// subnormal codes too. The scale makes up for it, which saves a multiplication.
constexpr u32 REBIAS = 126;

// Pair i of the word, in that form. Three pairs are interleaved so that a rotation puts each in its place.
// The fourth has the bits that are left, which one product spreads without a carry.
DEVICE u32 tiny_pair(u32 word, u32 i) {
    const u32 placed = i == 0 ? word : i < 3 ? word >> 3 * i | word << (32 - 3 * i) : (word & 0x001B001B) * 0x1084;
    return placed & 0x81C081C0;
}

