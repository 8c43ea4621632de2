// The table has e4m3 codes. As e4m3fnuz they are worth half, and that of -0 is NaN.
DEVICE u32 without_negative_zeros(u32 codes) {
    constexpr u32 MAGNITUDES = 0x7F7F7F7F;
    return codes & (((codes & MAGNITUDES) + MAGNITUDES) | MAGNITUDES);
}

DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales scales) {
    const Lookup table(scales.bytes[0]);
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES / 4; i++)
        chunk.words[i] = without_negative_zeros(table.quad(codes.words[i / 2], i % 2));
    return chunk;
}

DEVICE void double_results(Held<float> &results, Place) {
#pragma unroll
    for (u32 i = 0; i < HELD_ROWS * HELD_COLS; i++)
        results[i / HELD_COLS][i % HELD_COLS] *= 2;
}
GM_APPEND(«GM_AFTER_MAIN_LOOP», double_results)

