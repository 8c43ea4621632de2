// ==== Pre-pass: an amax that no one block can find ====

// It goes backward. So it starts with what the kernel that wrote x left in L2, and leaves there what
// the cast starts with.
struct ReverseScheduler : GM_TILE_SCHEDULER {
    DEVICE ReverseScheduler(const Params &params) : GM_TILE_SCHEDULER«»(params) { index = tiles.row * tiles.col - 1 - index; }

    DEVICE bool advance() { return m4_ifelse(GM_PERSISTENT, 1, «(index -= block_count()) < tiles.row * tiles.col», false); }
};

KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast_measure(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_TILE
    ReverseScheduler scheduler(params);
    do {
        const Fragment fragment = GM_FIRST_LOAD«»(params, scheduler.fragment());
        record_tile_amax(params, fragment, scheduler.corner());
    } while (scheduler.advance());
}

