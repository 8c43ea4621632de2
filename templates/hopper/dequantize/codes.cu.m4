// ==== Dequantizing: the weights' codes take the type of A in registers ====

// The bytes that hold two neighbouring codes.
using CodePair = GM_CODE_PAIR;
constexpr u32 CODE_BITS = 4 * sizeof(CodePair);

GM_IF(GM_X_IS_INT4)
// A code at the bottom of each half, below bits that do not count. The scales do the rest.
DEVICE u32 decode_pair(CodePair codes) { return codes * 0x1001u; }
GM_END
GM_IF(GM_X_EXPONENT_BITS == 0 && !GM_X_IS_INT4)
// The low seven bits of an int8, less its sign bit. Each is laid in the number whose last bit is worth 1.
DEVICE u32 decode_pair(CodePair codes) {
    constexpr u32 MAGIC = BOTH * m4_ifelse(GM_MMA_IS_FP16, 1, 0x6400, 0x4300);
    const u32 halves = permute_bytes(codes, 0, 0x1100);
    return pairs_difference(masked_or(halves, BOTH * 0x7F, MAGIC), masked_or(halves, BOTH * 0x80, MAGIC));
}
GM_END
GM_IF(GM_X_IS_FP8)
m4_dnl One-byte scales multiply bf16, and fp32 ones take fp16.
m4_define(«GM_TO_BF16», m4_eval(GM_X_IS_MX || !(GM_MMA_IS_FP16 || GM_X_HAS_BLOCK_SCALES)))m4_dnl
DEVICE u32 decode_pair(CodePair codes) { return m4_ifelse(GM_TO_BF16, 1, GM_X_PTX«»_pair_to_bf16, fp8_pair_to_fp16<m4_ifelse(GM_X_PTX, e5m2, true, false)>)(codes); }
GM_END
GM_IF(GM_X_EXPONENT_BITS > 0 && !GM_X_IS_FP8)
constexpr u32 EXPONENT_BITS = GM_X_EXPONENT_BITS, MANTISSA_BITS = GM_X_MANTISSA_BITS;

// A code's bits, laid at the bottom of a bf16's exponent, read as its value over 2^REBIAS. That holds for
// subnormal codes too. The scale makes up for it, which saves a multiplication.
constexpr u32 REBIAS = 128 - (1 << (EXPONENT_BITS - 1));

DEVICE u32 decode_pair(CodePair codes) {
    constexpr u32 MAGNITUDE = (1 << (EXPONENT_BITS + MANTISSA_BITS)) - 1;
GM_IF(GM_X_IS_PACKED)
    const u32 halves = codes * 0x1001u; // a code at the bottom of each half; the masks drop the rest
GM_ELSE
    const u32 halves = (codes & 0xFFu) | (codes & 0xFF00u) << 8;
GM_END
    const u32 magnitudes = halves << (7 - MANTISSA_BITS) & BOTH * MAGNITUDE << (7 - MANTISSA_BITS);
    const u32 signs = halves << (15 - EXPONENT_BITS - MANTISSA_BITS) & BOTH << 15;
    return signs | magnitudes;
}
GM_END

