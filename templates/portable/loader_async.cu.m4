struct Loader {
    static constexpr u32 AHEAD = StageSync::AHEAD;

    Source source;
GM_IF(GM_DEQUANTIZES)
    Weights weights = {};
GM_END
    StageSync sync = {};
    u32 next = 0, vacant = 0; // stages, as offsets: the one to multiply next, and the one to fill

    static DEVICE u32 after(u32 stage) { return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES; }

    // Ends this thread's copies into the vacant stage.
    DEVICE void commit() {
        sync.commit(vacant);
        vacant = after(vacant);
    }

    DEVICE void copy(u32 first_pass, u32 end_pass, bool wanted) {
#pragma unroll
        for (u32 pass = first_pass; pass < end_pass; pass++) {
            const Shared to = SHARED(stages) + vacant + source.destination(pass);
            const u8 *from = source.take(pass);
#pragma unroll
            for (u32 at = 0; at < CHUNK_BYTES; at += LOAD_BYTES)
                if (wanted && source.joins(pass))
                    copy_async<LOAD_BYTES>(to + at, from + at«»m4_ifelse(GM_BLANK_ROWS, 1, «, source.bytes_to_read(pass)»));
        }
    }

GM_IF(GM_RESIDUE)
    // A load that is all zeros is given the start of its row, so that no address lies outside.
    DEVICE void copy_residue() {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++)
#pragma unroll
            for (u32 at = 0; at < CHUNK_BYTES; at += LOAD_BYTES) {
                const u32 present = source.present(pass, at, LOAD_BYTES);
                const Shared to = SHARED(stages) + vacant + source.destination(pass) + at;
                const u8 *from = present ? source.residue_chunk(pass) + at : source.chunks[pass] - source.offset(pass);
                if (source.joins(pass))
                    copy_async<LOAD_BYTES>(to, from, present);
            }
    }

GM_END
    // Starts a tile's first k-blocks. They leave alone the stage that slower warps may still be reading.
    DEVICE void start(Work work) {
        sync.start();
        source.seek(work);
GM_IF(GM_DEQUANTIZES)
        weights.start(source, work);
GM_END
        vacant = next;
        u32 k_block = work.k_begin;
GM_IF(GM_RESIDUE)
        if (source.has_residue(work)) {
            copy_residue();
            commit();
            k_block++;
        }
GM_END
#pragma unroll 1
        for (; k_block < work.k_begin + AHEAD; k_block++) {
            copy(0, PASSES, k_block < work.k_end);
            commit();
        }
    }

    // Returns the next k-block's stage once it is full. By then all warps have left the vacant one.
    DEVICE Shared acquire() {
GM_IF(GM_DEQUANTIZES)
        weights.store(source, SHARED(stages) + next);
GM_END
        sync.wait(next);
        const u32 stage = next;
        next = after(next);
        return SHARED(stages) + stage;
    }

    // Comes once in each MMA K, and spreads a k-block's copies among the matrix instructions.
    DEVICE void refill(Work work, u32 k_block, u32 mma_k) {
GM_IF(GM_DEQUANTIZES)
        weights.refill(source, work, k_block, mma_k);
GM_END
        copy(PASSES * mma_k / MMA_KS, PASSES * (mma_k + 1) / MMA_KS, k_block + AHEAD < work.k_end);
GM_IF(GM_PREFETCHED_K_BLOCKS)
        if (mma_k == 0 && k_block + AHEAD + RELEASE_K_BLOCKS >= work.k_end)
            release_next_kernel();
GM_END
        if (mma_k == MMA_KS - 1)
            commit();
    }
};

