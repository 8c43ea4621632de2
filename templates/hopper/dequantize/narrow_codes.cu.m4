constexpr u32 EXPONENT_BITS = GM_X_EXPONENT_BITS, MANTISSA_BITS = GM_X_MANTISSA_BITS;

// A code's bits, laid at the bottom of a bf16's exponent, read as its value over 2^REBIAS. That holds for
// subnormal codes too. The scale makes up for it, which saves a multiplication.
constexpr u32 REBIAS = 128 - (1 << (EXPONENT_BITS - 1));

DEVICE u32 decode_pair(CodePair codes) {
    constexpr u32 MAGNITUDE = (1 << (EXPONENT_BITS + MANTISSA_BITS)) - 1;
GM_IF(GM_X_IS_4_BIT)
    const u32 halves = codes * 0x1001u; // a code at the bottom of each half; the masks drop the rest
GM_ELSE
    const u32 halves = (codes & 0xFFu) | (codes & 0xFF00u) << 8;
GM_END
    const u32 magnitudes = halves << (7 - MANTISSA_BITS) & BOTH * MAGNITUDE << (7 - MANTISSA_BITS);
    const u32 signs = halves << (15 - EXPONENT_BITS - MANTISSA_BITS) & BOTH << 15;
    return signs | magnitudes;
}

