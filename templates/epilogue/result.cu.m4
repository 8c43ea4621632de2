// ==== Epilogue: from a value of the GEMM to an element of D ====

DEVICE u32 d_cols(const Params &params) { return params.n«»m4_ifelse(GM_GATED, 1, « / 2»); }

// Where a result lies in D. At the edge of a tile that may be outside, and the result is then not stored.
struct Position {
    const Params &params;
    u32 row, col;

    DEVICE bool is_inside() const { return row < params.m && col < d_cols(params); }
};

