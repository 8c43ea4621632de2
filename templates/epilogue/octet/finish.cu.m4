// The rest of the epilogue, for eight values that have passed any gate. With block scales, the whole warp
// must call it, and adjacent lanes hold a block in order.
DEVICE void finish_octet(float (&x)[8], Position at) {
    const Params &params = at.params;
#pragma unroll
    for (u32 i = 0; i < 8; i++)
        x[i] = finish_result(x[i], {params, at.row, at.col + i});
GM_FOR_EACH(«GM_OCTET_STEPS», «    $1(x, at);»)
}

