// ==== Sorted row: a token as it is ====

struct SortedRow {
    Token token;

    DEVICE SortedRow(const Token &given) : token(given) {}

    DEVICE void store(const Params &params, u32 row) const {
#pragma unroll
        for (u32 tile = 0; tile < VECTORS; tile++) {
            const u32 col = column_in(tile);
            if (col < params.cols)
                token.vectors[tile].store(params.q.data + row * params.q.row_stride + col, elements_from(params, col) * sizeof(Out));
        }
    }
};

