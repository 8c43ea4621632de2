template <u32 COUNT> DEVICE void add_octet(float (&x)[COUNT], Position origin) {
#pragma unroll
    for (u32 first = 0; first < COUNT; first += 8) {
        const Position at = octet_at<COUNT>(origin, first);
        Octet<OutBits, GM_C_ALIGNMENT> c;
        c.load(reinterpret_cast<const OutBits *>(at.params.c.data + at.row * at.params.c.row_stride + at.col), at);
#pragma unroll
        for (u32 i = 0; i < 8; i++)
            x[first + i] = add_c(x[first + i], m4_ifelse(GM_OUT_BYTES, 2, c.element(i), float_of(c.element(i))));
    }
}
GM_APPEND(«GM_OCTET_STEPS», add_octet)

