// ==== The tensor's amax: one word of global memory, which every block raises ====

KERNEL(THREADS, 1) gemmill_cast_clear(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_GROUP
    if (thread_index() == 0)
        store_global(params.amax, 0u);
GM_IF(!GM_GIVEN_SCALE)
    // If x is empty, no later step runs, so this one writes the scale.
    if (thread_index() == 0 && (params.rows == 0 || params.cols == 0))
        store_global(params.tensor_scale, tensor_scale_for(0));
GM_END
}

DEVICE void record_tile_amax(const Params &params, const Fragment &fragment, Coord) {
    const u32 amax = amax_of_area<TILE_ROWS, TILE_COLS>(fragment);
    if (thread_index() == 0)
        record_amax(params.amax, amax);
}

