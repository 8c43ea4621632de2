// ==== Verdict: the first group that breaks the rule, as row << 32 | column ====

KERNEL(THREADS, 1) GM_CLEARING_KERNEL«»(const Params params) {
GM_AWAIT_PREVIOUS_KERNEL
    if (thread_index() == 0)
        store_global(params.verdict, u64(0x7FFFFFFF7FFFFFFF));
}

