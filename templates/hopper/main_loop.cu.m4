GM_IF(!GM_EXPAND && !GM_SPARSE)
// ==== Main loop: a warpgroup multiplies its bands of a tile ====

// One wgmma covers a band's 64 rows, MMA_COLS columns and a quarter of a slab.
constexpr u32 MMA_COLS = GM_MMA_COLS;

// Starts d = x y^T, plus d if ADD, over one slab. `band` counts from the top of the tile.
template <bool ADD>
DEVICE void multiply_slab(Partial (&d)[MMA_COLS / 2], u64 stage, u32 slab, u32 band, u32 col) {
    const u64 x = stage + (slab * X_SLAB_BYTES + band * 64 * X_LINE_BYTES) / 16;
    const u64 y = stage + (Y_AT + slab * Y_SLAB_BYTES + col * Y_LINE_BYTES) / 16;
    mma<ADD>(d, x, y);
#pragma unroll
    for (u32 quarter = 1; quarter < 4; quarter++)
        mma<true>(d, x + 2 * quarter, y + 2 * quarter);
}

GM_IF(GM_PROMOTE)
GM_IF(GM_MMA_IS_INTEGER)
// A K this long could overflow 32-bit integers, so each slab is summed apart and then added in fp32.
GM_ELSE
// The FP8 tensor cores keep only about 14 bits of a sum, so each slab is summed apart and then added
// in fp32.
GM_END
// That is promotion. A piece is one slab of a band, or of a part of its columns.
constexpr u32 PARTS = TILE_COLS / MMA_COLS, PIECES = Y_SLABS * BANDS * PARTS;

struct Piece {
    Partial partial[MMA_COLS / 2];
GM_IF(GM_TILE_SCALED)
    SlabScales<MMA_COLS> scales;
GM_END

    DEVICE void start(u32 index, Ring ring, Place place) {
        const u32 col = index % PARTS * MMA_COLS, band = index / PARTS % BANDS, slab = index / PARTS / BANDS;
GM_IF(GM_TILE_SCALED)
        scales.load(ring, slab, band, col, place);
GM_END
        mma_fence();
        multiply_slab<false>(partial, mma_descriptor(ring.data()), slab, place.tile_band(band), col);
        mma_commit();
    }

    // Its wgmmas must have been waited for.
    DEVICE void promote(u32 index, Sum (&sums)[BANDS][VALUES]) {
        Sum *part = &sums[index / PARTS % BANDS][index % PARTS * MMA_COLS / 2];
        mma_pin(partial);
#pragma unroll
        for (u32 i = 0; i < MMA_COLS / 2; i++)
GM_IF(GM_TILE_SCALED)
            part[i] += partial[i] * scales.of_value(i);
GM_ELSE
            part[i] += partial[i];
GM_END
    }
};

GM_IF(GM_OVERLAPS_PIECES)
// There are registers for two pieces, so each is promoted while the next is multiplied. ptxas serializes
// wgmmas that stay in flight from one turn of a loop to the next, so a turn takes at least two pieces.
template <u32 STEPS> DEVICE void multiply_steps(Sum (&sums)[BANDS][VALUES], Ring &ring, Place place) {
    Piece pieces[2];
    Ring ahead = ring;
    barrier_wait(ahead.full(), ahead.parity);
    pieces[0].start(0, ahead, place);
#pragma unroll
    for (u32 n = 0; n < STEPS * PIECES; n++) {
        const u32 index = n % PIECES, next = (n + 1) % PIECES;
        if (n + 1 < STEPS * PIECES) {
            if (next == 0) {
                ahead.advance();
                barrier_wait(ahead.full(), ahead.parity);
            }
            pieces[(n + 1) % 2].start(next, ahead, place);
            mma_wait<1>();
        } else {
            mma_wait<0>();
        }
        if (next == 0) {
            ring.release(place);
            ring.advance();
        }
        pieces[n % 2].promote(index, sums);
    }
}

DEVICE void multiply(Sum (&sums)[BANDS][VALUES], Ring &ring, Output &, const Schedule &schedule, Place place) {
    constexpr u32 STEPS = PIECES > 1 ? 1 : 2;
    const u32 steps = schedule.end_step - schedule.first_step;
#pragma unroll 1
    for (u32 turn = 0; turn < steps / STEPS; turn++)
        multiply_steps<STEPS>(sums, ring, place);
    if (steps % STEPS != 0)
        multiply_steps<1>(sums, ring, place);
}
GM_ELSE
// While one warpgroup promotes, another's wgmmas keep the tensor cores busy. With only one other that is
// barely time enough, so then the wait for a stage moves into the shadow of the wgmmas before it.
constexpr bool WAITS_EARLY = CONSUMER_WARPS == 8;

DEVICE void multiply(Sum (&sums)[BANDS][VALUES], Ring &ring, Output &, const Schedule &schedule, Place place) {
    if (WAITS_EARLY && schedule.first_step < schedule.end_step)
        barrier_wait(ring.full(), ring.parity);
#pragma unroll 1
    for (u32 step = schedule.first_step; step < schedule.end_step; step++, ring.advance()) {
        if (!WAITS_EARLY)
            barrier_wait(ring.full(), ring.parity);
#pragma unroll
        for (u32 index = 0; index < PIECES; index++) {
            Piece piece;
            piece.start(index, ring, place);
            if (WAITS_EARLY && index == PIECES - 1 && step + 1 < schedule.end_step)
                barrier_wait(ring.next().full(), ring.next().parity);
            mma_wait<0>();
            if (index == PIECES - 1)
                ring.release(place);
            piece.promote(index, sums);
        }
    }
}
GM_END
GM_ELSE
// The tensor cores accumulate all of K. One step is always in flight, so a stage is released when
// the step after it has been issued.
DEVICE void multiply(Sum (&sums)[BANDS][VALUES], Ring &ring, Output &output, const Schedule &schedule, Place place) {
    Ring previous;
#pragma unroll
    for (u32 band = 0; band < BANDS; band++)
        mma_pin(sums[band]);
#pragma unroll 1
    for (u32 step = schedule.first_step; step < schedule.end_step; step++, ring.advance()) {
        const u64 stage = mma_descriptor(ring.data());
        barrier_wait(ring.full(), ring.parity);
        mma_fence();
#pragma unroll
        for (u32 slab = 0; slab < Y_SLABS; slab++)
#pragma unroll
            for (u32 band = 0; band < BANDS; band++)
                multiply_slab<true>(sums[band], stage, slab, place.tile_band(band), 0);
        mma_commit();
        mma_wait<1>();
        if (step > schedule.first_step)
            previous.release(place);
        previous = ring;
        output.during_step(step);
    }
GM_IF(GM_PING_PONG)
    pass_turn(place);
GM_END
    mma_wait<0>();
    if (schedule.end_step > schedule.first_step)
        previous.release(place);
#pragma unroll
    for (u32 band = 0; band < BANDS; band++)
        mma_pin(sums[band]);
}
GM_END

GM_END
