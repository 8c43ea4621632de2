m4_dnl Other scales of Y are the epilogue's, or the loader's.
m4_define(«GM_Y_TILE_SCALED», m4_eval(GM_Y_SCALE_ROWS && !GM_DEQUANTIZES))m4_dnl
// Each SCALE_K of K is accumulated alone, scaled, and added in fp32.
constexpr u32 SCALE_K = 128, SCALE_MMA_KS = SCALE_K / MMA_K_BYTES;

GM_IF(GM_Y_TILE_SCALED)
// One scale covers that many rows of Y. If they hold a warp's whole part, its lanes need only one.
constexpr u32 Y_SCALE_ROWS = GM_Y_SCALE_ROWS;
GM_IF(GM_HALVES == 2)
constexpr u32 Y_SCALES = m4_ifelse(GM_ONE_Y_SCALE, 1, 1, HELD_COLS);
GM_ELSE
constexpr u32 Y_SCALES = Y_SCALE_ROWS % (16 * MMA_TILES_ACROSS) == 0 ? 1 : HELD_COLS;
GM_END

GM_END
m4_define(«GM_WITH_Y», «m4_ifelse(GM_Y_TILE_SCALED, 0, «$2», «$1»)»)m4_dnl
// A lane's scales at one place along K. Past an edge it repeats the last scale, which there multiplies
// zeros, or is never stored.
struct TileScales {
    float x[HELD_ROWS]GM_WITH_Y(«, y[Y_SCALES]»);

    DEVICE TileScales(const Params &params, Work work, u32 k, Place place) {
        const auto &a = params.a_block_scales«»GM_WITH_Y(«, &b = params.b_block_scales»);
        const u32 column = min_u32(k, params.k - 1) / SCALE_K;
#pragma unroll
        for (u32 i = 0; i < HELD_ROWS; i++) {
            const u32 row = min_u32(work.row + held_row(place, i), work.row_end - 1);
            x[i] = load_global(a.data + column * a.column_stride + row * a.row_stride);
        }
GM_IF(GM_Y_TILE_SCALED)
#pragma unroll
        for (u32 j = 0; j < Y_SCALES; j++) {
            const u32 row = min_u32(GM_Y_ROW(held_col(place, j)), work.col_end - 1) / Y_SCALE_ROWS;
            y[j] = load_global(b.data + column * b.column_stride + row * b.row_stride);
        }
GM_END
    }
};

// The scales arrive while what they cover is multiplied.
struct MainLoop {
    Place place;

    DEVICE void run(Held<float> &results, Loader &loader, Work work) const {
#pragma unroll 1
        for (u32 k_block = work.k_begin; k_block < work.k_end; k_block++) {
            const Shared stage = loader.acquire();
#pragma unroll
            for (u32 first = 0; first < MMA_KS; first += SCALE_MMA_KS) {
                const u32 k = loader.source.first_k(k_block) + place.byte_of(first);
                const TileScales scales(loader.source.params, work, k, place);
                Held<MmaAccumulator> acc = {};
#pragma unroll
                for (u32 mma_k = first; mma_k < first + SCALE_MMA_KS; mma_k++) {
                    const Fragments fragments = load_fragments(stage, mma_k, place, {});
                    loader.refill(work, k_block, mma_k);
                    multiply(acc, fragments);
                }
#pragma unroll
                for (u32 i = 0; i < HELD_ROWS; i++)
#pragma unroll
                    for (u32 j = 0; j < HELD_COLS; j++)
                        results[i][j] = m4_ifelse(GM_CUDA, 0, __builtin_)fmaf(acc[i][j], GM_WITH_Y(«scales.x[i] * scales.y[j % Y_SCALES]», «scales.x[i]»), results[i][j]);
            }
        }
    }
};

