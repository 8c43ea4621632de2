// ==== Primitives on numbers and lanes ====

m4_dnl GM_SM is such as 90, or 0 on AMD's GPUs.
GM_IF(GM_CUDA)
DEVICE u32 bits_of(float value) { return __float_as_uint(value); }

DEVICE float float_of(u32 bits) { return __uint_as_float(bits); }

DEVICE float absolute(float value) { return fabsf(value); }

DEVICE float min_f32(float value, float limit) { return fminf(value, limit); }

DEVICE float max_f32(float value, float limit) { return fmaxf(value, limit); }

// Keeps loads above it and their uses below it. Left alone, ptxas delays a second matrix's loads until
// the first's have arrived, and a barrier does not stop it. It moves nothing across this signal to a
// profiler, which has no other effect.
DEVICE void keep_order() { asm volatile("pmevent 0;" ::: "memory"); }

// a b + c, rounded once.
DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }

m4_dnl GM_QUICK(name, instruction): a function of the special function unit.
m4_define(«GM_QUICK», «// One instruction, good to 2 units in the last place. It takes subnormals for zero.
DEVICE float $1(float value) {
    asm("$2.approx.ftz.f32 %0, %0;" : "+f"(value));
    return value;
}»)m4_dnl
GM_QUICK(quick_exp2, ex2)

GM_QUICK(quick_reciprocal, rcp)

GM_QUICK(quick_inverse_root, rsqrt)

// The word of the lane whose index differs from this one's in `bits`. The whole warp must call it.
DEVICE u32 lane_xor(u32 word, u32 bits) { return __shfl_xor_sync(~0u, word, bits); }

// Byte i of the result is the one that nibble i of the selector names, from 0 in `low` to 7 in `high`.
DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    u32 result;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(low), "r"(high), "r"(selector));
    return result;
}

// (word & mask) | other, in one instruction even where both are constants.
DEVICE u32 masked_or(u32 word, u32 mask, u32 other) {
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(other));
    return word;
}

// An atomic maximum of integers, whose result does not depend on the order of the threads.
DEVICE void atomic_max_global(u32 *address, u32 value) {
    asm volatile("red.global.max.u32 [%0], %1;" ::"l"(address), "r"(value) : "memory");
}

// An atomic minimum of integers.
DEVICE void atomic_min_global(u64 *address, u64 value) {
    asm volatile("red.global.min.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

// On both bf16 halves of a word: a b + c, rounded once.
DEVICE u32 bf16_pairs_fma(u32 a, u32 b, u32 c) {
    u32 result;
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(c));
    return result;
}

DEVICE u32 bf16_pairs_min(u32 a, u32 b) {
    u32 result;
    asm("min.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
}

GM_IF(GM_SM >= 89)
// In each half, the value of larger magnitude, with any sign. A NaN wins.
template <bool BF16> DEVICE u32 max_magnitude_halves(u32 a, u32 b) {
    u32 result;
    if constexpr (BF16)
        asm("max.NaN.xorsign.abs.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    else
        asm("max.NaN.xorsign.abs.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
    return result;
}

// Two FP8 codes in the low half. Rounds to nearest even and saturates; a NaN becomes 0x7F.
template <bool IS_E5M2> DEVICE u32 fp8_pair(float low, float high) {
    u16 pair;
    if constexpr (IS_E5M2)
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    else
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    return pair;
}

// Exact.
template <bool IS_E5M2> DEVICE u32 fp8_pair_to_fp16(u16 codes) {
    u32 pair;
    if constexpr (IS_E5M2)
        asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(pair) : "h"(codes));
    else
        asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
    return pair;
}

GM_END
GM_ELSE
DEVICE u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }

DEVICE float float_of(u32 bits) { return __builtin_bit_cast(float, bits); }

DEVICE float absolute(float value) { return __builtin_fabsf(value); }

DEVICE float min_f32(float value, float limit) { return __builtin_fminf(value, limit); }

DEVICE float max_f32(float value, float limit) { return __builtin_fmaxf(value, limit); }

// The same value, hidden from the compiler, which would round a product straight to fp16 in some
// places and through fp32 in others.
DEVICE float opaque(float value) {
    asm("" : "+v"(value));
    return value;
}

// Keeps loads above it and their uses below it.
DEVICE void keep_order() { __builtin_amdgcn_sched_barrier(0); }

// a b + c, rounded once.
DEVICE float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }

m4_define(«GM_QUICK», «// One instruction, good to 1 unit in the last place. It takes subnormals for zero.
DEVICE float $1(float value) { return __builtin_amdgcn_$2(value); }»)m4_dnl
GM_QUICK(quick_exp2, exp2f)

GM_QUICK(quick_reciprocal, rcpf)

GM_QUICK(quick_inverse_root, rsqf)

// The word of the lane whose index differs from this one's in `bits`. The whole warp must call it.
DEVICE u32 lane_xor(u32 word, u32 bits) {
    return __builtin_amdgcn_ds_bpermute(4 * (thread_index() % 64 ^ bits), word);
}

// Byte i of the result is the one that nibble i of the selector names, from 0 in `low` to 7 in `high`.
DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    const u32 spread = (selector & 0xFF) | (selector & 0xFF00) << 8;
    return __builtin_amdgcn_perm(high, low, (spread | spread << 4) & 0x07070707);
}

DEVICE u32 masked_or(u32 word, u32 mask, u32 other) { return (word & mask) | other; }

// An atomic maximum of integers, whose result does not depend on the order of the threads.
DEVICE void atomic_max_global(u32 *address, u32 value) {
    __hip_atomic_fetch_max(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// An atomic minimum of integers.
DEVICE void atomic_min_global(u64 *address, u64 value) {
    __hip_atomic_fetch_min(address, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

// Two e4m3fnuz codes in the low half. Rounds to nearest even and saturates; not for a NaN.
DEVICE u32 fnuz_pair(float low, float high) {
    return __builtin_amdgcn_cvt_pk_fp8_f32(max_f32(min_f32(low, 240), -240),
                                           max_f32(min_f32(high, 240), -240), 0, false);
}

GM_END
GM_IF(GM_SM < 89)
// In each half, the value of larger magnitude, with any sign. They order as integers, with NaN on top.
template <bool BF16> DEVICE u32 max_magnitude_halves(u32 a, u32 b) {
    const u32 a_wins = ((a | 0x80008000) - (b & 0x7FFF7FFF)) & 0x80008000;
    const u32 from_a = a_wins - (a_wins >> 15);
    return (a & from_a) | (b & ~from_a);
}

GM_END
// The sigmoid of alpha x.
DEVICE float sigmoid(float x, float alpha = 1) { return quick_reciprocal(1 + quick_exp2(x * (alpha * -1.44269504f))); }

// Combines the values of the lanes before this one.
template <u32 LANES, class F> DEVICE u32 before_in_warp(u32 value, u32 lane, F combine) {
    u32 before = 0;
#pragma unroll
    for (u32 bit = 1; bit < LANES; bit *= 2) {
        const u32 other = lane_xor(value, bit);
        before = lane & bit ? combine(before, other) : before;
        value = combine(value, other);
    }
    return before;
}

