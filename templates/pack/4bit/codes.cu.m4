// ==== Codes: a chunk of 32 is the same 16 bytes of its row, packed or not ====

// A block takes the 16 rows of a tile of scales. The lanes that share a row take its chunks in turn.
constexpr u32 THREADS = GM_THREADS, ROW_LANES = GM_ROW_LANES, TILE_ROWS = THREADS / ROW_LANES, CHUNK_K = 32;

DEVICE u32 own_row() { return GM_BLOCK_INDEX * TILE_ROWS + thread_index() / ROW_LANES; }

DEVICE u32 lane_in_row() { return thread_index() % ROW_LANES; }

using PlainChunk = Chunk<4, GM_PLAIN_ALIGN, 1, GM_RAGGED>;
using PackedChunk = AlignedVector<16>;

// Where a bit of a plain chunk lies in the packed one. The four words take runs of codes in turn.
DEVICE u32 packed_place(u32 plain_place) {
    constexpr u32 RUN = GM_PACKED_RUN;
    constexpr u8 BITS[8][4] = {
        GM_PACKED_BITS};
    const u32 col = plain_place / 4, run = col / RUN;
    return run % 4 * 32 + BITS[run / 4 * RUN + col % RUN][plain_place % 4];
}

DEVICE void copy_bit(const u32 *source, u32 from, u32 *target, u32 to) {
    target[to / 32] |= (source[from / 32] >> from % 32 & 1) << to % 32;
}

DEVICE u32 codes_in_chunk(const Params &params, u32 chunk) { return min_u32(params.cols - chunk * CHUNK_K, CHUNK_K); }

// A row of odd length ends in half a byte, and the other half is zero.
DEVICE void clear_padding(PlainChunk &plain, u32 codes) {
#pragma unroll
    for (u32 i = 0; i < 4; i++)
        plain.words[i] &= codes % 2 != 0 && codes / 8 == i ? (1u << codes % 8 * 4) - 1 : ~0u;
}

template <class T> DEVICE T *chunk_at(Matrix<T> matrix, u32 row, u32 chunk) {
    return matrix.data + row * matrix.row_stride + chunk * (CHUNK_K / 2);
}

GM_IF(GM_PACKS)
DEVICE PlainChunk load_plain(const Params &params, u32 row, u32 chunk) {
    const u32 codes = codes_in_chunk(params, chunk);
    PlainChunk plain;
    plain.load(chunk_at(params.codes, row, chunk), ceil_div(codes, 2));
    clear_padding(plain, codes);
    return plain;
}

DEVICE void store_packed(const Params &params, u32 row, u32 chunk, const PlainChunk &plain) {
    PackedChunk packed = {};
#pragma unroll
    for (u32 place = 0; place < 128; place++)
        copy_bit(plain.words, place, packed.words, packed_place(place));
    store_global((PackedChunk *)chunk_at(params.chunks, row, chunk), packed);
}
GM_ELSE
DEVICE void unpack_chunk(const Params &params, u32 row, u32 chunk) {
    const PackedChunk packed = load_global((const PackedChunk *)chunk_at(params.chunks, row, chunk));
    const u32 codes = codes_in_chunk(params, chunk);
    PlainChunk plain;
#pragma unroll
    for (u32 place = 0; place < 128; place++)
        copy_bit(packed.words, packed_place(place), plain.words, place);
    clear_padding(plain, codes);
    plain.store(chunk_at(params.codes, row, chunk), ceil_div(codes, 2));
}
GM_END

