// ==== Min and max: a range that includes 0 is the amax of the values on each side of it ====

enum Side { BELOW, ABOVE };

// The values of the other side become zero.
template <Side SIDE> DEVICE Fragment side_of(Fragment fragment) {
    constexpr u32 SIGNS = PER_WORD == 2 ? 0x80008000 : 0x80000000;
#pragma unroll
    for (WideChunk &row : fragment.rows) {
#pragma unroll
        for (u32 &word : row.words) {
            const u32 signs = word & SIGNS, negative = signs - (signs >> (8 * sizeof(Wide) - 1));
            word &= SIDE == BELOW ? negative : ~negative;
        }
    }
    return fragment;
}

// The amax of one side of each line, among COUNT neighbours along it. The whole block must call it.
template <class O, Side SIDE, u32 COUNT> DEVICE void side_amax(const Fragment &fragment, u32 (&amax)[O::LINES]) {
    u32 words[O::COLUMNWISE ? CHUNK_WORDS : FRAGMENT_ROWS];
    max_in_lines<O>(side_of<SIDE>(fragment), words);
    all_reduce_max<O, COUNT>(words);
#pragma unroll
    for (u32 line = 0; line < O::LINES; line++)
        amax[line] = O::COLUMNWISE ? amax_in(words[line / PER_WORD], line % PER_WORD) : amax_of_word(words[line]);
}

