/* What is measured on the CPU whoever casts: largest magnitudes, and the error of a result. */
#include "cli/commands/quantize/chunk.h"
#include "cli/commands/quantize/simd.h"

enum { CODES = 256 };

GM_MULTIVERSION static uint32_t amax_of(const gm_element *wide, const void *values, int64_t count) {
    if (wide->bytes == 4) {
        const float *floats = values;
        int32_t amax = 0;
#pragma omp simd reduction(max : amax)
        for (int64_t i = 0; i < count; i++)
            amax = gm_magnitude_of(floats[i]) > amax ? gm_magnitude_of(floats[i]) : amax;
        return (uint32_t)amax;
    }
    const uint16_t *halves = values;
    uint16_t amax = 0;
#pragma omp simd reduction(max : amax)
    for (int64_t i = 0; i < count; i++) {
        const uint16_t magnitude = halves[i] & 0x7FFF;
        amax = magnitude > amax ? magnitude : amax;
    }
    return wide == &gm_elements[GM_BF16] ? (uint32_t)amax << 16 : gm_bits_of(gm_widen_fp16(amax));
}

uint32_t gm_amax(const gm_element *wide, const void *values, int64_t count) {
    return amax_of(wide, values, count);
}

/* How to read a code, and the value of each one-byte scale. */
typedef struct decoding {
    int mantissa_bits, sign_position;
    float least; /* the smallest subnormal */
    float scales[CODES];
} decoding;

/* Arithmetic vectorizes where a table would not. The codes of NaN and infinity come out finite, but
 * they stand only for values that are not, which spoil the sums anyway. */
GM_INLINE void decode_floats(const decoding *known, const uint8_t *codes, int count,
                             float *restrict run) {
    const int32_t least_normal = 1 << known->mantissa_bits;
    const int dropped_bits = GM_MANTISSA_BITS - known->mantissa_bits;
    const int sign_position = known->sign_position;
    const float least = known->least;
    const uint32_t rebias = gm_bits_of(least * (float)least_normal) - (1U << GM_MANTISSA_BITS);
#pragma omp simd
    for (int i = 0; i < count; i++) {
        const uint32_t code = codes[i];
        const int32_t magnitude = (int32_t)(code & ((1U << sign_position) - 1));
        const uint32_t normal = ((uint32_t)magnitude << dropped_bits) + rebias;
        const uint32_t subnormal = gm_bits_of((float)magnitude * least);
        const uint32_t is_subnormal = -(uint32_t)(magnitude < least_normal);
        run[i] = gm_float_of((subnormal & is_subnormal) | (normal & ~is_subnormal) |
                             code >> sign_position << 31);
    }
}

/* `zeros` has the zero point of each group of `width` codes, or is NULL. */
GM_INLINE void decode_int4(const uint8_t *zeros, int width, const uint8_t *codes, int count,
                           float *restrict run) {
    for (int first = 0; first < count; first += width) {
        const int zero = zeros ? *zeros++ : GM_INT4_ZERO;
        const int end = (int)gm_min(first + width, count);
#pragma omp simd
        for (int i = first; i < end; i++)
            run[i] = (float)(codes[i] - zero);
    }
}

GM_INLINE float decode_scale(const gm_chunk *chunk, const decoding *known, int64_t index) {
    const gm_element *type = chunk->cast->format->scale;
    const uint32_t code = gm_load_code(type, chunk->scales, index);
    if (type->bytes == 2)
        return (float)gm_decode(type, code);
    return type->bytes == 1 ? known->scales[code] : gm_float_of(code);
}

GM_INLINE void decode_run(const gm_chunk *chunk, const decoding *known, int64_t row, int64_t left,
                          int count, float *restrict run) {
    const gm_format *format = chunk->cast->format;
    const uint8_t *codes = chunk->codes + row * gm_code_bytes(format->element, chunk->columns) +
                           gm_code_bytes(format->element, left);
    uint8_t unpacked[GM_RUN];
    if (gm_is_4_bit(format->element)) {
        /* Static analysis cannot see that the loop fills it. */
        memset(unpacked, 0, sizeof unpacked);
#pragma omp simd
        for (int64_t i = 0; i < (count + 1) / 2; i++) {
            unpacked[2 * i] = codes[i] & 0xF;
            unpacked[2 * i + 1] = codes[i] >> 4;
        }
        codes = unpacked;
    }
    const int width = format->block_columns ? format->block_columns : GM_RUN;
    int64_t first = format->block_rows ? row / format->block_rows : 0;
    if (format->block_columns)
        first = first * gm_ceil_div(chunk->columns, width) + left / width;
    if (format->element->exponent_bits > 0) {
        decode_floats(known, codes, count, run);
    } else if (gm_is_int4(format)) {
        decode_int4(format->zero_points ? chunk->zeros + first : NULL, width, codes, count, run);
    } else {
#pragma omp simd
        for (int i = 0; i < count; i++)
            run[i] = (int8_t)codes[i];
    }
    memset(run + count, 0, (size_t)(gm_round_up(count, GM_GROUP) - count) * sizeof *run);

    float multipliers[GM_RUN / GM_GROUP] = {0};
    for (int block = 0; block * width < count; block++)
        multipliers[block] = decode_scale(chunk, known, first + block);
    gm_scale_blocks(run, count, width, multipliers);
}

/* In double precision, where no fp32 value's square overflows or vanishes. */
GM_MULTIVERSION static void add_run(const gm_chunk *chunk, const decoding *known, int64_t row,
                                    int64_t left, gm_energy *energy) {
    const int count = (int)gm_min(GM_RUN, chunk->columns - left);
    float values[GM_RUN];
    float decoded[GM_RUN];
    gm_widen(chunk->cast->wide, chunk->values, row * chunk->columns + left, count, values);
    if (chunk->cast->format->scale)
        decode_run(chunk, known, row, left, count, decoded);
    else
        gm_widen(chunk->cast->format->element, chunk->codes, row * chunk->columns + left, count,
                 decoded);
    double signal = 0;
    double noise = 0;
#pragma omp simd simdlen(16) reduction(+ : signal, noise)
    for (int i = 0; i < count; i++) {
        const double value = values[i];
        const double miss = values[i] - decoded[i];
        signal += value * value;
        noise += miss * miss;
    }
    energy->signal += signal;
    energy->noise += noise;
}

gm_energy gm_chunk_energy(const gm_chunk *chunk) {
    const gm_format *format = chunk->cast->format;
    const float tensor_scale = format->scaling == GM_TWO_LEVEL ? chunk->tensor_scale : 1;
    const gm_element *element = format->element;
    decoding known = {element->mantissa_bits, element->exponent_bits + element->mantissa_bits,
                      .least = (float)gm_decode(element, 1)};
    for (uint32_t code = 0; format->scale && code < CODES; code++)
        known.scales[code] = (float)gm_decode(format->scale, code) * tensor_scale;
    gm_energy energy = {0};
    for (int64_t row = 0; row < chunk->rows; row++)
        for (int64_t left = 0; left < chunk->columns; left += GM_RUN)
            add_run(chunk, &known, row, left, &energy);
    return energy;
}
