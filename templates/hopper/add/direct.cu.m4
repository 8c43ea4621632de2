// ==== Add: each thread reads its own elements of C ====

// Where registers allow, it is made before the main loop, which then hides the loads.
struct Addend {
    Out values[MMA_TILES][RESULT_VALUES] = {};

    DEVICE Addend(const Params &params, Work work, Place place) {
GM_IF(GM_SPLITS > 1)
        if (!owns_rows_of(place.warp))
            return;
GM_END
#pragma unroll
        for (u32 i = 0; i < RESULT_VALUES; i++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                values[m][i] = load_c(position_of(params, work, m, i, place));
    }

    DEVICE void add_to(Results &results) const {
#pragma unroll
        for (u32 i = 0; i < RESULT_VALUES; i++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                results[m][i] = add_c(results[m][i], values[m][i]);
    }
};
GM_APPEND(m4_ifelse(GM_LOADS_C_EARLY, 1, ««GM_BEFORE_MAIN_LOOP»», ««GM_AFTER_EPILOGUE»»), const Addend addend(params, GM_RESULT_TILE, place))
GM_APPEND(«GM_AFTER_EPILOGUE», addend.add_to(results))

