// ==== Kernel: every warp loads, multiplies and stores, and each tile sees only its own group ====

// The loader keeps a reference to `loaded`, which is the view of the tile that it has last started.
DEVICE void start_tile(Loader &loader, Params &loaded, const Scheduler &scheduler) {
    loaded = scheduler.view();
    loader.start(scheduler.work());
}

KERNEL(THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(const Params params) {
    const Place place;
    const MainLoop main_loop = {place};
    Scheduler scheduler = {params};
    Params loaded = params;
    Loader loader = {{{loaded}}};
GM_AWAIT_PREVIOUS_KERNEL
    if (!scheduler.start(place))
        return;

    start_tile(loader, loaded, scheduler);
    for (bool more = true; more;) {
        const Work work = scheduler.work();
        Held<float> results = {};
        main_loop.run(results, loader, work);
GM_FOR_EACH(«GM_AFTER_MAIN_LOOP», «        $1(results, place);»)

        // The view is made again, so that its addresses take no registers during the main loop.
        const Params view = scheduler.view();
        const Output output = {view, place};
        more = finish_tile(results, view, output, work, place, scheduler, [&] { start_tile(loader, loaded, scheduler); });
    }
}
