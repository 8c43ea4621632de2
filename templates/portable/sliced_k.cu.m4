// ==== Sliced-K: the warps that share a part of the tile add up their results ====

// They pass through the stages, which are idle by now, as vectors with the lanes side by side.
constexpr u32 SLICE_THREADS = THREADS / WARPS_DEEP;
constexpr u32 HELD_VECTORS = HELD_ROWS * HELD_COLS / 4;
static_assert((WARPS_DEEP - 1) * TILE_ROWS * TILE_COLS * sizeof(float) <= STAGES * STAGE_BYTES);

DEVICE Shared slice_slot(u32 slice, u32 vector) {
    const u32 index = ((slice - 1) * HELD_VECTORS + vector) * SLICE_THREADS + thread_index() % SLICE_THREADS;
    return SHARED(stages) + index * sizeof(Floats<4>);
}

DEVICE float &held_at(Held<float> &results, u32 index) { return results[index / HELD_COLS][index % HELD_COLS]; }

// Adds the accumulators up in the warps of slice 0. The order is fixed, so the bits never vary.
DEVICE void add_slices(Held<float> &results, Place place) {
    sync_block();
    if (place.slice > 0) {
#pragma unroll
        for (u32 vector = 0; vector < HELD_VECTORS; vector++) {
            Floats<4> own;
#pragma unroll
            for (u32 i = 0; i < 4; i++)
                own.values[i] = held_at(results, 4 * vector + i);
            store_shared(slice_slot(place.slice, vector), own);
        }
    }
    sync_block();
    if (place.slice == 0) {
        // Unrolled, the loads of a large part would all be hoisted, and spill.
#pragma unroll(HELD_VECTORS * WARPS_DEEP <= 16 ? WARPS_DEEP : 1)
        for (u32 slice = 1; slice < WARPS_DEEP; slice++)
#pragma unroll
            for (u32 vector = 0; vector < HELD_VECTORS; vector++) {
                const Floats<4> other = load_shared<Floats<4>>(slice_slot(slice, vector));
#pragma unroll
                for (u32 i = 0; i < 4; i++)
                    held_at(results, 4 * vector + i) += other.values[i];
            }
    }
GM_IF(GM_PERSISTENT)
    sync_block(); // before the next tile's loads overwrite them
GM_END
}
GM_APPEND(«GM_AFTER_MAIN_LOOP», add_slices)
GM_APPEND(«GM_WARPS_WITHOUT_RESULTS», place.slice > 0)

