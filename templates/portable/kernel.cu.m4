// ==== Kernel: every warp loads, multiplies and stores ====

KERNEL(THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(const Params params) {
    const Place place;
    const MainLoop main_loop = {place};
    const Output output = {params, place};
    Scheduler scheduler = {params};
    Loader loader = {{{params}}};
GM_IF(GM_PREFETCHED_K_BLOCKS)
    prefetch_operands(loader.source, scheduler.work());
    await_previous_results();
GM_ELSE
GM_AWAIT_PREVIOUS_KERNEL
GM_END

    loader.start(scheduler.work());
    for (bool more = true; more;) {
        const auto work = scheduler.work();
        Held<float> results = {};
        main_loop.run(results, loader, work);
GM_FOR_EACH(«GM_AFTER_MAIN_LOOP», «        $1(results, place);»)

GM_IF(GM_STAGED_ROW_BYTES)
        output.store(results, work);

        // The stages are free for the next tile only when all warps have read this one.
        more = scheduler.advance();
        if (more) {
            sync_block();
            loader.start(scheduler.work());
        }
GM_ELSE
        // The next tile's first k-blocks arrive while this one is stored.
        more = scheduler.advance();
        if (more)
            loader.start(scheduler.work());
GM_FOR_EACH(«GM_WARPS_WITHOUT_RESULTS», «        if ($1)
            continue;»)
GM_IF(GM_EPILOGUE && GM_SPLITS == 1)
        apply_epilogue(results, params, work, place);
GM_END
        output.store(results, work);
GM_END
    }
}
