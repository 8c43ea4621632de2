// Stores a tile's results, and calls `start_next` if the scheduler has another tile. Returns whether it has.
template <class TileWork, class Start>
DEVICE bool finish_tile(Held<float> &results, const Params &params, const Output &output, TileWork work, Place place,
                        Scheduler &scheduler, Start start_next) {
GM_IF(GM_STAGED_ROW_BYTES)
    output.store(results, work);

    // The stages are free for the next tile only when all warps have read this one.
    const bool more = scheduler.advance();
    if (more) {
        sync_block();
        start_next();
    }
GM_ELSE
    // The next tile's first k-blocks arrive while this one is stored.
    const bool more = scheduler.advance();
    if (more)
        start_next();
GM_FOR_EACH(«GM_WARPS_WITHOUT_RESULTS», «    if ($1)
        return more;»)
GM_IF(GM_EPILOGUE && GM_SPLITS == 1)
    apply_epilogue(results, params, work, place);
GM_END
    output.store(results, work);
GM_END
    return more;
}

