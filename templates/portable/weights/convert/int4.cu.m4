// Each weight is (code - zero point) * scale, rounded once.
DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    const Int4Scales group = Int4Scales::of(scales.scale * 0x10001, scales.zero * 0x10001);
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        chunk.words[i] = group.weights(int4_pair(codes.words[0], i));
    return chunk;
}

