GM_IF(GM_FACTORS)
// ==== Factors: a spare warp fetches a tile's scales and bias while the main loop runs ====

// Each is kept as an array of floats in shared memory.
GM_IF(GM_X_SCALED)
constexpr u32 X_SCALE_AT = GM_X_SCALE_AT;
GM_END
GM_IF(GM_Y_SCALED)
constexpr u32 Y_SCALE_AT = GM_Y_SCALE_AT;
GM_END
GM_IF(GM_BIAS)
constexpr u32 BIAS_AT = GM_BIAS_AT;
GM_END
constexpr u32 FACTOR_BARRIERS_AT = GM_FACTOR_BARRIERS_AT;

struct Factors {
GM_IF(GM_X_SCALED)
    Vector<float> x_scale;
GM_END
GM_IF(GM_Y_SCALED)
    Vector<float> y_scale;
GM_END
GM_IF(GM_BIAS)
    Vector<Out> bias;
GM_END
};

struct alignas(8) TwoFloats {
    float values[2];
};

DEVICE Shared factors_empty() { return shared_base() + FACTOR_BARRIERS_AT; }

DEVICE Shared factors_full(u32 team) { return factors_empty() + 8 + team * 8; }

GM_IF(GM_X_SCALED)
// They do not pass through registers, of which the warp has few. Entries from `end` on are zero.
DEVICE void copy_scales(u32 offset, u32 count, Vector<float> scales, u32 first, u32 end, u32 lane) {
#pragma unroll 1
    for (u32 i = lane; i < count; i += 32)
        copy_word(shared_base() + offset + 4 * i, scales.data + (first + i) * scales.stride, first + i < end);
}

GM_END
GM_IF(GM_BIAS)
template <u32 COUNT> DEVICE void fetch_bias(Vector<Out> bias, u32 first, u32 end, u32 lane) {
    Out entries[(COUNT + 31) / 32];
#pragma unroll
    for (u32 i = 0; i < COUNT; i += 32)
        entries[i / 32] = load_global(bias.data + lesser(first + i + lane, end - 1) * bias.stride);
#pragma unroll
    for (u32 i = 0; i < COUNT; i += 32)
        if (i + lane < COUNT)
            store_shared(shared_base() + BIAS_AT + 4 * (i + lane), widen(entries[i / 32]));
}

GM_END
// Each lane arrives once if there are scales, and once if there is a bias.
constexpr u32 FACTOR_ARRIVALS = m4_eval(32 * (GM_X_SCALED + GM_BIAS));

// `parity` counts the block's tiles.
DEVICE void fetch_factors(Factors factors, Extents extents, Tile tile, u32 parity, u32 lane) {
    const Shared full = factors_full(parity % TEAMS);
    barrier_wait(factors_empty(), parity ^ 1);
GM_IF(GM_X_SCALED)
    copy_scales(X_SCALE_AT, TILE_ROWS, factors.x_scale, tile.row, extents.rows, lane);
GM_IF(GM_Y_SCALED)
    copy_scales(Y_SCALE_AT, TILE_COLS, factors.y_scale, tile.col, extents.cols, lane);
GM_END
    barrier_arrive_after_copies(full);
GM_END
GM_IF(GM_BIAS)
GM_IF(GM_SWAP)
    fetch_bias<TILE_ROWS>(factors.bias, tile.row, extents.rows, lane);
GM_ELSE
    fetch_bias<TILE_COLS>(factors.bias, tile.col, extents.cols, lane);
GM_END
    barrier_arrive(full);
GM_END
}

GM_IF(GM_X_SCALED || GM_SWAP)
DEVICE float row_factor(u32 offset, u32 band, u32 i, Place place) {
    return load_shared<float>(shared_base() + offset + 4 * (place.warp_row(band) + place.value_row(i)));
}

GM_END
GM_IF(GM_Y_SCALED || !GM_SWAP)
DEVICE float col_factor(u32 offset, u32 i, Place place) {
    return load_shared<TwoFloats>(shared_base() + offset + 4 * place.value_col(i & ~1)).values[i % 2];
}

GM_END
// `parity` counts the team's tiles.
DEVICE void apply_factors(float (&values)[BANDS][VALUES], u32 parity, Place place) {
    barrier_wait(factors_full(place.team), parity);
#pragma unroll
    for (u32 i = 0; i < VALUES; i++)
#pragma unroll
        for (u32 band = 0; band < BANDS; band++) {
GM_IF(GM_X_SCALED)
            values[band][i] *= row_factor(X_SCALE_AT, band, i, place);
GM_END
GM_IF(GM_Y_SCALED)
            values[band][i] *= col_factor(Y_SCALE_AT, i, place);
GM_END
GM_IF(GM_BIAS && GM_SWAP)
            values[band][i] += row_factor(BIAS_AT, band, i, place);
GM_END
GM_IF(GM_BIAS && !GM_SWAP)
            values[band][i] += col_factor(BIAS_AT, i, place);
GM_END
        }
    barrier_arrive(factors_empty());
}

GM_END
