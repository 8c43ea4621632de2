// ==== Pairs: two 16-bit numbers in a word, on NVIDIA's GPUs ====
m4_dnl GM_PAIR is the type that the tensor cores take.
m4_define(«GM_PAIR», m4_ifelse(GM_MMA_IS_FP16, 1, f16x2, bf16x2))m4_dnl

// These work on the type of A, and round once.
DEVICE u32 pairs_fma(u32 a, u32 b, u32 c) {
    asm("fma.rn.GM_PAIR %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

GM_IF(GM_SM >= 90 || GM_MMA_IS_FP16)
DEVICE u32 pairs_product(u32 a, u32 b) {
    asm("mul.rn.GM_PAIR %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

DEVICE u32 pairs_difference(u32 a, u32 b) {
    asm("sub.rn.GM_PAIR %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}
GM_ELSE
DEVICE u32 pairs_product(u32 a, u32 b) { return pairs_fma(a, b, 0x80008000); }

DEVICE u32 pairs_difference(u32 a, u32 b) { return pairs_fma(b, 0xBF80BF80, a); }
GM_END

DEVICE u32 pair_of(float low, float high) {
    u32 pair;
    asm("cvt.rn.GM_PAIR.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// The low or the high half of a pair of either type.
DEVICE float bf16_half(u32 pair, bool high) { return float_of(high ? pair & 0xFFFF0000 : pair << 16); }

DEVICE float fp16_half(u32 pair, bool high) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(high ? pair >> 16 : pair)));
    return value;
}

// A pair of bf16 in the type of A.
DEVICE u32 from_bf16_pair(u32 pair) { return m4_ifelse(GM_MMA_IS_FP16, 1, «pair_of(bf16_half(pair, 0), bf16_half(pair, 1))», pair); }

