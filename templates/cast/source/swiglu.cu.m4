// ==== Source: SwiGLU of whole fragments ====

// What one fragment of y is made of.
struct Inputs {
GM_IF(GM_BACKWARD)
    Fragment gates, ups, gradients;
    bool of_up;

    DEVICE void load(const Params &params, Coord at) {
        const Coord half = {params.rows, params.cols / 2};
        of_up = at.col >= half.col;
        at.col -= of_up ? half.col : 0;
        load_fragment(gates, params.x, at, half);
        load_fragment(gradients, params.dy, at, half);
        if (!of_up)
            load_fragment(ups, params.up, at, half);
    }

    DEVICE SwiGlu of_row(u32 row) const { return {gates.rows[row], ups.rows[row], gradients.rows[row], of_up}; }
GM_ELSE
    Fragment gates, ups;

    DEVICE void load(const Params &params, Coord at) {
        load_fragment(gates, params.x, at, extents_of(params));
        load_fragment(ups, params.up, at, extents_of(params));
    }

    DEVICE SwiGlu of_row(u32 row) const { return {gates.rows[row], ups.rows[row]}; }
GM_END

    // It is computed in fp32 and rounded once. All loads come before it, and one row after another, or else
    // ptxas unpacks every input at once and runs out of registers.
    DEVICE Fragment result() const {
        Fragment y;
#pragma unroll
        for (u32 row = 0; row < FRAGMENT_ROWS; row++) {
            keep_order();
            const SwiGlu inputs = of_row(row);
            float values[FRAGMENT_COLS];
#pragma unroll
            for (u32 i = 0; i < FRAGMENT_COLS; i++)
                values[i] = inputs.value(i);
            y.rows[row] = round_to_wide(values);
        }
        return y;
    }
};

DEVICE Fragment load_values(const Params &params, Coord at) {
    Inputs inputs;
    inputs.load(params, at);
    return inputs.result();
}

// Each fragment is a tile to the right of the last.
template <u32 N> DEVICE void load_row_values(Fragment (&fragments)[N], const Params &params, Coord at) {
    Inputs inputs[N];
#pragma unroll
    for (u32 i = 0; i < N; i++)
        inputs[i].load(params, {at.row, at.col + i * TILE_COLS});
#pragma unroll
    for (u32 i = 0; i < N; i++)
        fragments[i] = inputs[i].result();
}

