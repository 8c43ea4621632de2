// ==== Shared amax: two blocks of a cluster each have half of the columns under a scale ====

// The same warps of both hold the same rows of D. Each sends the other its rows' amaxes. Two slots take turns, so
// that one is always free: a warp's arrival on its partner's barrier also says that it has read the other slot.
// That needs no fence, because the caller uses what was loaded before it arrives again.
DEVICE Shared amax_barrier(u32 warp, u32 slot) { return SHARED(amax_barriers) + 8 * (2 * warp + slot); }

DEVICE void init_amax_barriers() {
    for (u32 i = 0; i < 2 * CONSUMER_WARPS; i++)
        barrier_init(amax_barrier(i / 2, i % 2), 2);
}
GM_APPEND(«GM_BARRIER_INITS», init_amax_barriers)

// Those of a quad's rows.
struct alignas(16) RowAmaxes {
    u32 values[4];
};

// `count` is that of the warp's earlier exchanges.
DEVICE void share_amaxes(RowAmaxes &amaxes, u32 count, Place place) {
    const ClusterPlace cluster;
    const u32 partner = m4_ifelse(GM_SWAP, 1, «cluster.rank ^ 1», «cluster.col % 2 ? cluster.rank - CLUSTER_ROWS : cluster.rank + CLUSTER_ROWS»);
    const Shared barrier = amax_barrier(place.warp, count % 2);
    const Shared slot = SHARED(amaxes) + ((2 * place.warp + count % 2) * 8 + place.lane / 4) * sizeof(RowAmaxes);
    if (place.lane == 0) {
        barrier_expect(barrier, 8 * sizeof(RowAmaxes));
        barrier_arrive_remote(in_block(barrier, partner));
    }
    if (place.lane % 4 == 0)
        store_remote(in_block(slot, partner), amaxes.values, in_block(barrier, partner));
    barrier_wait_cluster(barrier, count / 2 % 2);
    const RowAmaxes other = load_shared<RowAmaxes>(slot);
#pragma unroll
    for (u32 i = 0; i < 2 * MMA_TILES; i++)
        amaxes.values[i] = max_u32(amaxes.values[i], other.values[i]);
    sync_warp();
}

