// ==== Kernel: every warp loads, multiplies and stores ====

GM_IF(GM_GROUPS)
// Each tile sees only its own group. The loader keeps a reference to `loaded`, which is the view of the
// tile that it has last started.
DEVICE void start_tile(Loader &loader, Params &loaded, const Scheduler &scheduler) {
    loaded = scheduler.view();
    loader.start(scheduler.work());
}

GM_END
m4_define(«GM_START_TILE», «m4_ifelse(GM_GROUPS, 0, «loader.start(scheduler.work())», «start_tile(loader, loaded, scheduler)»)»)m4_dnl
KERNEL(THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(const Params params) {
    const Place place;
    const MainLoop main_loop = {place};
GM_IF(GM_GROUPS)
    Scheduler scheduler = {params};
    Params loaded = params;
    Loader loader = {{{loaded}}};
GM_AWAIT_PREVIOUS_KERNEL
    if (!scheduler.start(place))
        return;
GM_ELSE
    const Output output = {params, place};
    Scheduler scheduler = {params};
    Loader loader = {{{params}}};
GM_IF(GM_PREFETCHED_K_BLOCKS)
    prefetch_operands(loader.source, scheduler.work());
    await_previous_results();
GM_ELSE
GM_AWAIT_PREVIOUS_KERNEL
GM_END
GM_END

    GM_START_TILE;
    for (bool more = true; more;) {
        const auto work = scheduler.work();
        Held<float> results = {};
        main_loop.run(results, loader, work);
GM_FOR_EACH(«GM_AFTER_MAIN_LOOP», «        $1(results, place);»)

GM_IF(GM_GROUPS)
        // The view is made again, so that its addresses take no registers during the main loop.
        const Params view = scheduler.view();
        const Output output = {view, place};

GM_END
GM_IF(GM_STAGED_ROW_BYTES)
        output.store(results, work);

        // The stages are free for the next tile only when all warps have read this one.
        more = scheduler.advance();
        if (more) {
            sync_block();
            GM_START_TILE;
        }
GM_ELSE
        // The next tile's first k-blocks arrive while this one is stored.
        more = scheduler.advance();
        if (more)
            GM_START_TILE;
GM_FOR_EACH(«GM_WARPS_WITHOUT_RESULTS», «        if ($1)
            continue;»)
GM_IF(GM_EPILOGUE && GM_SPLITS == 1)
        apply_epilogue(results, m4_ifelse(GM_GROUPS, 0, params, view), work, place);
GM_END
        output.store(results, work);
GM_END
    }
}
