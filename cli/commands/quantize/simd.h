/* Loops over a run of elements, written without branches so that compilers vectorize them. */
#ifndef GM_QUANTIZE_SIMD_H
#define GM_QUANTIZE_SIMD_H

#include "reference/element.h"

/* Compiles a function once for each instruction set; the loader picks one. What it calls must be
 * GM_INLINE to share in that. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(GM_MULTIVERSION)
#define GM_MULTIVERSION __attribute__((target_clones("avx2", "default")))
#elif !defined(GM_MULTIVERSION)
#define GM_MULTIVERSION
#endif
#define GM_INLINE static inline __attribute__((always_inline))

/* A run stays in the L1 cache and holds whole blocks. Every block is a whole number of groups. */
enum { GM_RUN = 1024, GM_GROUP = 16, GM_WIDEST_BLOCK = 128 };

enum { GM_MAGNITUDE = 0x7FFFFFFF, GM_EXPONENT = 0x7F800000, GM_MANTISSA_BITS = 23 };

GM_INLINE int32_t gm_magnitude_of(float value) {
    return (int32_t)(gm_bits_of(value) & GM_MAGNITUDE);
}

GM_INLINE float gm_widen_fp16(uint32_t code) {
    const int32_t magnitude = (int32_t)(code & 0x7FFF);
    const uint32_t normal = ((uint32_t)magnitude << 13) + ((127 - 15) << GM_MANTISSA_BITS);
    const uint32_t subnormal = gm_bits_of((float)magnitude * 0x1p-24F);
    const uint32_t is_subnormal = -(uint32_t)(magnitude < 0x400);
    const uint32_t is_special = -(uint32_t)(magnitude >= 0x7C00);
    return gm_float_of((subnormal & is_subnormal) | (normal & ~is_subnormal) |
                       (is_special & GM_EXPONENT) | (code & 0x8000) << 16);
}

/* Reads `count` elements from index `first` into a run, and fills its last block with zeros. */
GM_INLINE void gm_widen(const gm_element *wide, const void *values, int64_t first, int count,
                        float *restrict run) {
    const uint16_t *halves = values;
    if (wide == &gm_elements[GM_BF16]) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            run[i] = gm_float_of((uint32_t)halves[first + i] << 16);
    } else if (wide == &gm_elements[GM_FP16]) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            run[i] = gm_widen_fp16(halves[first + i]);
    } else {
        memcpy(run, (const float *)values + first, (size_t)count * sizeof *run);
    }
    memset(run + count, 0, (size_t)(gm_round_up(count, GM_WIDEST_BLOCK) - count) * sizeof *run);
}

/* Two codes a byte. `codes` has room for one more, the 0 that ends an odd count. */
GM_INLINE void gm_pack_nibbles(uint8_t *codes, int count, uint8_t *restrict result) {
    codes[count] = 0;
#pragma omp simd
    for (int64_t i = 0; i < (count + 1) / 2; i++)
        result[i] = (uint8_t)(codes[2 * i] | codes[2 * i + 1] << 4);
}

/* Multiplies each block of `width` elements by its multiplier, up to the end of the last group. */
GM_INLINE void gm_scale_blocks(float *restrict run, int count, int width,
                               const float *multipliers) {
    for (int first = 0; first < count; first += width) {
        const float multiplier = *multipliers++;
        for (int group = first; group < first + width && group < count; group += GM_GROUP) {
            float *lanes = run + group;
#pragma omp simd
            for (int i = 0; i < GM_GROUP; i++)
                lanes[i] *= multiplier;
        }
    }
}

#endif
