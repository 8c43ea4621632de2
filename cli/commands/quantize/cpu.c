/* The cast on the CPU. It works on bits, a run at a time, and shares no arithmetic with the
 * reference, which the tests hold it against. */
#include <math.h>

#include "cli/commands/quantize/int4.h"
#include "cli/commands/quantize/simd.h"
#include "reference/cast.h"

enum { MOST_BLOCKS = GM_RUN / GM_GROUP, MANTISSA = (1 << GM_MANTISSA_BITS) - 1, BIAS = 127 };

/* An element, in the terms of fp32's bits. */
typedef struct target {
    int32_t largest, least_normal;
    int dropped_bits, sign_position;
    uint32_t has_negative_zero;
} target;

typedef struct work {
    gm_chunk *chunk;
    target element, scale;
    float largest;
} work;

static target target_of(const gm_element *element) {
    return (target){gm_magnitude_of((float)gm_largest(element)),
                    gm_magnitude_of((float)gm_decode(element, 1U << element->mantissa_bits)),
                    GM_MANTISSA_BITS - element->mantissa_bits,
                    element->exponent_bits + element->mantissa_bits,
                    element->specials != GM_NEGATIVE_ZERO_NAN};
}

GM_INLINE int32_t min32(int32_t a, int32_t b) {
    return a < b ? a : b;
}

GM_INLINE int32_t max32(int32_t a, int32_t b) {
    return a > b ? a : b;
}

/* Adding a power of two whose last place is the target's makes the FPU round to nearest even, and
 * leaves the target's significand in the low bits. Its leading one carries into the exponent. */
GM_INLINE uint32_t narrow_float(target to, float value) {
    const int32_t magnitude = min32(gm_magnitude_of(value), to.largest);
    const int32_t exponent = max32(magnitude & GM_EXPONENT, to.least_normal);
    const uint32_t anchor = (uint32_t)(exponent + (to.dropped_bits << GM_MANTISSA_BITS));
    const uint32_t significand =
        gm_bits_of(gm_float_of((uint32_t)magnitude) + gm_float_of(anchor)) - anchor;
    const uint32_t code = significand + (uint32_t)((exponent - to.least_normal) >> to.dropped_bits);
    const uint32_t sign = gm_bits_of(value) >> 31 & (to.has_negative_zero | (code != 0));
    return code | sign << to.sign_position;
}

/* The same trick: after adding 1.5 * 2^23, the low byte is the integer in two's complement. */
GM_INLINE uint32_t narrow_integer(target to, float value) {
    const uint32_t magnitude = (uint32_t)min32(gm_magnitude_of(value), to.largest);
    return gm_bits_of(gm_float_of(magnitude | (gm_bits_of(value) & 1U << 31)) + 0x1.8p23F);
}

GM_INLINE void narrow(const work *self, const float *run, int count, uint8_t *restrict codes) {
    const target to = self->element;
    if (self->chunk->cast->format->element->exponent_bits == 0) {
#pragma omp simd
        for (int i = 0; i < count; i++)
            codes[i] = (uint8_t)narrow_integer(to, run[i]);
    } else {
#pragma omp simd
        for (int i = 0; i < count; i++)
            codes[i] = (uint8_t)narrow_float(to, run[i]);
    }
}

/* Each of the next three stores a block's scale and returns what multiplies its values, or NaN. */

GM_INLINE float fp32_scale(const work *self, uint32_t amax, float *stored) {
    const gm_cast *cast = self->chunk->cast;
    if (cast->given_scale) {
        *stored = self->chunk->given_scale;
        return 1 / *stored;
    }
    if (!gm_amax_is_finite(amax))
        return *stored = gm_float_of(GM_FP32_NAN);
    int32_t bound = (int32_t)amax;
    if (cast->scale_ub > 0)
        bound = min32(bound, gm_magnitude_of(cast->scale_ub));
    bound = max32(bound, gm_magnitude_of(1e-12F));
    float multiplier = self->largest / gm_float_of((uint32_t)bound);
    if (cast->pow2)
        multiplier = gm_float_of(gm_bits_of(multiplier) & GM_EXPONENT);
    *stored = 1 / multiplier;
    return multiplier;
}

