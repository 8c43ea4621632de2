// ==== Source: SwiGLU times a weight for each row ====

// What one row of a fragment of y is made of.
struct WeightedRow : SwiGlu {
    Wide weight = 0;
GM_IF(GM_BACKWARD)

    DEVICE float gated_dy(u32 i) const { return sigmoid(value_at(gates, i)) * value_at(gradients, i); }

    DEVICE float for_up(u32 i) const { return value_at(gates, i) * gated_dy(i); }

    // It multiplies in another order than SwiGlu does, to share a product with `sum`.
    DEVICE float value(u32 i) const {
        const float for_gate = slope(i, sigmoid(value_at(gates, i))) * gated_dy(i);
        return of_up ? for_up(i) : for_gate;
    }

    // Its part of the weight's gradient, which is the sum of silu(x) up dy. Only the half of x adds to that.
    DEVICE float sum() const {
        float total = 0;
#pragma unroll
        for (u32 i = 0; i < FRAGMENT_COLS; i++)
            total = multiply_add(for_up(i), value_at(ups, i), total);
GM_IF(!GM_CUDA)
        total = opaque(total);
GM_END
        return of_up ? 0 : total;
    }
GM_END

    // It is computed in fp32 and rounded once. Adding 0 keeps a negative weight from making -0 of what lies
    // beyond the matrix.
    DEVICE WideChunk result() const {
        float values[FRAGMENT_COLS];
#pragma unroll
        for (u32 i = 0; i < FRAGMENT_COLS; i++)
            values[i] = multiply_add(value(i), widen(weight), 0);
GM_IF(!GM_CUDA)
#pragma unroll
        for (float &each : values)
            each = opaque(each); // or else the compiler puts the arithmetic off, and holds the inputs of every row
GM_END
        return round_to_wide(values);
    }
};

// Loads the rows of a fragment in turn.
struct RowLoader {
    Coord at, extents;
    const Wide *x, *up, *weight;
GM_IF(GM_BACKWARD)
    const Wide *dy;
    bool of_up;
GM_END

    DEVICE RowLoader(const Params &params, Coord first) : at(first), extents(extents_of(params)) {
GM_IF(GM_BACKWARD)
        extents.col /= 2;
        of_up = at.col >= extents.col;
        at.col -= of_up ? extents.col : 0;
        dy = params.dy.data + at.row * params.dy.row_stride + at.col;
GM_END
        x = params.x.data + at.row * params.x.row_stride + at.col;
        up = params.up.data + at.row * params.up.row_stride + at.col;
        weight = params.row_weight + at.row;
    }

    DEVICE WeightedRow next(const Params &params) {
        WeightedRow row;
        const bool exists = in_bounds<Rowwise>(at, 0, extents);
        const u32 bytes = wide_bytes_present(at, extents);
        if (exists) {
            row.gates.load(x, bytes);
            row.weight = load_global(weight);
        }
GM_IF(GM_BACKWARD)
        row.of_up = of_up;
        if (exists)
            row.gradients.load(dy, bytes);
        dy += params.dy.row_stride;
GM_END
        if (exists«»m4_ifelse(GM_BACKWARD, 1, « && !of_up»))
            row.ups.load(up, bytes);
        x += params.x.row_stride;
        up += params.up.row_stride;
        weight++;
        at.row++;
        return row;
    }
};

// Loads run only this many rows ahead of the arithmetic. All the inputs of a tall fragment would take the
// registers of the other blocks, which keep memory busy meanwhile.
constexpr u32 ROWS_AHEAD = GM_ROWS_AHEAD;

// It calls visit(inputs, row) for each row.
template <class F> DEVICE Fragment load_values(const Params &params, Coord at, F visit) {
    RowLoader loader(params, at);
    WeightedRow inputs[FRAGMENT_ROWS];
    Fragment y;
#pragma unroll
    for (u32 row = 0; row < ROWS_AHEAD; row++)
        inputs[row] = loader.next(params);
#pragma unroll
    for (u32 row = 0; row < FRAGMENT_ROWS; row++) {
        keep_order();
        y.rows[row] = inputs[row].result();
        visit(inputs[row], row);
        if (row + ROWS_AHEAD < FRAGMENT_ROWS)
            inputs[row + ROWS_AHEAD] = loader.next(params);
    }
    return y;
}

DEVICE Fragment load_values(const Params &params, Coord at) {
    return load_values(params, at, [](const WeightedRow &, u32) {});
}

GM_IF(GM_BACKWARD)
DEVICE Fragment load_values(const Params &params, Coord at, RowSums &sums) {
    return load_values(params, at, [&](const WeightedRow &inputs, u32 row) { sums.rows[row] += inputs.sum(); });
}

// The whole warp must call it.
DEVICE Fragment load_values_and_sum(const Params &params, Coord at) {
    RowSums sums;
    const Fragment y = load_values(params, at, sums);
    sums.store(params, at);
    return y;
}

GM_END
// Each fragment is a tile to the right of the last.
template <u32 N> DEVICE void load_row_values(Fragment (&fragments)[N], const Params &params, Coord at«»m4_ifelse(GM_BACKWARD, 1, «, RowSums &sums»)) {
    WeightedRow inputs[N];
#pragma unroll
    for (u32 i = 0; i < N; i++)
        inputs[i] = RowLoader(params, {at.row, at.col + i * TILE_COLS}).next(params);
    keep_order();
#pragma unroll
    for (u32 i = 0; i < N; i++) {
        fragments[i].rows[0] = inputs[i].result();
GM_IF(GM_BACKWARD)
        sums.rows[0] += inputs[i].sum();
GM_END
    }
}

