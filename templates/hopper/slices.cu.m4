// ==== Slices: two warpgroups share one MMA tile, and each takes half of every k-block ====

// A lone warpgroup cannot dequantize as fast as memory delivers. The second one hands its accumulators to the
// first, which finishes the tile. Returns whether this is the first.
DEVICE bool merge_slices(Accumulators &acc, [[maybe_unused]] Pipeline &pipeline, const Scheduler &scheduler, Place place) {
    constexpr u32 BARRIER = 5;
    const Shared own = SHARED(slice_sums) + (place.warp % 4 * 32 + place.lane) * sizeof(Floats<4>);
    if (scheduler.done > 0)
        sync_warps<MMA_WARPS, BARRIER>(); // the last tile's have been read
    if (slice_of(place) == 1) {
#pragma unroll
        for (u32 i = 0; i < VALUES; i += 4)
            store_shared(own + i * 512, Floats<4>{{acc[0][i], acc[0][i + 1], acc[0][i + 2], acc[0][i + 3]}});
    }
    sync_warps<MMA_WARPS, BARRIER>();
    if (slice_of(place) == 1) {
GM_FOR_EACH(«GM_AFTER_SECOND_SLICE», «        $1;»)
        return false;
    }
#pragma unroll
    for (u32 i = 0; i < VALUES; i++)
        acc[0][i] += load_shared<Floats<4>>(own + i / 4 * 4 * 512).values[i % 4];
    return true;
}
GM_APPEND(«GM_AFTER_MAIN_LOOP», if (!merge_slices(acc, pipeline, scheduler, place))
            continue)

