DEVICE void store_octet(const float (&x)[8], Position at) {
    Octet<OutBits, GM_D_ALIGNMENT> d;
#pragma unroll
    for (u32 i = 0; i < d.WORDS; i++)
        d.stored.words[i] = m4_ifelse(GM_OUT_BYTES, 2, «narrow_pair(x[2 * i], x[2 * i + 1])», «bits_of(x[i])»);
    d.store(reinterpret_cast<OutBits *>(at.params.d.data + at.row * at.params.d.row_stride + at.col), at);
}
GM_APPEND(«GM_OCTET_STEPS», store_octet)

