// ==== The epilogue-load warp: what is too small or too loosely aligned for TMA ====

DEVICE void load_scales_and_bias([[maybe_unused]] const Params &params, Scheduler scheduler, Place place) {
    Pipeline pipeline;
    do {
        const u32 lane = fixed_here(place.lane); // this warp has no registers for hoisted addresses
GM_FOR_EACH(«GM_SCALE_LOADS», «        $1(GM_VIEW(params, scheduler), scheduler, pipeline, lane);»)
GM_FOR_EACH(«GM_AFTER_SCALE_LOADS», «        $1;»)
    } while (scheduler.advance());
    copy_wait_all();
}

