// ==== Source: SwiGLU, y = silu(x) up, where silu(x) = x sigmoid(x) ====

// What one fragment of y is made of. Zeros give zeros, so what lies beyond the matrix needs no care.
struct SwiGlu {
GM_IF(GM_BACKWARD)
    Fragment gates, ups, gradients;
    bool of_up;

    // Backward, y is the gradient of x and, to its right, that of up. A fragment lies within one of them.
    DEVICE void load(const Params &params, Coord at) {
        const Coord half = {params.rows, params.cols / 2};
        of_up = at.col >= half.col;
        at.col -= of_up ? half.col : 0;
        load_fragment(gates, params.x, at, half);
        load_fragment(gradients, params.dy, at, half);
        if (!of_up)
            load_fragment(ups, params.up, at, half);
    }

    DEVICE float value(u32 row, u32 i) const {
        const float gate = value_at(gates.rows[row], i), open = sigmoid(gate);
        const float for_gate = multiply_add(gate, 1 - open, 1) * value_at(ups.rows[row], i);
        return (of_up ? gate : for_gate) * open * value_at(gradients.rows[row], i);
    }
GM_ELSE
    Fragment gates, ups;

    DEVICE void load(const Params &params, Coord at) {
        load_fragment(gates, params.x, at, extents_of(params));
        load_fragment(ups, params.up, at, extents_of(params));
    }

    DEVICE float value(u32 row, u32 i) const {
        const float gate = value_at(gates.rows[row], i);
        return gate * sigmoid(gate) * value_at(ups.rows[row], i);
    }
GM_END

    // It is computed in fp32 and rounded once. Every step that needs y computes the same bits, because no
    // product meets a sum but in multiply_add, and so no compiler can fuse them in two ways.
    DEVICE Fragment result() const {
        Fragment y;
#pragma unroll
        for (u32 row = 0; row < FRAGMENT_ROWS; row++) {
            float values[FRAGMENT_COLS];
#pragma unroll
            for (u32 i = 0; i < FRAGMENT_COLS; i++)
                values[i] = value(row, i);
            y.rows[row] = round_to_wide(values);
        }
        return y;
    }
};

DEVICE Fragment load_values(const Params &params, Coord at) {
    SwiGlu inputs;
    inputs.load(params, at);
    keep_order();
    return inputs.result();
}

// Each fragment is a tile to the right of the last.
template <u32 N> DEVICE void load_row_values(Fragment (&fragments)[N], const Params &params, Coord at) {
    SwiGlu inputs[N];
#pragma unroll
    for (u32 i = 0; i < N; i++)
        inputs[i].load(params, {at.row, at.col + i * TILE_COLS});
    keep_order();
#pragma unroll
    for (u32 i = 0; i < N; i++)
        fragments[i] = inputs[i].result();
}

