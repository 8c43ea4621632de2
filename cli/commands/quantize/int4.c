#include "cli/commands/quantize/int4.h"

#include <math.h>

#include "cli/commands/quantize/simd.h"
#include "reference/cast.h"
#include "reference/int4.h"

void gm_pack_zero_points(const uint8_t *zeros, int64_t rows, int64_t groups, uint32_t *words) {
    memset(words, 0, (size_t)(gm_packed_words(rows) * groups) * sizeof *words);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t group = 0; group < groups; group++)
            words[row / GM_NIBBLES_PER_WORD * groups + group] |=
                (uint32_t)zeros[row * groups + group] << row % GM_NIBBLES_PER_WORD * 4;
}

/* As integers, negative floats are above all others if unsigned, and below them if signed. */
GM_INLINE void extend(gm_range *range, const float *run, int count) {
    uint32_t min = gm_bits_of(range->min) | 1U << 31;
    int32_t max = gm_magnitude_of(range->max);
#pragma omp simd reduction(max : min, max)
    for (int i = 0; i < count; i++) {
        const uint32_t bits = gm_bits_of(run[i]);
        min = bits > min ? bits : min;
        max = (int32_t)bits > max ? (int32_t)bits : max;
    }
    *range = (gm_range){gm_float_of(min), gm_float_of((uint32_t)max)};
}

GM_MULTIVERSION static void extend_by_runs(const gm_element *wide, const void *values,
                                           int64_t count, gm_range *range) {
    float run[GM_RUN];
    for (int64_t first = 0; first < count; first += GM_RUN) {
        const int length = (int)gm_min(GM_RUN, count - first);
        gm_widen(wide, values, first, length, run);
        extend(range, run, length);
    }
}

void gm_extend_range(const gm_element *wide, const void *values, int64_t count, gm_range *range) {
    extend_by_runs(wide, values, count, range);
}

/* Rounds to nearest even at the wide type's precision, but with fp32's exponents. That changes only
 * what is too small or too large to matter to a code. */
GM_INLINE float round_mantissa(float value, int dropped_bits) {
    const uint32_t bits = gm_bits_of(value);
    const uint32_t dropped = (1U << dropped_bits) - 1;
    return gm_float_of((bits + dropped / 2 + (bits >> dropped_bits & dropped & 1)) & ~dropped);
}

/* One code a byte. After adding 2^23, the low bits are the nearest integer. */
GM_INLINE void encode(const gm_element *wide, gm_int4_scale scale, const float *values, int count,
                      uint8_t *restrict codes) {
    const int dropped_bits = GM_MANTISSA_BITS - wide->mantissa_bits;
    const float zero = (float)scale.zero_code - GM_INT4_ZERO;
    const int32_t first = (int32_t)gm_bits_of(0x1.8p23F) - GM_INT4_ZERO;
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const float quotient = round_mantissa(values[i] / scale.divisor, dropped_bits);
        const float sum = round_mantissa(quotient + zero, dropped_bits);
        const int32_t code = (int32_t)gm_bits_of(sum + 0x1.8p23F) - first;
        codes[i] = (uint8_t)(code < 0 ? 0 : code > 15 ? 15 : code);
    }
}

GM_MULTIVERSION static void cast_run(const gm_chunk *chunk, int64_t row, int64_t left) {
    const gm_format *format = chunk->cast->format;
    const int count = (int)gm_min(GM_RUN, chunk->columns - left);
    const int group = format->block_columns;
    const int width = group ? group : GM_RUN;
    float run[GM_RUN];
    uint8_t codes[GM_RUN + 1] = {0};
    gm_widen(chunk->cast->wide, chunk->values, row * chunk->columns + left, count, run);
    int64_t index = group ? row * gm_ceil_div(chunk->columns, group) + left / group : row;
    for (int first = 0; first < count; first += width, index++) {
        const int length = (int)gm_min(width, count - first);
        gm_range range = {0, 0};
        if (group)
            extend(&range, run + first, length);
        else
            range = chunk->ranges[row];
        const gm_int4_scale scale = gm_int4_scale_for(chunk->cast, range.min, range.max);
        gm_store_code(format->scale, chunk->scales, index, scale.code);
        if (format->zero_points)
            chunk->zeros[index] = (uint8_t)scale.zero_code;
        if (isnan(scale.divisor))
            memset(codes + first, GM_CODE_UNDER_NAN, (size_t)length);
        else
            encode(chunk->cast->wide, scale, run + first, length, codes + first);
    }
    gm_pack_nibbles(codes, count,
                    chunk->codes + row * gm_code_bytes(format->element, chunk->columns) + left / 2);
}

void gm_cast_int4_on_cpu(const gm_chunk *chunk) {
    for (int64_t row = 0; row < chunk->rows; row++)
        for (int64_t left = 0; left < chunk->columns; left += GM_RUN)
            cast_run(chunk, row, left);
}
