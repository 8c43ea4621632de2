// ==== The scales of each stage: a whole warp follows the producer through the pipeline ====

// Its instructions compete with those of the consumer warps, so the loop only moves pointers along.
DEVICE void load_stage_scales(const Params &params, const Scheduler &scheduler, Pipeline &pipeline, u32 lane) {
    const Work work = scheduler.work();
GM_FOR_EACH(«GM_STAGE_SCALE_SOURCES», «    $1 $2(params, work, lane);»)
#pragma unroll 1
    for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
        pipeline.wait_empty();
GM_FOR_EACH(«GM_STAGE_SCALE_SOURCES», «        $2.copy(pipeline, k_block, lane);»)
        barrier_arrive_after_copies(pipeline.full());
    }
}
GM_APPEND(«GM_SCALE_LOADS», load_stage_scales)

