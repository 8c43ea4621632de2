DEVICE void add_octet(float (&x)[8], Position at) {
    Octet<OutBits, GM_C_ALIGNMENT> c;
    c.load(reinterpret_cast<const OutBits *>(at.params.c.data + at.row * at.params.c.row_stride + at.col), at);
#pragma unroll
    for (u32 i = 0; i < 8; i++)
        x[i] = add_c(x[i], m4_ifelse(GM_OUT_BYTES, 2, c.element(i), float_of(c.element(i))));
}
GM_APPEND(«GM_OCTET_STEPS», add_octet)

