// ==== Producer: one thread fills the ring ====

struct Sources {
    const TensorMap &x, &y;
GM_IF(GM_SPARSE)
    const TensorMap &x_indices;
GM_END
};

// The columns of a map that one slab takes.
constexpr u32 X_SLAB_COLUMNS = GM_X_SLAB_COLUMNS;
constexpr u32 Y_SLAB_COLUMNS = STEP_K / Y_SLABS;

GM_IF(GM_MULTICAST)
// Blocks that need the same rows each load a share of them, and send it to the others.
GM_END
DEVICE void load_step(Ring ring, const Sources &sources, Tile tile, u32 step, Place place) {
GM_IF(GM_SPARSE)
    barrier_expect(ring.full(), STAGE_BYTES + INDEX_BYTES);
    load_indices(ring, sources.x_indices, tile, step, place);
GM_ELSE
    barrier_expect(ring.full(), STAGE_BYTES);
GM_END
#pragma unroll
    for (u32 slab = 0; slab < X_SLABS; slab++) {
        const Shared to = ring.data() + slab * X_SLAB_BYTES;
        const u32 column = (step * X_SLABS + slab) * X_SLAB_COLUMNS;
GM_IF(GM_CLUSTER_COLS > 1)
        const u32 share = place.cluster_col * (TILE_ROWS / CLUSTER_COLS);
        const u16 readers = GM_X_READERS << (place.rank - place.cluster_col * CLUSTER_ROWS);
        tma_multicast<X_READ_ONCE>(to + share * X_LINE_BYTES, sources.x, tile.row + share, column, ring.full(), readers);
GM_ELSE
        tma_load<X_READ_ONCE>(to, sources.x, tile.row, column, ring.full());
GM_END
    }
#pragma unroll
    for (u32 slab = 0; slab < Y_SLABS; slab++) {
        const Shared to = ring.data() + Y_AT + slab * Y_SLAB_BYTES;
        const u32 column = (step * Y_SLABS + slab) * Y_SLAB_COLUMNS;
GM_IF(GM_CLUSTER_ROWS > 1)
        const u32 share = place.cluster_row * (TILE_COLS / CLUSTER_ROWS);
        const u16 readers = GM_Y_READERS << (place.rank - place.cluster_row);
        tma_multicast<Y_READ_ONCE>(to + share * Y_LINE_BYTES, sources.y, tile.col + share, column, ring.full(), readers);
GM_ELSE
        tma_load<Y_READ_ONCE>(to, sources.y, tile.col, column, ring.full());
GM_END
    }
}

GM_IF(GM_PREFETCH_STEPS)
// Memory would be idle from one kernel's last load to the next one's first. So a kernel lets the next
// start just before that last load, and the next has the L2 fetch its first operands while it waits.
constexpr u32 PREFETCH_STEPS = GM_PREFETCH_STEPS;
constexpr u32 RELEASE_STEPS = 2; // that are still to be loaded by then

// Clusters that need the same rows take every `sharers`-th slab of them each.
template <u32 SLABS, u32 COLUMNS>
DEVICE void prefetch_slabs(const TensorMap &map, u32 row, u32 turn, u32 sharers, const Schedule &schedule) {
    const u32 end_step = lesser(schedule.first_step + PREFETCH_STEPS, schedule.end_step);
#pragma unroll 1
    for (u32 slab = schedule.first_step * SLABS + turn; slab < end_step * SLABS; slab += sharers)
        tma_prefetch(map, row, slab * COLUMNS);
}

DEVICE void prefetch_first_steps(const TensorMap &x, const TensorMap &y, const Schedule &schedule, Place place) {
    const Tile cluster = place_in_strips(schedule.index, schedule.down, schedule.across);
    const u32 x_row = schedule.tile().row + place.cluster_col * (TILE_ROWS / CLUSTER_COLS);
    const u32 y_row = schedule.tile().col + place.cluster_row * (TILE_COLS / CLUSTER_ROWS);
    prefetch_slabs<X_SLABS, X_SLAB_COLUMNS>(x, x_row, cluster.col, schedule.across, schedule);
    prefetch_slabs<Y_SLABS, Y_SLAB_COLUMNS>(y, y_row, cluster.row, schedule.down, schedule);
}

GM_END
DEVICE void produce(const Sources &sources, Schedule schedule, Place place) {
    Ring ring;
    do {
        const Tile tile = schedule.tile();
#pragma unroll 1
        for (u32 step = schedule.first_step; step < schedule.end_step; step++, ring.advance()) {
            barrier_wait(ring.empty(), ring.parity ^ 1);
GM_IF(GM_PREFETCH_STEPS)
            if (step + RELEASE_STEPS >= schedule.end_step)
                release_next_kernel();
GM_END
            load_step(ring, sources, tile, step, place);
        }
    } while (schedule.advance());
GM_IF(GM_MULTICAST)

    // The block must outlive the other blocks' arrivals on its barriers.
#pragma unroll 1
    for (u32 left = STAGES; left > 0; left--, ring.advance())
        barrier_wait(ring.empty(), ring.parity ^ 1);
GM_END
}

