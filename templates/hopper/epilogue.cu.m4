// ==== Epilogue vectors: a tile's entries come to shared memory while the main loop runs ====

DEVICE Shared epilogue_empty() { return SHARED(epilogue_barriers); }

// The block's n-th tile is announced on the barrier of the consumers that take it.
constexpr u32 TILES_IN_FLIGHT = CONSUMER_WARPS / TILE_WARPS;

DEVICE Shared epilogue_full(u32 n) { return epilogue_empty() + 8 + n % TILES_IN_FLIGHT * 8; }

// Each lane of the loading warp arrives once for its copies, and once for its stores.
DEVICE void init_epilogue_barriers() {
    for (u32 n = 0; n < TILES_IN_FLIGHT; n++)
        barrier_init(epilogue_full(n), 2 * 32);
    barrier_init(epilogue_empty(), 32 * TILE_WARPS);
}
GM_APPEND(«GM_BARRIER_INITS», init_epilogue_barriers)

// Brings the entries of the tile at `first` to an array of BYTES of floats. Those from `end` on do not matter.
m4_define(«GM_ENTRY», «m4_ifelse(GM_HALVED, 1, «(GATED ? gated_row(first, $1) : first + $1)», «first + $1»)»)m4_dnl
template <u32 BYTES, m4_ifelse(GM_HALVED, 1, «bool GATED, »)class T> DEVICE void load_vector(Shared to, Vector<const T> from, u32 first, u32 end, u32 lane) {
    constexpr u32 COUNT = BYTES / 4;
    if constexpr (sizeof(T) == 4) {
        // These do not pass through registers, of which the warp has few.
#pragma unroll 1
        for (u32 i = lane; i < COUNT; i += 32)
            copy_word(to + 4 * i, from.data + (GM_ENTRY(i)) * from.stride, GM_ENTRY(i) < end);
    } else {
        T entries[(COUNT + 31) / 32];
#pragma unroll
        for (u32 i = 0; i < COUNT; i += 32)
            entries[i / 32] = load_global(from.data + min_u32(GM_ENTRY(i + lane), end - 1) * from.stride);
#pragma unroll
        for (u32 i = 0; i < COUNT; i += 32)
            if (i + lane < COUNT)
                store_shared(to + 4 * (i + lane), widen(entries[i / 32]));
    }
}

DEVICE void load_epilogue_vectors(const Params &params, const Scheduler &scheduler, Pipeline &, u32 lane) {
    const Work work = scheduler.work();
    barrier_wait(epilogue_empty(), scheduler.done % 2 ^ 1);
GM_FOR_EACH(«GM_EPILOGUE_VECTORS», «    load_vector<sizeof(SharedStorage::$1)m4_ifelse(GM_HALVED, 1, «, m4_ifelse($2, m4_ifelse(GM_SWAP, 1, row, col), true, false)»)>(SHARED($1), params.$1, work.$2, work.$2_end, lane);»)
    barrier_arrive_after_copies(epilogue_full(scheduler.done));
    barrier_arrive(epilogue_full(scheduler.done));
}
GM_APPEND(«GM_SCALE_LOADS», load_epilogue_vectors)

// The entry for value i of a thread's m-th MMA tile, from a vector along the tile's rows.
DEVICE float row_entry(Shared vector, u32 m, u32 i, Place place) {
    return load_shared<float>(vector + 4 * (place.warp_row(m) + place.value_row(i)));
}

// The entry for value i of a thread's MMA tiles, from a vector along the tile's columns.
DEVICE float col_entry(Shared vector, u32, u32 i, Place place) {
    return load_shared<Floats<2>>(vector + 4 * place.value_col(i & ~1)).values[i % 2];
}

DEVICE void apply_epilogue(Results &results, const Scheduler &scheduler, Place place) {
    barrier_wait(epilogue_full(scheduler.done), scheduler.done / TILES_IN_FLIGHT % 2);
#pragma unroll
    for (u32 i = 0; i < VALUES; i++)
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++) {
            EpilogueInputs inputs;
GM_FOR_EACH(«GM_EPILOGUE_VECTORS», «            inputs.$1 = $2_entry(SHARED($1), m, i, place);»)
            results[m][i] = epilogue(results[m][i], inputs);
        }
    barrier_arrive(epilogue_empty());
}
GM_APPEND(«GM_ON_ACCUMULATORS», apply_epilogue(results, scheduler, place))

