// ==== Pre-pass: with no amax to clear, it only lists the bands ====

KERNEL(THREADS, 1) gemmill_cast_bands(const Params all) {
GM_AWAIT_PREVIOUS_KERNEL
    list_own_group(all);
}

