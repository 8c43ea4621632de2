GM_IF(GM_SPARSE)
// ==== Sparse X: two of every four values are kept, and indices say which ====

// X's slabs hold only the kept values. Their indices are packed in lines of 128 bytes: a word for
// each lane, just as wgmma takes it, of a warp's 16 rows by 64 of K. Each stage has its own lines,
// in a slab for each word of a step.
constexpr u32 INDEX_WORDS = STEP_K / 64;
constexpr u32 INDEX_LINES = TILE_ROWS / 16;
constexpr u32 INDEX_BYTES = INDEX_WORDS * INDEX_LINES * 128;
constexpr u32 INDICES_AT = GM_INDICES_AT;

DEVICE u32 index_line_at(Ring ring, u32 word, u32 line) {
    return INDICES_AT + ring.stage * INDEX_BYTES + (word * INDEX_LINES + line) * 128;
}

DEVICE void load_indices(Ring ring, const TensorMap &map, Tile tile, u32 step, Place place) {
GM_IF(GM_CLUSTER_COLS > 1)
    const u32 share = place.cluster_col * (INDEX_LINES / CLUSTER_COLS);
    const u16 readers = GM_X_READERS << (place.rank - place.cluster_col * CLUSTER_ROWS);
GM_END
#pragma unroll
    for (u32 word = 0; word < INDEX_WORDS; word++) {
        const u32 column = (step * INDEX_WORDS + word) * 128;
GM_IF(GM_CLUSTER_COLS > 1)
        const Shared to = shared_base() + index_line_at(ring, word, share);
        tma_multicast<X_READ_ONCE>(to, map, tile.row / 16 + share, column, ring.full(), readers);
GM_ELSE
        tma_load<X_READ_ONCE>(shared_base() + index_line_at(ring, word, 0), map, tile.row / 16, column, ring.full());
GM_END
    }
}

// A consumer thread's indices for one step. wgmma reads them as it runs, so they must stay until it is
// waited for.
struct Indices {
    u32 words[BANDS][INDEX_WORDS];

    DEVICE Indices(Ring ring, Place place) {
        // Outside the matrix TMA leaves zeros, which are not valid. No valid word is less than this.
        constexpr u32 FIRST_TWO = 0x44444444;
#pragma unroll
        for (u32 band = 0; band < BANDS; band++)
#pragma unroll
            for (u32 i = 0; i < INDEX_WORDS; i++) {
                const u32 plain = index_line_at(ring, i, place.warp_row(band) / 16) + place.lane * 4;
                const u32 word = load_shared<u32>(shared_base() + swizzled(plain, 128));
                words[band][i] = word < FIRST_TWO ? FIRST_TWO : word;
                mma_pin(words[band][i]);
            }
    }
};

// One wgmma covers a band's 64 rows, MMA_COLS columns, half a slab of Y, and 32 bytes of X.
constexpr u32 MMA_COLS = GM_MMA_COLS;

// Starts d = x y^T, plus d if ADD, over one slab of Y. `band` counts from the top of the tile, and
// `words` are its indices.
template <bool ADD>
DEVICE void multiply_slab(Partial (&d)[MMA_COLS / 2], Ring ring, const u32 *words, u32 slab, u32 band, u32 col) {
    const u32 x_slab = slab * 64 / X_LINE_BYTES, x_byte = slab * 64 % X_LINE_BYTES;
    const u64 x = mma_descriptor<X_LINE_BYTES>(ring.data()) +
                  (x_slab * X_SLAB_BYTES + band * 64 * X_LINE_BYTES + x_byte) / 16;
    const u64 y = mma_descriptor<Y_LINE_BYTES>(ring.data()) + (Y_AT + slab * Y_SLAB_BYTES + col * Y_LINE_BYTES) / 16;
GM_IF(GM_MMA_K == 64)
    mma<ADD, 0>(d, x, y, words[2 * slab]);
    mma<true, 0>(d, x + 2, y + 4, words[2 * slab + 1]);
GM_ELSE
    mma<ADD, 0>(d, x, y, words[slab]);
    mma<true, 1>(d, x + 2, y + 4, words[slab]);
GM_END
}

// ==== Main loop: a warpgroup multiplies its bands of a tile ====

GM_IF(GM_PROMOTE)
// Each slab of X is summed apart and then added in fp32, since the tensor cores' own sums are too
// narrow for all of K. While one warpgroup adds, another's wgmmas keep the tensor cores busy.
DEVICE void multiply_step(Sum (&sums)[BANDS][VALUES], Ring ring, const Indices &indices, Output &, u32,
                          Place place) {
    constexpr u32 PARTS = TILE_COLS / MMA_COLS, PIECES = X_SLABS * BANDS * PARTS, DEPTH = Y_SLABS / X_SLABS;
#pragma unroll
    for (u32 piece = 0; piece < PIECES; piece++) {
        const u32 part = piece % PARTS, band = piece / PARTS % BANDS, first = piece / PARTS / BANDS * DEPTH;
        const u32 tile_band = place.tile_band(band), col = part * MMA_COLS;
        Partial partial[MMA_COLS / 2];
        mma_fence();
        multiply_slab<false>(partial, ring, indices.words[band], first, tile_band, col);
        if (DEPTH == 2)
            multiply_slab<true>(partial, ring, indices.words[band], first + 1, tile_band, col);
        mma_commit();
        mma_wait<0>();
        mma_pin(partial);
        if (piece == PIECES - 1)
            ring.release(place);
#pragma unroll
        for (u32 i = 0; i < MMA_COLS / 2; i++)
            sums[band][col / 2 + i] += partial[i];
    }
}
GM_ELSE
// The step ends before the next one's indices are loaded. Meanwhile another warpgroup's wgmmas keep
// the tensor cores busy.
DEVICE void multiply_step(Sum (&sums)[BANDS][VALUES], Ring ring, const Indices &indices, Output &output,
                          u32 step, Place place) {
#pragma unroll
    for (u32 band = 0; band < BANDS; band++)
        mma_pin(sums[band]);
    mma_fence();
#pragma unroll
    for (u32 slab = 0; slab < Y_SLABS; slab++)
#pragma unroll
        for (u32 band = 0; band < BANDS; band++)
            multiply_slab<true>(sums[band], ring, indices.words[band], slab, place.tile_band(band), 0);
    mma_commit();
    output.during_step(step);
    mma_wait<0>();
    ring.release(place);
#pragma unroll
    for (u32 band = 0; band < BANDS; band++)
        mma_pin(sums[band]);
}
GM_END

DEVICE void multiply(Sum (&sums)[BANDS][VALUES], Ring &ring, Output &output, const Schedule &schedule, Place place) {
#pragma unroll 1
    for (u32 step = schedule.first_step; step < schedule.end_step; step++, ring.advance()) {
        barrier_wait(ring.full(), ring.parity);
        multiply_step(sums, ring, Indices(ring, place), output, step, place);
    }
}

GM_END
