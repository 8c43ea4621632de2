// ==== Source: a tile of y follows from that tile of x, and the statistics that the pre-pass saved ====

DEVICE Fragment load_values(const Params &params, Coord at) {
    const Coord extents = extents_of(params);
    Fragment fragment;
    load_fragment(fragment, params.GM_INPUT, at, extents);
    const Normalizer normalizer = normalizer_at(params, at);
    // Under the test of bounds below, each of these loads would wait for the row before it.
    Statistics statistics[FRAGMENT_ROWS] = {};
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++)
        if (has_line<Rowwise>(at.row + row, extents))
            statistics[row] = load_global(params.statistics + at.row + row);
    keep_order();
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++)
        if (in_bounds<Rowwise>(at, row, extents))
            fragment.rows[row] = normalizer.apply(fragment.rows[row], statistics[row]);
    return fragment;
}

