m4_define(«GM_SCALE_VALUE», «m4_ifelse(GM_Y_SCALE_BYTES, 0, 1, GM_Y_SCALE_BYTES, 1, block_scale(scales.scale), scales.scale)»)m4_dnl
DEVICE Chunk dequantize(const WeightCodes &codes«»m4_ifelse(GM_Y_SCALE_BYTES, 0, , «, ChunkScales scales»)) {
    Chunk chunk;
GM_IF(!GM_MMA_IS_FP16 && GM_Y_SCALE_BYTES <= 1)
    codes.to_bf16(chunk.words, GM_SCALE_VALUE);
GM_ELSE
    float values[CHUNK_CODES];
    codes.to_floats(values, GM_SCALE_VALUE);
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES / 2; i++)
        chunk.words[i] = pair_of(values[2 * i], values[2 * i + 1]);
GM_END
    return chunk;
}

