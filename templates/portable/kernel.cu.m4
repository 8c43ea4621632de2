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

        more = finish_tile(results, params, output, work, place, scheduler, [&] { loader.start(scheduler.work()); });
    }
}
