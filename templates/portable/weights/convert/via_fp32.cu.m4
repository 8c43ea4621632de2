// Each weight is its code times its scale in fp32, rounded to the type of X.
DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    float values[CHUNK_CODES];
    codes.to_floats(values, scales.value());
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES / 2; i++)
        chunk.words[i] = pair_of(values[2 * i], values[2 * i + 1]);
    return chunk;
}

