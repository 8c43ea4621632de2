// The low seven bits of an int8, less its sign bit. Each is laid in the number whose last bit is worth 1.
DEVICE u32 decode_pair(CodePair codes) {
    constexpr u32 MAGIC = BOTH * m4_ifelse(GM_MMA_IS_FP16, 1, 0x6400, 0x4300);
    const u32 halves = permute_bytes(codes, 0, 0x1100);
    return pairs_difference(masked_or(halves, BOTH * 0x7F, MAGIC), masked_or(halves, BOTH * 0x80, MAGIC));
}

