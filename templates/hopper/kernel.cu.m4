// ==== Kernel: set up, then each warp takes its role ====

DEVICE void init_barriers() {
GM_FOR_EACH(«GM_BARRIER_INITS», «    $1();»)
}

// The producer readies the tensor maps, and perhaps the first operands.
DEVICE void prefetch(const Params &params, const Scheduler &scheduler) {
GM_FOR_EACH(«GM_PREFETCHES», «    $1;»)
}

// With programmatic dependent launch, this overlaps the end of the previous kernel in the stream.
DEVICE void set_up(const Params &params, const Scheduler &scheduler, Place place) {
GM_IF(!GM_GROUPS)
GM_FOR_EACH(«GM_CONSUMER_PREFETCHES», «    $1;»)
GM_END
    if (place.warp == 0 && elect_one())
        init_barriers();
    if (place.warp == GM_PRODUCER_WARP && elect_one())
        prefetch(params, scheduler);
    sync_warp();
    sync_«»GM_UNIT«»();
}

m4_ifelse(GM_CONSUMER_REGISTERS, 0, «m4_dnl», «GM_APPEND(«GM_REALLOCATION», «GM_CONSUMER_REGISTERS, GM_PRODUCER_REGISTERS»)»)
// The consumer warps come first. One thread of the next warp is the producer, and the warp after that
// loads any scales and bias.
KERNEL(GM_THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(const __grid_constant__ Params params) {
    const Place place;
    Scheduler scheduler = {params};
    set_up(params, scheduler, place);
    m4_ifelse(GM_PREFETCHED_K_BLOCKS, 0, await_previous_kernel, await_previous_results)();
GM_FOR_EACH(«GM_BEFORE_ROLES», «    $1;»)

    if (place.warp < GM_PRODUCER_WARP) {
GM_FOR_EACH(«GM_REALLOCATION», «        grow_registers<$1>();»)
        consume(params, scheduler, place);
    } else {
GM_FOR_EACH(«GM_REALLOCATION», «        shrink_registers<$2>();»)
        if (place.warp == GM_PRODUCER_WARP && elect_one())
            produce(params, scheduler);
GM_IF(GM_EPILOGUE || GM_STAGE_SCALES)
        if (place.warp == GM_PRODUCER_WARP + 1)
            load_scales_and_bias(params, scheduler, place);
GM_END
    }
}
