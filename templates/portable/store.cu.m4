// ==== Store: adjacent results of one row ====

// The elements in one store: a whole run, if the alignment of D allows.
constexpr u32 STORE_COLS = GM_STORE_COLS;

DEVICE void store_whole(Out *to, const float *values) {
GM_IF(GM_STORE_COLS == 1)
    store_global(to, narrow(values[0]));
GM_ELSE
    using Packed = Words<STORE_COLS * sizeof(Out) / 4>;
    Packed packed;
GM_IF(GM_OUT_BYTES == 2)
#pragma unroll
    for (u32 i = 0; i < STORE_COLS; i += 2)
        packed.words[i / 2] = narrow_pair(values[i], values[i + 1]);
GM_ELSE
    memcpy(&packed, values, sizeof packed);
GM_END
    store_global(reinterpret_cast<Packed *>(to), packed);
GM_END
}

// For a row that ends within a store.
DEVICE void store_short(Out *to, const float *values, u32 count) {
#pragma unroll
    for (u32 i = 0; i < STORE_COLS - 1; i++)
        if (i < count)
            store_global(to + i, narrow(values[i]));
}

