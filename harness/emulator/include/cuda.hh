// CUDA's intrinsics, each as the instruction that it stands for.
#ifndef GM_EMULATOR_CUDA_HH
#define GM_EMULATOR_CUDA_HH

#include "kernel.hh"

#define memcpy __builtin_memcpy
#define fminf gm::min_number
#define fmaxf gm::max_number

inline void __syncthreads() {
    GM_ASM("bar.sync 0;", );
}

inline void __syncwarp(unsigned mask = ~0U) {
    GM_ASM("bar.warp.sync %0;", gm::in(mask), );
}

template <class T> T __shfl_sync(unsigned mask, T value, unsigned lane) {
    static_assert(sizeof value == 4);
    GM_ASM("shfl.sync.idx.b32 %0, %0, %1, 31, %2;", gm::out(value), gm::in(lane), gm::in(mask), );
    return value;
}

template <class T> T __shfl_xor_sync(unsigned mask, T value, unsigned bits) {
    static_assert(sizeof value == 4);
    GM_ASM("shfl.sync.bfly.b32 %0, %0, %1, 31, %2;", gm::out(value), gm::in(bits), gm::in(mask), );
    return value;
}

// Nothing is fused here: kernels are compiled with -ffp-contract=off.
inline float __fadd_rn(float a, float b) {
    return a + b;
}

inline float __uint_as_float(unsigned bits) {
    return gm::bit_cast<float>(bits);
}

inline unsigned __float_as_uint(float value) {
    return gm::bit_cast<unsigned>(value);
}

#endif
