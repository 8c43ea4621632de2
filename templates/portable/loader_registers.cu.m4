// ==== Loader: through registers, where there is no asynchronous copy for these rows ====

// A chunk as it lies in global memory. The compiler picks the widest loads that its alignment allows.
#pragma pack(push, 1)
struct alignas(LOAD_BYTES) LooseChunk {
    u32 words[CHUNK_BYTES / 4];
};
#pragma pack(pop)

// While one k-block is multiplied, the next is on its way to registers.
struct Loader {
    Source source;
GM_IF(GM_DEQUANTIZES)
    Weights weights = {};
GM_END
    u32 stage = 0; // as an offset
    Chunk fetched[PASSES] = {};

    DEVICE void fetch() {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++) {
            const auto *from = reinterpret_cast<const LooseChunk *>(source.take(pass));
            if (source.joins(pass)) {
                const LooseChunk chunk = load_global(from);
#pragma unroll
                for (u32 word = 0; word < CHUNK_BYTES / 4; word++)
                    fetched[pass].words[word] = chunk.words[word];
            }
        }
    }

GM_IF(GM_RESIDUE)
    // In grains, which K never ends within.
    DEVICE void fetch_residue() {
        using Grain = GM_GRAIN_TYPE;
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++)
            fetched[pass] = {};
#pragma unroll
        for (u32 word = 0; word < CHUNK_BYTES / 4; word++)
#pragma unroll 1
            for (u32 at = 0; at < m4_ifelse(GM_SPARSE, 1, 4, «source.present(0, 4 * word, 4)»); at += sizeof(Grain))
#pragma unroll
                for (u32 pass = 0; pass < PASSES; pass++) {
                    const auto *from =
                        reinterpret_cast<const Grain *>(source.residue_chunk(pass) + 4 * word + at);
                    if (source.joins(pass)m4_ifelse(GM_SPARSE, 1, « && 4 * word + at < source.present(pass, 0, CHUNK_BYTES)»))
                        fetched[pass].words[word] |= u32(load_global(from)) << 8 * at;
                }
    }

GM_END
    // Starts a tile's first k-block.
    DEVICE void start(Work work) {
        source.seek(work);
GM_IF(GM_DEQUANTIZES)
        weights.start(source, work);
GM_END
GM_IF(GM_RESIDUE)
        if (source.has_residue(work))
            return fetch_residue();
GM_END
        if (work.k_begin < work.k_end)
            fetch();
    }

    // Returns the next k-block's stage once it is full.
    DEVICE Shared acquire() {
GM_IF(GM_STAGES == 1)
        sync_block(); // all warps have left the only stage
GM_ELSE
        stage ^= STAGE_BYTES; // all warps left this one before the last sync_block
GM_END
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++)
            if (source.joins(pass))
                store_shared(SHARED(stages) + stage + source.destination(pass), fetched[pass]);
GM_IF(GM_DEQUANTIZES)
        weights.store(source, SHARED(stages) + stage);
GM_END
        sync_block();
        return SHARED(stages) + stage;
    }

    // Comes once in each MMA K. The loads go first, to have the whole k-block in which to arrive.
    DEVICE void refill(Work work, u32 k_block, u32 mma_k) {
GM_IF(GM_DEQUANTIZES)
        weights.refill(source, work, k_block, mma_k);
GM_END
        if (mma_k == 0 && k_block + 1 < work.k_end)
            fetch();
    }
};

