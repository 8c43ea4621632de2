// ==== Prefetch: the first operands, while the previous kernel still runs ====

// Memory would be idle from one kernel's last load to the next one's first. So it is the producer that
// releases the next kernel, just before that last load. The next has the L2 fetch its first operands
// while it waits.
constexpr u32 PREFETCHED_K_BLOCKS = GM_PREFETCHED_K_BLOCKS;

// The `sharers` that need the same rows take their atoms in turn.
template <u32 ATOMS, u32 COLUMNS>
DEVICE void prefetch_atoms(const TensorMap &map, u32 row, u32 sharer, u32 sharers, Work work) {
    const u32 k_end = min_u32(work.k_begin + PREFETCHED_K_BLOCKS, work.k_end);
#pragma unroll 1
    for (u32 atom = work.k_begin * ATOMS + sharer; atom < k_end * ATOMS; atom += sharers)
        tma_prefetch(map, row, atom * COLUMNS);
}

m4_dnl Where in the tile this block's share of each operand begins, as in hopper/load.
m4_define(«GM_X_SHARE», «m4_ifelse(GM_CLUSTER_COLS, 1, 0, «ClusterPlace().col * (TILE_ROWS / CLUSTER_COLS)»)»)m4_dnl
m4_define(«GM_Y_SHARE», «m4_ifelse(GM_CLUSTER_ROWS, 1, 0, «ClusterPlace().row * (TILE_COLS / CLUSTER_ROWS)»)»)m4_dnl
DEVICE void prefetch_operands(const Scheduler &scheduler) {
    const Params &params = scheduler.params;
    const Tile tile = place_in_strips(scheduler.index, scheduler.down, scheduler.across);
    const Work work = scheduler.work();
    prefetch_atoms<X_ATOMS, X_ATOM_COLUMNS>(params.GM_X_NAME, GM_X_ROW(work.row, GM_X_SHARE), tile.col, scheduler.across, work);
GM_FOR_EACH(«GM_X_UP_BOX», «    prefetch_atoms<X_ATOMS, X_ATOM_COLUMNS>(params.GM_X_NAME, GM_X_ROW(work.row, TILE_ROWS / 2), tile.col, scheduler.across, work);»)
    prefetch_atoms<Y_ATOMS, Y_ATOM_COLUMNS>(params.GM_Y_NAME, GM_Y_ROW(work.col, GM_Y_SHARE), tile.row, scheduler.down, work);
GM_FOR_EACH(«GM_Y_UP_BOX», «    prefetch_atoms<Y_ATOMS, Y_ATOM_COLUMNS>(params.GM_Y_NAME, GM_Y_ROW(work.col, $1), tile.row, scheduler.down, work);»)
}
GM_APPEND(«GM_PREFETCHES», prefetch_operands(scheduler))

