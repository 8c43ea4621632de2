// ==== Consumers: multiply, finish and store each tile ====

// Each warp or warpgroup finishes and stores its own rows, so nothing here waits for the whole block.
DEVICE void consume(const Params &params, Scheduler scheduler, Place place) {
    Pipeline pipeline;
GM_FOR_EACH(«GM_CONSUMER_LOCALS», «    $1;»)
    Output output = {GM_OUTPUT_PARAMS, place};
    MainLoop main_loop(scheduler, place);
GM_IF(GM_PING_PONG)
    if (place.warp / 4 == 1 && !skip_tile(pipeline, scheduler))
        return;
GM_END
    do {
GM_FOR_EACH(«GM_BEFORE_MAIN_LOOP», «        $1;»)
        Accumulators acc = {};
        GM_RUN_MAIN_LOOP;
GM_FOR_EACH(«GM_AFTER_MAIN_LOOP», «        $1;»)
GM_FOR_EACH(«GM_BEFORE_EPILOGUE», «        $1;»)

        Results results;
#pragma unroll
        for (u32 i = 0; i < MMA_TILES * VALUES; i++)
            results[i / VALUES][i % VALUES] = float(acc[i / VALUES][i % VALUES]);
GM_FOR_EACH(«GM_ON_ACCUMULATORS», «        $1;»)
GM_FOR_EACH(«GM_AFTER_EPILOGUE», «        $1;»)
        m4_ifelse(GM_SPLITS, 1, , «if (owner)
            »)output.store(results, GM_STORED(GM_RESULT_TILE));
    } while (scheduler.advance()m4_ifelse(GM_PING_PONG, 1, « && skip_tile(pipeline, scheduler)»));
    output.finish();
}

