GM_IF(GM_ASYNC)
// ==== Loader: asynchronous copies into a ring of stages ====

GM_IF(GM_DRIFTS)
// The block is alone on its SM, which would idle at a block-wide barrier. So each stage has a barrier
// of its own, and only half of them are being filled: warps may drift a step apart.
struct Loader {
    static constexpr u32 AHEAD = STAGES / 2;
GM_ELSE
// While one stage is multiplied, the other STAGES - 1 are being filled. Each step is one group of
// copies, so waiting for a step is counting groups.
struct Loader {
    static constexpr u32 AHEAD = STAGES - 1;
GM_END

    Source source;
GM_IF(GM_EXPAND)
    Weights weights;
GM_END
    u32 next = 0, vacant = 0; // stages, as offsets: the one to multiply next, and the one to fill
GM_IF(GM_DRIFTS)
    u32 parity = 0;

    static DEVICE Shared barrier(u32 stage) { return shared_base() + STAGES * STAGE_BYTES + stage / STAGE_BYTES * 8; }
GM_END

    static DEVICE u32 after(u32 stage) { return stage == (STAGES - 1) * STAGE_BYTES ? 0 : stage + STAGE_BYTES; }

    // Ends this thread's copies into the vacant stage.
    DEVICE void commit() {
GM_IF(GM_DRIFTS)
        barrier_arrive_after_copies(barrier(vacant));
        barrier_arrive(barrier(vacant)); // it has read the stage that is filled during that step
GM_ELSE
        copy_commit();
GM_END
        vacant = after(vacant);
    }

    DEVICE void copy(u32 first_pass, u32 end_pass, bool wanted) {
#pragma unroll
        for (u32 pass = first_pass; pass < end_pass; pass++) {
            const Shared to = shared_base() + vacant + source.destination(pass);
            const u8 *from = source.take(pass);
#pragma unroll
            for (u32 at = 0; at < CHUNK_BYTES; at += PIECE_BYTES)
                if (wanted && source.joins(pass))
                    copy_async<PIECE_BYTES>(to + at, from + at);
        }
    }

GM_IF(GM_SHORT_STEP)
    // A piece that is all zeros is given the start of its row, so that no address lies outside.
    DEVICE void copy_short_step() {
#pragma unroll
        for (u32 pass = 0; pass < PASSES; pass++)
#pragma unroll
            for (u32 at = 0; at < CHUNK_BYTES; at += PIECE_BYTES) {
                const u32 present = source.present(m4_ifelse(GM_SPARSE, 1, «pass, »)at, PIECE_BYTES);
                const Shared to = shared_base() + vacant + source.destination(pass) + at;
                const u8 *from =
                    present ? source.short_chunk(pass) + at : source.chunks[pass] - source.m4_ifelse(GM_SPARSE, 1, «offset(pass)», byte);
                if (source.joins(pass))
                    copy_async<PIECE_BYTES>(to, from, present);
            }
    }

GM_END
GM_IF(GM_DRIFTS)
    // Starts the first steps of the block's only tile.
    DEVICE void start(Tile tile) {
        if (thread_index() < STAGES)
            barrier_init(barrier(thread_index() * STAGE_BYTES), 2 * THREADS);
        sync_block();
GM_ELSE
    // Starts a tile's first steps. They leave alone the stage that slower warps may still be reading.
    DEVICE void start(Tile tile) {
GM_END
        source.seek(tile);
GM_IF(GM_EXPAND)
        weights.start(source, tile);
GM_END
        vacant = next;
        u32 step = 0;
GM_IF(GM_SHORT_STEP)
        if (source.short_bytes()) {
            copy_short_step();
            commit();
            step++;
        }
GM_END
#pragma unroll 1
        for (; step < AHEAD; step++) {
            copy(0, PASSES, step < source.steps());
            commit();
        }
    }

    // Returns the next step's stage once it is full. By then all warps have left the vacant one.
    DEVICE Shared acquire() {
GM_IF(GM_EXPAND)
        weights.store(source, shared_base() + next);
GM_END
GM_IF(GM_DRIFTS)
        barrier_wait(barrier(next), parity);
        parity ^= after(next) == 0;
GM_ELSE
        copy_wait<AHEAD - 1>();
        sync_block();
GM_END
        const u32 stage = next;
        next = after(next);
        return shared_base() + stage;
    }

    // Comes once in each slice, and spreads a step's copies among the matrix instructions.
    DEVICE void refill(u32 step, u32 slice) {
GM_IF(GM_EXPAND)
        weights.refill(source, step, slice);
GM_END
        copy(PASSES * slice / SLICES, PASSES * (slice + 1) / SLICES, step + AHEAD < source.steps());
        if (slice == SLICES - 1)
            commit();
    }
};

GM_END
