// ==== Kernel: a block loads a tile once, and casts it in each orientation ====

m4_dnl A piece from source/ gives `Fragment load_values(params, at)`. One from quantizer/ gives a `Quantizer`,
m4_dnl whose `run(params, fragment, at)` finds the fragment's scales, and stores them and its codes.
m4_dnl A `Quantizer` is made from Params. A struct that kept a reference to them would cost NVCC registers.
KERNEL(THREADS, GM_MIN_BLOCKS) gemmill_cast(const Params GM_ARGUMENT) {
GM_AWAIT_PREVIOUS_KERNEL
GM_ENTER_TILE
    Quantizer quantizer(params);
    GM_TILE_SCHEDULER scheduler(params);
    do {
        const Coord at = scheduler.fragment();
GM_IF(GM_LINE_SCALES)
        quantizer.load_amax(params, at);
GM_END
        const Fragment fragment = GM_CASTING_LOAD«»(params, at);
GM_IF(GM_CAST_STORES_Y)
        store_fragment(fragment, params.y, at, extents_of(params));
GM_END
        quantizer.run(params, fragment, at);
    } while (scheduler.advance());
}
