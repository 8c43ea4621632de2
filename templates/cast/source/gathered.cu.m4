// ==== Source: each row to cast is the row of x that `sources` names ====

// A source that is no row of x counts as the last.
DEVICE const Wide *source_of(const Params &params, u32 row) {
    const u32 last = (params.all_rows - 1) / GM_GATHER;
    return params.x.data + min_u32(load_global(params.sources + row), last) * params.x.row_stride;
}

// All the sources are on their way before any row is.
DEVICE Fragment load_values(const Params &params, Coord at) {
    const Coord extents = extents_of(params);
    const Wide *rows[FRAGMENT_ROWS];
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++)
        rows[row] = in_bounds<Rowwise>(at, row, extents) ? source_of(params, at.row + row) : nullptr;
    Fragment fragment;
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++)
        if (in_bounds<Rowwise>(at, row, extents))
            fragment.rows[row].load(rows[row] + at.col, wide_bytes_present(at, extents));
    return fragment;
}

// Each fragment is a tile to the right of the last.
template <u32 N> DEVICE void load_row_values(Fragment (&fragments)[N], const Params &params, Coord at) {
    const Coord extents = extents_of(params);
    if (!has_line<Rowwise>(at.row, extents))
        return;
    const Wide *row = source_of(params, at.row);
#pragma unroll
    for (u32 i = 0; i < N; i++, at.col += TILE_COLS)
        if (reaches<Rowwise>(at, extents))
            fragments[i].rows[0].load(row + at.col, wide_bytes_present(at, extents));
}

