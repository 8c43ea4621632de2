// ==== Main loop: a warpgroup multiplies its MMA tiles ====

// Every MainLoop is made for a block's first tile. Its `run` adds the scheduler's present tile to the
// accumulators, and releases each stage. Meanwhile it may let the output send what that has held back.
m4_define(«GM_RUN_MAIN_LOOP», «main_loop.run(acc, pipeline, output, scheduler)»)m4_dnl

// One wgmma covers the 64 rows of an MMA tile, and up to MMA_COLS columns.
constexpr u32 MMA_COLS = GM_MMA_COLS;

GM_IF(!GM_PROMOTE && !GM_SPARSE)
// The accumulators of the first so many columns. Only a grouped GEMM takes fewer than all.
template <u32 COLS> DEVICE auto &first_cols(Accumulator (&acc)[VALUES]) {
    return reinterpret_cast<Accumulator (&)[COLS / 2]>(acc);
}

GM_END
DEVICE void pin_accumulators(Accumulators &acc) {
#pragma unroll
    for (u32 m = 0; m < MMA_TILES; m++)
        mma_pin(acc[m]);
}

