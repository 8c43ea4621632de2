// A group seldom fills its last tile. A warpgroup whose rows all lie past the end only releases the stages,
// which leaves the tensor cores to the others. Its accumulators stay zero.
DEVICE bool skip_if_idle(Pipeline &pipeline, Work work, Place place) {
    if (work.row + place.mma_tile(0) * 64 < work.row_end)
        return false;
#pragma unroll 1
    for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++, pipeline.advance()) {
        pipeline.wait_full();
        pipeline.release(place);
    }
    return true;
}
m4_define(«GM_RUN_MAIN_LOOP», «if (!skip_if_idle(pipeline, scheduler.work(), place))
            »m4_defn(«GM_RUN_MAIN_LOOP»))m4_dnl

