GM_IF(!GM_PACKED)
// Byte i of the word, with a code at the bottom of each half, below bits that do not count.
DEVICE u32 int4_pair(u32 word, u32 i) { return permute_bytes(word, word >> 4, 0x0400 + 0x0101 * i); }

GM_END
// Each weight is (code - zero point) * scale, rounded once.
DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
GM_IF(GM_CUDA)
    const Int4Scales group = Int4Scales::of(scales.scale * 0x10001, m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, scales.zero * 0x10001, SYMMETRIC_ZEROS));
GM_ELSE
    const float scale = m4_ifelse(GM_B_HAS_FP16_SCALES, 1, fp16, bf16)_half(scales.scale, 0), zero = m4_ifelse(GM_B_HAS_ZERO_POINTS, 1, scales.zero, 8);
GM_END
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++) {
        const u32 pair = int4_pair(codes.words[0], i);
GM_IF(GM_CUDA)
        chunk.words[i] = group.weights(pair);
GM_ELSE
        chunk.words[i] = pair_of((float(pair & 15) - zero) * scale, (float(pair >> 16 & 15) - zero) * scale);
GM_END
    }
    return chunk;
}

