DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    const Lookup table(scales.bytes[0]);
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES / 4; i++)
        chunk.words[i] = table.quad(codes.words[i % 2], i / 2);
    return chunk;
}

