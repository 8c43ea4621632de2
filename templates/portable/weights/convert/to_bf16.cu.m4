// A code times a one-byte scale is exact in bf16.
DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    Chunk chunk;
    codes.to_bf16(chunk.words, scales.value());
    return chunk;
}

