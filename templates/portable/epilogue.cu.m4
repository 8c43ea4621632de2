// ==== Epilogue vectors: each lane reads the entries of the rows and columns that it holds ====

// Past the end it repeats the last entry, for results that are never stored.
template <class T> DEVICE float entry(Vector<const T> vector, u32 index, u32 end) {
    const T stored = load_global(vector.data + min_u32(index, end - 1) * vector.stride);
    if constexpr (sizeof(T) == 4)
        return stored;
    else
        return widen(stored);
}

DEVICE float finish(float sum, const Params &params, Tile at, Tile end) {
    EpilogueInputs inputs;
GM_FOR_EACH(«GM_EPILOGUE_VECTORS», «    inputs.$1 = entry(params.$1, at.$2, end.$2);»)
    return epilogue(sum, inputs);
}

// The compiler loads each entry once.
DEVICE void apply_epilogue(Held<float> &results, const Params &params, Work work, Place place) {
#pragma unroll
    for (u32 j = 0; j < HELD_COLS; j++)
#pragma unroll
        for (u32 i = 0; i < HELD_ROWS; i++) {
            const Tile at = {work.row + held_row(place, i), GM_Y_ROW(held_col(place, j))};
            results[i][j] = finish(results[i][j], params, at, {work.row_end, work.col_end});
        }
}

