// The tensor cores keep only about 14 bits of an FP8 accumulator, and a long K overflows an int8 one. So
// the accumulators are promoted to fp32 after every PROMOTION_INTERVAL MMA Ks.
constexpr u32 PROMOTION_INTERVAL = GM_PROMOTION_INTERVAL;

DEVICE void promote(Held<float> &results, Held<MmaAccumulator> &acc) {
#pragma unroll
    for (u32 i = 0; i < HELD_ROWS; i++)
#pragma unroll
        for (u32 j = 0; j < HELD_COLS; j++) {
            results[i][j] m4_ifelse(GM_PROMOTION_INTERVAL, 0, =, +=) float(acc[i][j]);
            acc[i][j] = 0;
        }
}

// Each MMA K is loaded while the one before it is multiplied, even across the wait for a stage. The
// first has zeros before it.
struct MainLoop {
    Place place;

    DEVICE void run(Held<float> &results, Loader &loader, Work work) const {
        Held<MmaAccumulator> acc = {};
        Fragments previous = {};
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++) {
            const Shared stage = loader.acquire();
#pragma unroll
            for (u32 mma_k = 0; mma_k < MMA_KS; mma_k++) {
                const Fragments present = load_fragments(stage, mma_k, place, previous);
                loader.refill(work, k_block, mma_k);
                multiply(acc, previous);
                previous = present;
GM_IF(GM_PROMOTION_INTERVAL)
                if ((k_block * MMA_KS + mma_k) % PROMOTION_INTERVAL == 0)
                    promote(results, acc);
GM_END
            }
        }
        multiply(acc, previous);
        promote(results, acc);
    }
};

