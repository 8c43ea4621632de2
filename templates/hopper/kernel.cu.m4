// ==== Consumers: multiply, finish and store each tile ====

// Each warp or warpgroup finishes and stores its own rows, so nothing here waits for the whole block.
DEVICE void consume(const Params &params, Scheduler scheduler, Place place) {
    Pipeline pipeline;
GM_IF(GM_GROUPS)
    [[maybe_unused]] Params view = params; // of the group whose tile is being finished
GM_END
    Output output = {m4_ifelse(GM_STAGED, 1, params, GM_RESULT_PARAMS), place};
    MainLoop main_loop(scheduler, place);
GM_IF(GM_PING_PONG)
    if (place.warp / 4 == 1 && !skip_tile(pipeline, scheduler))
        return;
GM_END
    do {
GM_FOR_EACH(«GM_BEFORE_MAIN_LOOP», «        $1;»)
        Accumulators acc = {};
        main_loop.run(acc, pipeline, output, scheduler);
GM_IF(GM_SLICES > 1)
        if (!merge_slices(acc, scheduler, place)) {
GM_FOR_EACH(«GM_AFTER_SECOND_SLICE», «            $1;»)
            continue;
        }
GM_END
GM_IF(GM_SPLITS > 1)
        const bool owner = reduce(acc, scheduler, place);
GM_END

GM_IF(GM_GROUPS)
        view = scheduler.view();
GM_END
        Results results;
#pragma unroll
        for (u32 i = 0; i < MMA_TILES * VALUES; i++)
            results[i / VALUES][i % VALUES] = float(acc[i / VALUES][i % VALUES]);
GM_IF(GM_EPILOGUE)
        apply_epilogue(results, scheduler, place);
GM_END
GM_FOR_EACH(«GM_AFTER_EPILOGUE», «        $1;»)
        m4_ifelse(GM_SPLITS, 1, , «if (owner)
            »)output.store(results, GM_STORED(GM_RESULT_TILE));
    } while (scheduler.advance()m4_ifelse(GM_PING_PONG, 1, « && skip_tile(pipeline, scheduler)»));
    output.finish();
}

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

// The consumer warps come first. One thread of the next warp is the producer, and the warp after that
// loads any scales and bias.
KERNEL(GM_THREADS, GM_BLOCKS_PER_SM) GM_KERNEL«»(const __grid_constant__ Params params) {
    const Place place;
    Scheduler scheduler = {params};
    set_up(params, scheduler, place);
    m4_ifelse(GM_PREFETCHED_K_BLOCKS, 0, await_previous_kernel, await_previous_results)();
GM_IF(GM_GROUPS)
    if (!find_first_tile(scheduler, place))
        return;
GM_END

    if (place.warp < GM_PRODUCER_WARP) {
GM_IF(GM_CONSUMER_REGISTERS)
        grow_registers<GM_CONSUMER_REGISTERS>();
GM_END
        consume(params, scheduler, place);
    } else {
GM_IF(GM_CONSUMER_REGISTERS)
        shrink_registers<GM_PRODUCER_REGISTERS>();
GM_END
        if (place.warp == GM_PRODUCER_WARP && elect_one())
            produce(params, scheduler);
GM_IF(GM_EPILOGUE || GM_STAGE_SCALES)
        if (place.warp == GM_PRODUCER_WARP + 1)
            load_scales_and_bias(params, scheduler, place);
GM_END
    }
}
