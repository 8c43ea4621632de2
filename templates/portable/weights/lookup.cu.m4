DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    const Lookup table(scales.scale);
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES / 4; i++)
GM_IF(GM_CUDA)
        chunk.words[i] = table.quad(codes.words[i % 2], i / 2);
GM_ELSE
        chunk.words[i] = without_negative_zeros(table.quad(codes.words[i / 2], i % 2));
GM_END
    return chunk;
}

