// A code times a one-byte scale is exact in bf16.
DEVICE u32 scaled_pair(u32 tiny, float scale) {
GM_IF(GM_CUDA)
    constexpr u32 UNIT = 0x10001 * (127 + REBIAS) << 7, NEGATIVE_ZEROS = 0x80008000;
    const u32 values = bf16_pairs_fma(tiny, UNIT, NEGATIVE_ZEROS);
    return from_bf16_pair(bf16_pairs_fma(values, permute_bytes(bits_of(scale), 0, 0x3232), NEGATIVE_ZEROS));
GM_ELSE
    const float unit = float_of((127 + REBIAS) << 23);
    const float low = bf16_half(tiny, 0) * unit * scale, high = bf16_half(tiny, 1) * unit * scale;
    return m4_ifelse(GM_MMA_IS_FP16, 1, «pair_of(low, high)», «permute_bytes(bits_of(low), bits_of(high), 0x7632)»);
GM_END
}

DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        chunk.words[i] = scaled_pair(tiny_pair(codes.words[0], i), block_scale(scales.bytes[i * WORD_GROUPS / 4]));
    return chunk;
}

