// ==== Outputs: what becomes of each row of y ====

m4_dnl Each takes a row in `add(params, y, row)`. gen/ lists those that a problem has, and the others are pruned.
struct RowWriter {
    DEVICE void add(const Params &params, const Row &y, u32 row) const { store_row(y, params.y, row, extents_of(params)); }
};

DEVICE u32 max_in_row(const Row &y, u32 word = 0) {
#pragma unroll
    for (const WideChunk &chunk : y.chunks)
#pragma unroll
        for (u32 i = 0; i < CHUNK_WORDS; i++)
            word = max_magnitude(word, chunk.words[i]);
    return word;
}

DEVICE u32 amax_in_group(u32 word) {
    u32 words[1] = {word};
    all_reduce_group<max_magnitude>(words);
    return amax_of_word(words[0]);
}

// The amax of all the rows that a group takes.
struct TensorAmax {
    u32 largest = 0;

    DEVICE void add(const Params &, const Row &y, u32) { largest = max_in_row(y, largest); }

    DEVICE void record(const Params &params) const {
        const u32 amax = amax_in_group(largest);
        if (thread_in_group() == 0)
            record_amax(params.amax, amax);
    }
};

// The amax of each column, over all the rows that a group takes.
struct ColumnAmax {
    Row largest;

    DEVICE void add(const Params &, const Row &y, u32) {
#pragma unroll
        for (u32 index = 0; index < CHUNKS; index++)
#pragma unroll
            for (u32 i = 0; i < CHUNK_WORDS; i++)
                largest.chunks[index].words[i] = max_magnitude(largest.chunks[index].words[i], y.chunks[index].words[i]);
    }

    // Through shared memory, so that a block has one atomic a column, and a warp's fall on adjacent words.
    DEVICE void record(const Params &params) const {
        constexpr u32 WIDTH = GROUP_THREADS * FRAGMENT_COLS;
#pragma unroll
        for (u32 index = 0; index < CHUNKS; index++) {
#pragma unroll
            for (u32 i = 0; i < CHUNK_WORDS; i++)
                store_shared(norm_exchange() + 4 * (CHUNK_WORDS * thread_index() + i), largest.chunks[index].words[i]);
            sync_block();
#pragma unroll
            for (u32 first = 0; first < WIDTH; first += GROUP_THREADS * ROW_GROUPS) {
                const u32 n = first + thread_index(), col = index * WIDTH + n;
                u32 word = 0;
#pragma unroll
                for (u32 group = 0; group < ROW_GROUPS; group++)
                    word = max_magnitude(word, load_shared<u32>(norm_exchange() + 4 * ((group * WIDTH + n) / PER_WORD)));
                if (col < params.cols)
                    record_amax(params.column_amax + col, amax_in(word, n % PER_WORD));
            }
            sync_block();
        }
    }
};

// Each warp records its own part, which needs no barrier.
struct RowAmax {
    DEVICE void add(const Params &params, const Row &y, u32 row) const {
        u32 words[1] = {max_in_row(y)};
        all_reduce_lanes<max_magnitude, LANES>(words);
        if (thread_in_group() % LANES == 0 && row < params.rows)
            record_amax(params.row_amax + row, amax_of_word(words[0]));
    }
};

// Casts a row under one scale. A chunk is a fragment of one row.
struct RowQuantizer {
    DEVICE void add(const Params &params, const Row &y, u32 row) const {
        const Scale scale = Rule::scale_for(amax_in_group(max_in_row(y)));
#pragma unroll
        for (u32 index = 0; index < CHUNKS; index++)
            quantize_lines<Rowwise>(params, {{y.chunks[index]}}, chunk_at(row, index), [&](u32) { return scale; });
    }
};

// Casts each chunk of a row as a fragment of one row. A group's threads are a tile's THREADS_ACROSS.
struct ChunkQuantizer {
    Quantizer quantizer;

    DEVICE void add(const Params &params, const Row &y, u32 row) const {
#pragma unroll
        for (u32 index = 0; index < CHUNKS; index++)
            quantizer.run(params, {{y.chunks[index]}}, chunk_at(row, index));
    }
};

