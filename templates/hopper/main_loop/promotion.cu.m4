// The tensor cores keep only about 14 bits of an FP8 accumulator, and a long K overflows an int8 one. So
// each atom is accumulated apart and then added in fp32, which is called promotion.
// A chunk is one atom of an MMA tile, or of one of the PARTS of its COLS columns. A k-block has COUNT of them.
template <u32 COLS> struct Chunk {
    static constexpr u32 PARTS = (COLS + MMA_COLS - 1) / MMA_COLS, WIDTH = COLS / PARTS;
    static constexpr u32 COUNT = GM_OWN_ATOMS * MMA_TILES * PARTS;
    MmaAccumulator values[WIDTH / 2];
GM_IF(GM_TILE_SCALED)
    AtomScales<WIDTH> scales;
GM_END

    DEVICE void start(u32 index, Pipeline pipeline, Place place«»GM_X_PARAMETER) {
        const u32 col = index % PARTS * WIDTH;
GM_IF(GM_TILE_SCALED || !GM_DEQUANTIZES)
        const u32 m = index / PARTS % MMA_TILES;
GM_END
        const u32 atom = GM_FIRST_ATOM«»index / PARTS / MMA_TILES;
GM_IF(GM_TILE_SCALED)
        scales.load(pipeline, atom, m, col, place);
GM_END
        mma_fence();
        multiply_atom<false>(values, mma_descriptor(pipeline.data()), atom, GM_X_OPERAND, col);
        mma_commit();
    }

    // Its wgmmas must have been waited for.
    DEVICE void promote(u32 index, Accumulators &acc) {
        Accumulator *part = &acc[index / PARTS % MMA_TILES][index % PARTS * WIDTH / 2];
        mma_pin(values);
#pragma unroll
        for (u32 i = 0; i < WIDTH / 2; i++)
            m4_ifelse(GM_TILE_SCALED, 1, «part[i] = fmaf(values[i], scales.of_value(i), part[i])», «part[i] += values[i]»);
    }
};

