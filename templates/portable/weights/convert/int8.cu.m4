// A code plus 128, laid at the bottom of 2^23, needs one subtraction to become its value.
DEVICE float int8_value(u32 word, u32 byte) {
    return float_of(permute_bytes(word ^ 0x80808080, bits_of(0x1p23f), 0x7650 + byte)) - (0x1p23f + 128);
}

DEVICE Chunk dequantize(const WeightCodes &codes, ChunkScales) {
    Chunk chunk;
#pragma unroll
    for (u32 i = 0; i < CHUNK_CODES; i += 2)
        chunk.words[i / 2] = pair_of(int8_value(codes.words[i / 4], i % 4), int8_value(codes.words[i / 4], i % 4 + 1));
    return chunk;
}

