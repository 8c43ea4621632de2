// The rest of the epilogue, for eight values that have passed any gate, or for more under one scale. With
// block scales, the whole warp must call it, and adjacent lanes hold a block in order.
template <u32 COUNT> DEVICE void finish_octet(float (&x)[COUNT], Position at) {
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        x[i] = finish_result(x[i], octet_at<COUNT>(at, i));
GM_FOR_EACH(«GM_OCTET_STEPS», «    $1(x, at);»)
}

