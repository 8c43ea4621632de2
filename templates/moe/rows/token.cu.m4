// ==== Token: a row of x, in the registers of a block ====

struct Token {
    WideVector vectors[VECTORS];

    DEVICE Token(const Params &params, u32 token) {
#pragma unroll
        for (u32 tile = 0; tile < VECTORS; tile++)
            vectors[tile] = load_vector(params, token, column_in(tile));
    }
};

// Rounded to the tokens' type.
DEVICE Token weighted(Token token, float weight) {
#pragma unroll
    for (WideVector &vector : token.vectors)
#pragma unroll
        for (u32 &word : vector.words) {
            const float products[2] = {unpack(word, 0) * weight, unpack(word, 1) * weight};
            word = pack(products);
        }
    return token;
}

