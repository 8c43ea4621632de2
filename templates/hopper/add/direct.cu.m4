// ==== Add: each thread reads its own elements of C ====

// COUNT of them in each MMA tile, from value `first` on.
template <u32 COUNT> struct Addend {
    u32 first;
    Out values[MMA_TILES][COUNT] = {};

    DEVICE Addend(const Params &params, Work work, u32 first, Place place) : first(first) {
GM_IF(GM_SPLITS > 1)
        if (!owns_rows_of(place.warp))
            return;
GM_END
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                if (first + i < RESULT_VALUES)
                    values[m][i] = load_c(position_of(params, work, m, first + i, place));
    }

    DEVICE void add_to(Results &results) const {
#pragma unroll
        for (u32 i = 0; i < COUNT; i++)
#pragma unroll
            for (u32 m = 0; m < MMA_TILES; m++)
                if (first + i < RESULT_VALUES)
                    results[m][first + i] = add_c(results[m][first + i], values[m][i]);
    }
};

// A large tile has registers for only a part at a time.
DEVICE void add_in_parts(Results &results, const Params &params, Work work, Place place) {
    constexpr u32 COUNT = 16 / MMA_TILES;
#pragma unroll
    for (u32 first = 0; first < RESULT_VALUES; first += COUNT) {
        Addend<COUNT>(params, work, first, place).add_to(results);
        keep_order();
    }
}
m4_dnl A small one is read before the main loop, which then hides the loads.
m4_ifelse(GM_LOADS_C_EARLY, 1, «GM_APPEND(«GM_BEFORE_MAIN_LOOP», const Addend<RESULT_VALUES> addend(GM_VIEW(params, scheduler), GM_RESULT_TILE, 0, place))
GM_APPEND(«GM_AFTER_EPILOGUE», addend.add_to(results))», «GM_APPEND(«GM_AFTER_EPILOGUE», add_in_parts(results, GM_RESULT_PARAMS, GM_RESULT_TILE, place))»)

