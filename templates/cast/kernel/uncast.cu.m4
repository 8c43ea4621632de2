// ==== Kernel: a block computes a tile of y, and leaves it uncast ====

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_TILE
    TileScheduler scheduler(params);
    do {
        const Coord at = scheduler.fragment();
        store_fragment(GM_FIRST_LOAD«»(params, at), params.y, at, extents_of(params));
    } while (scheduler.advance());
}
