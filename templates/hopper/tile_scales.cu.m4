GM_IF(GM_TILE_SCALED)
// ==== Tile scales: each slab has its own, and they travel through the ring with it ====

// One scale covers X_BLOCK_ROWS rows of X. The ring has an entry for every X_GRAIN rows of a tile, which
// never straddle two blocks. Likewise for Y.
constexpr u32 X_BLOCK_ROWS = GM_X_BLOCK_ROWS, X_GRAIN = GM_X_GRAIN;
constexpr u32 Y_BLOCK_ROWS = GM_Y_BLOCK_ROWS, Y_GRAIN = GM_Y_GRAIN;
constexpr u32 X_ENTRIES = TILE_ROWS / X_GRAIN, Y_ENTRIES = TILE_COLS / Y_GRAIN;
constexpr u32 TILE_SCALES_AT = GM_TILE_SCALES_AT;

DEVICE Shared x_entries(Ring ring, u32 slab) {
    return shared_base() + TILE_SCALES_AT + 4 * (ring.stage * Y_SLABS + slab) * (X_ENTRIES + Y_ENTRIES);
}

DEVICE Shared y_entries(Ring ring, u32 slab) { return x_entries(ring, slab) + 4 * X_ENTRIES; }

// A lane's part in copying one operand's entries: every 32nd. It goes word by word rather than by TMA,
// so that scales may have any strides and alignment. Rows past the edge get zeros.
template <u32 ENTRIES, u32 GRAIN, u32 BLOCK_ROWS> struct EntrySource {
    static_assert(ENTRIES <= 32 || BLOCK_ROWS == 1);
    BlockScales<float> next; // starts at the lane's first entry of the next slab
    u32 rows_left;

    DEVICE EntrySource(BlockScales<float> scales, u32 tile_origin, u32 extent, u32 column, u32 lane) : next(scales) {
        const u32 row = tile_origin + lane * GRAIN;
        next.data += row / BLOCK_ROWS * scales.row_stride + column * scales.column_stride;
        rows_left = extent - lesser(row, extent);
    }

    DEVICE void copy(Shared to, bool within_k, u32 lane) {
        const float *from = next.data;
#pragma unroll
        for (u32 entry = 0; entry < ENTRIES; entry += 32, from += 32 * next.row_stride)
            copy_word(to + 4 * (entry + lane), from, within_k && entry < rows_left,
                      entry + 32 <= ENTRIES || entry + lane < ENTRIES);
        next.data += next.column_stride;
    }
};

using XEntrySource = EntrySource<X_ENTRIES, X_GRAIN, X_BLOCK_ROWS>;
using YEntrySource = EntrySource<Y_ENTRIES, Y_GRAIN, Y_BLOCK_ROWS>;

struct TileScales {
    BlockScales<float> x, y;
};

// A whole warp follows the producer through the ring. Its instructions take the turns of consumer warps
// that are promoting, so the loop only steps pointers along.
DEVICE void copy_tile_scales(Ring &ring, TileScales scales, Extents extents, const Schedule &schedule, u32 lane) {
    const u32 first_slab = schedule.first_step * Y_SLABS;
    XEntrySource x_source(scales.x, schedule.tile().row, extents.rows, first_slab, lane);
    YEntrySource y_source(scales.y, schedule.tile().col, extents.cols, first_slab, lane);
#pragma unroll 1
    for (u32 step = schedule.first_step; step < schedule.end_step; step++, ring.advance()) {
        barrier_wait(ring.empty(), ring.parity ^ 1);
#pragma unroll 1
        for (u32 slab = 0; slab < Y_SLABS; slab++) {
            const bool within_k = slab == 0 || step * STEP_K + slab * 128 < extents.k;
            x_source.copy(x_entries(ring, slab), within_k, lane);
            y_source.copy(y_entries(ring, slab), within_k, lane);
        }
        barrier_arrive_after_copies(ring.full());
    }
}

// The scales of a thread's values in COLS columns of one band. Repeated entries share a register.
template <u32 COLS> struct SlabScales {
    float x[2], y[COLS / 4];

    DEVICE void load(Ring ring, u32 slab, u32 band, u32 col, Place place) {
#pragma unroll
        for (u32 i = 0; i < 2; i++) {
            const u32 row = place.warp_row(band) + (X_GRAIN == 1 ? place.value_row(2 * i) : 0);
            x[i] = load_shared<float>(x_entries(ring, slab) + 4 * (row / X_GRAIN));
        }
#pragma unroll
        for (u32 i = 0; i < COLS / 4; i++) {
            const u32 within = Y_GRAIN == 1 ? place.value_col(i / 2 * 4 + i % 2) : i / 2 * 8;
            y[i] = load_shared<float>(y_entries(ring, slab) + 4 * ((col + within) / Y_GRAIN));
        }
    }

    DEVICE float of_value(u32 i) const { return x[i / 2 % 2] * y[i / 4 * 2 + i % 2]; }
};

GM_END
