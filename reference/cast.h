/* What a cast must compute, bit for bit: one element at a time, in fp32. docs/formats.md has the
 * rules in words. */
#ifndef GM_REFERENCE_CAST_H
#define GM_REFERENCE_CAST_H

#include "gen/core/cast.h"

/* A scale that covers a NaN or an infinity is NaN with every bit but the sign set: GM_FP32_NAN,
 * which is what NVIDIA's arithmetic yields, 0x7F in e4m3, and 0xFF in E8M0, which has no sign.
 * The codes under it are zero: every element has that code, and a kernel needs only a mask. */
enum { GM_FP32_NAN = 0x7FFFFFFF, GM_E4M3_NAN = 0x7F, GM_E8M0_NAN = 0xFF, GM_CODE_UNDER_NAN = 0 };

/* Strides count elements. */
typedef struct gm_strided {
    void *data;
    int64_t row_stride, column_stride;
} gm_strided;

/* One orientation of a matrix in a scaled format. */
typedef struct gm_quantized {
    uint8_t *codes;
    int64_t code_stride; /* bytes from one row to the next */
    gm_strided scales;   /* blocked scales have no strides */
    float *tensor_scale; /* for a two-level format */
    gm_strided zeros;    /* for a format with zero points */
} gm_quantized;

/* Writes one orientation of the cast of `wide`, which has `rows` by `columns` elements, and returns
 * their largest magnitude, or GM_FP32_NAN if one is not finite.
 *
 * A given scale is read from `result->scales` and left alone. As it cannot show a NaN or an
 * infinity, such an element gets the NaN code whose bits are 0x7F, or 0x80 in e4m3fnuz. */
float gm_reference_cast(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                        int64_t columns, gm_strided wide, const gm_quantized *result);

/* The same for a part of a tensor, whose largest magnitude is `amax`. */
void gm_reference_cast_part(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                            int64_t columns, gm_strided wide, float amax,
                            const gm_quantized *result);

/* Writes `wide` from one orientation of its cast: element * scale, element * (scale * tensor
 * scale) or (element - zero point) * scale, in fp32 and then rounded to nearest even. Every NaN has
 * all bits but the sign set. */
void gm_reference_uncast(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                         int64_t columns, const gm_quantized *source, gm_strided wide);

/* Where the blocked layout puts one scale of a matrix that has `columns` of them in a row. */
int64_t gm_blocked_offset(int64_t columns, int64_t row, int64_t column);

/* Between a plain matrix of one-byte scales and the same in whole tiles. */
void gm_to_blocked(int64_t rows, int64_t columns, gm_strided plain, uint8_t *blocked);
void gm_from_blocked(int64_t rows, int64_t columns, const uint8_t *blocked, gm_strided plain);

#endif