GM_INLINE float mx_scale(const work *self, uint32_t amax, uint8_t *stored) {
    const gm_rounding rounding = self->chunk->cast->rounding;
    if (rounding == GM_EVEN)
        amax += 1U << (self->element.dropped_bits - 1);
    if (!gm_amax_is_finite(amax)) {
        *stored = GM_E8M0_NAN;
        return NAN;
    }
    uint32_t code;
    if (rounding == GM_RCEIL) {
        const uint32_t ratio = gm_bits_of(gm_float_of(amax) * (1 / self->largest));
        code = ratio <= gm_bits_of(0x1p-127F) ? 0 : (ratio + MANTISSA) >> GM_MANTISSA_BITS;
    } else {
        const uint32_t exponent = (amax + (rounding == GM_CEIL ? MANTISSA : 0)) >> GM_MANTISSA_BITS;
        code = (uint32_t)max32(
            (int32_t)exponent - ((self->element.largest >> GM_MANTISSA_BITS) - BIAS), 0);
    }
    *stored = (uint8_t)code;
    /* Every element reaches 4, so the code is at most 253 and the multiplier is normal. */
    return gm_float_of((2 * BIAS - code) << GM_MANTISSA_BITS);
}

GM_INLINE float two_level_scale(const work *self, uint32_t amax, uint8_t *stored) {
    const float tensor_scale = self->chunk->tensor_scale;
    if (isnan(tensor_scale)) {
        *stored = GM_E4M3_NAN;
        return NAN;
    }
    const target to = self->scale;
    const int32_t wanted = gm_magnitude_of(gm_float_of(amax) / self->largest / tensor_scale);
    const uint32_t code = narrow_float(to, gm_float_of((uint32_t)max32(wanted, to.least_normal)));
    *stored = (uint8_t)code;
    const uint32_t rebias = (uint32_t)to.least_normal - (1U << GM_MANTISSA_BITS);
    return 1 / tensor_scale / gm_float_of((code << to.dropped_bits) + rebias);
}

GM_INLINE float choose_scale(const work *self, uint32_t amax, int64_t index) {
    const gm_scaling scaling = self->chunk->cast->format->scaling;
    void *scales = self->chunk->scales;
    if (scaling == GM_MICROSCALED)
        return mx_scale(self, amax, (uint8_t *)scales + index);
    if (scaling == GM_TWO_LEVEL)
        return two_level_scale(self, amax, (uint8_t *)scales + index);
    float *stored = (float *)scales + index;
    const float multiplier = fp32_scale(self, amax, stored);
    const gm_element *type = self->chunk->narrow_scale;
    if (!type || isnan(multiplier))
        return multiplier;
    const double wanted = fmin(*stored, gm_largest(type));
    const uint32_t nearest = gm_encode(type, wanted);
    *stored = (float)gm_decode(type, nearest + (gm_decode(type, nearest) < wanted));
    return 1 / *stored;
}

GM_INLINE int32_t amax_of_groups(const float *run, int count) {
    int32_t amax = 0;
    for (const float *group = run; group < run + count; group += GM_GROUP)
        for (int i = 0; i < GM_GROUP; i++)
            amax = max32(amax, gm_magnitude_of(group[i]));
    return amax;
}

/* A given scale cannot show a NaN or an infinity, so the element's own code does. */
static void mark_nonfinite(const gm_chunk *chunk, int64_t first, int count, uint8_t *codes) {
    float run[GM_RUN];
    gm_widen(chunk->cast->wide, chunk->values, first, count, run);
    for (int i = 0; i < count; i++)
        if (!isfinite(run[i]))
            codes[i] = (uint8_t)gm_encode(chunk->cast->format->element, NAN);
}

/* Scales a run in place and writes its codes. */
GM_INLINE void encode_run(const work *self, float *run, int64_t row, int64_t left, int count,
                          int width, const float *multipliers) {
    const gm_chunk *chunk = self->chunk;
    const gm_element *element = chunk->cast->format->element;
    uint8_t *result =
        chunk->codes + row * gm_code_bytes(element, chunk->columns) + gm_code_bytes(element, left);
    uint8_t unpacked[GM_RUN + 1];
    uint8_t *codes = gm_is_4_bit(element) ? unpacked : result;
    gm_scale_blocks(run, count, width, multipliers);
    narrow(self, run, count, codes);
    for (int first = 0; first < count; first += width)
        if (isnan(*multipliers++))
            memset(codes + first, GM_CODE_UNDER_NAN, (size_t)min32(width, count - first));
    if (chunk->cast->given_scale && !gm_amax_is_finite(*chunk->amax))
        mark_nonfinite(chunk, row * chunk->columns + left, count, codes);
    if (gm_is_4_bit(element))
        gm_pack_nibbles(unpacked, count, result);
}

