// ==== Split-K: the blocks that share a tile add up their accumulators ====

// Each consumer warp's rows are owned by one of those blocks. The same warp of the others sends its
// accumulators to the owner's reduction buffer, and the owner adds them in a fixed order, so the bits
// never vary.
constexpr u32 OWNED_WARPS = GM_OWNED_WARPS;
constexpr u32 MESSAGE_BYTES = 32 * sizeof(Accumulators);

struct alignas(16) FourValues {
    Accumulator values[4];
};

// In the owner, a warp's barrier says that the messages have landed; in a sender, that they were read.
DEVICE Shared reduction_barrier(u32 warp) { return SHARED(reduction_barriers) + warp * 8; }

DEVICE void init_reduction_barriers() {
    for (u32 warp = 0; warp < CONSUMER_WARPS; warp++)
        barrier_init(reduction_barrier(warp), 1);
}
GM_APPEND(«GM_BARRIER_INITS», init_reduction_barriers)

DEVICE Shared reduction_slot(u32 message, u32 m, u32 i, Place place) {
    return SHARED(reduction) + (place.warp % OWNED_WARPS * (SPLITS - 1) + message) * MESSAGE_BYTES +
           ((m * VALUES + i) / 4 * 32 + place.lane) * sizeof(FourValues);
}

DEVICE bool owns_rows_of(u32 warp) { return warp / OWNED_WARPS == ClusterPlace().split; }

GM_IF(GM_TRANSPOSED_LINES)
// The first block owns all rows here. It begins with the accumulators of the block that would own a warp's rows
// if they were dealt out, so that a result has the same bits either way.
DEVICE u32 in_dealt_order(u32 step, Place place) {
    const u32 dealt_to = place.warp / ceil_div(CONSUMER_WARPS, SPLITS);
    return step >= dealt_to ? step : step == 0 ? dealt_to - 1 : step - 1;
}

GM_END
DEVICE u32 rank_of_split(u32 split) { return split * CLUSTER_TILES + ClusterPlace().rank % CLUSTER_TILES; }

DEVICE void send(const Accumulators &acc, u32 split, u32 owner, u32 parity, Place place) {
    const u32 rank = rank_of_split(owner), message = split - (split > owner);
    const Shared buffer = in_block(reduction_slot(message, 0, 0, place), rank);
    const Shared landed = in_block(reduction_barrier(place.warp), rank);
    barrier_wait(reduction_barrier(place.warp), parity ^ 1);
#pragma unroll
    for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
        for (u32 i = 0; i < VALUES; i += 4)
            store_remote(buffer + (m * VALUES + i) * 32 * sizeof(Accumulator), &acc[m][i], landed);
}

DEVICE void receive(Accumulators &acc, u32 split, u32 parity, bool last, Place place) {
    const Shared barrier = reduction_barrier(place.warp);
    if (place.lane == 0)
        barrier_expect(barrier, (SPLITS - 1) * MESSAGE_BYTES);
    barrier_wait_cluster(barrier, parity);
    // Unrolled, the loads of a large tile would all be hoisted, and spill.
#pragma unroll(MMA_TILES * VALUES <= 16 ? SPLITS : 1)
    for (u32 message = 0; message < SPLITS - 1; message++)
#pragma unroll
        for (u32 m = 0; m < MMA_TILES; m++)
#pragma unroll
            for (u32 i = 0; i < VALUES; i += 4) {
                const FourValues four = load_shared<FourValues>(reduction_slot(m4_ifelse(GM_TRANSPOSED_LINES, 0, message, «in_dealt_order(message, place)»), m, i, place));
#pragma unroll
                for (u32 j = 0; j < 4; j++)
                    acc[m][i + j] += four.values[j];
            }
    if (last) // then a sender may be gone
        return;
    fence_for_tma(); // or the next message may overwrite what the loads above have yet to read
    sync_warp();
    if (place.lane < SPLITS && place.lane != split)
        barrier_arrive_remote(in_block(barrier, rank_of_split(place.lane)));
}

// Returns whether this warp now holds the accumulators of all of K.
DEVICE bool reduce(Accumulators &acc, const Scheduler &scheduler, Place place) {
    const u32 owner = place.warp / OWNED_WARPS, split = ClusterPlace().split, parity = scheduler.done % 2;
    if (owner == split)
        receive(acc, split, parity, scheduler.is_last(), place);
    else
        send(acc, split, owner, parity, place);
    return owner == split;
}
GM_APPEND(«GM_BEFORE_EPILOGUE», const bool owner = reduce(acc, scheduler, place))