/* A row under one scale, whose largest magnitude is known. */
GM_MULTIVERSION static void cast_row(const work *self, int64_t row) {
    const gm_chunk *chunk = self->chunk;
    const int64_t index = chunk->cast->format->block_rows ? row : 0;
    const float multiplier = choose_scale(self, chunk->amax[index], index);
    float run[GM_RUN];
    for (int64_t left = 0; left < chunk->columns; left += GM_RUN) {
        const int count = (int)gm_min(GM_RUN, chunk->columns - left);
        gm_widen(chunk->cast->wide, chunk->values, row * chunk->columns + left, count, run);
        encode_run(self, run, row, left, count, GM_RUN, &multiplier);
    }
}

/* A run's width of the blocks that begin in row `top`. */
GM_MULTIVERSION static void cast_blocks(const work *self, int64_t top, int64_t left) {
    const gm_chunk *chunk = self->chunk;
    const gm_format *format = chunk->cast->format;
    const int64_t bottom = gm_min(top + format->block_rows, chunk->rows);
    const int count = (int)gm_min(GM_RUN, chunk->columns - left);
    const int width = format->block_columns;
    const int64_t blocks = gm_ceil_div(count, width);
    float run[GM_RUN];
    int32_t amax[MOST_BLOCKS] = {0};
    for (int64_t row = top; row < bottom; row++) {
        gm_widen(chunk->cast->wide, chunk->values, row * chunk->columns + left, count, run);
        for (int64_t block = 0; block < blocks; block++)
            amax[block] = max32(amax[block], amax_of_groups(run + block * width, width));
    }
    const int64_t first_scale =
        top / format->block_rows * gm_ceil_div(chunk->columns, width) + left / width;
    float multipliers[MOST_BLOCKS] = {0};
    for (int64_t block = 0; block < blocks; block++)
        multipliers[block] = choose_scale(self, (uint32_t)amax[block], first_scale + block);
    for (int64_t row = top; row < bottom; row++) {
        if (bottom - top > 1)
            gm_widen(chunk->cast->wide, chunk->values, row * chunk->columns + left, count, run);
        encode_run(self, run, row, left, count, width, multipliers);
    }
}

/* With the value after fp16's largest as its limit, narrowing overflows to infinity. */
GM_MULTIVERSION static void cast_unscaled(const gm_chunk *chunk) {
    const gm_element *element = chunk->cast->format->element;
    const int64_t total = chunk->rows * chunk->columns;
    if (element == chunk->cast->wide) {
        memcpy(chunk->codes, chunk->values, (size_t)(total * element->bytes));
        return;
    }
    target fp16 = target_of(&gm_elements[GM_FP16]);
    fp16.largest += 1 << fp16.dropped_bits;
    float run[GM_RUN];
    for (int64_t first = 0; first < total; first += GM_RUN) {
        const int count = (int)gm_min(GM_RUN, total - first);
        gm_widen(chunk->cast->wide, chunk->values, first, count, run);
        for (int i = 0; i < count; i++) {
            const uint32_t bits = gm_bits_of(run[i]);
            const uint32_t code = element->class == GM_CLASS_BF16
                                      ? (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
                                      : narrow_float(fp16, run[i]);
            gm_store_code(element, chunk->codes, first + i, isnan(run[i]) ? 0x7FFF : code);
        }
    }
}

static gemmill_status cast_chunk(const gm_caster *caster, gm_chunk *chunk, gemmill_error *error) {
    (void)caster;
    (void)error;
    const gm_format *format = chunk->cast->format;
    if (gm_is_int4(format)) {
        gm_cast_int4_on_cpu(chunk);
        return GEMMILL_OK;
    }
    if (format->scaling == GM_UNSCALED) {
        cast_unscaled(chunk);
        return GEMMILL_OK;
    }
    work self = {chunk, target_of(format->element), .largest = (float)gm_largest(format->element)};
    if (format->scaling == GM_TWO_LEVEL) {
        self.scale = target_of(format->scale);
        const float range = self.largest * (float)gm_largest(format->scale);
        chunk->tensor_scale = gm_amax_is_finite(*chunk->amax)
                                  ? fmaxf(gm_float_of(*chunk->amax), 1e-12F) / range
                                  : gm_float_of(GM_FP32_NAN);
    }
    if (format->block_columns == 0) {
        for (int64_t row = 0; row < chunk->rows; row++)
            cast_row(&self, row);
        return GEMMILL_OK;
    }
    for (int64_t top = 0; top < chunk->rows; top += format->block_rows)
        for (int64_t left = 0; left < chunk->columns; left += GM_RUN)
            cast_blocks(&self, top, left);
    return GEMMILL_OK;
}

const gm_caster gm_cpu_caster = {"the CPU", cast_chunk};
