/* Element types, and the formats that pair one with its scales. */
#ifndef GM_FORMAT_H
#define GM_FORMAT_H

#include "gen/core/base.h"

/* Elements of one class may meet in a matrix instruction. */
typedef enum gm_class {
    GM_CLASS_FP8,
    GM_CLASS_FNUZ, /* AMD's FP8 */
    GM_CLASS_INT8,
    GM_CLASS_BF16,
    GM_CLASS_FP16,
    GM_CLASS_NONE
} gm_class;

/* The codes that are not finite numbers. */
typedef enum gm_specials {
    GM_IEEE_SPECIALS,     /* the top exponent holds infinity and NaN */
    GM_ALL_ONES_NAN,      /* only the all-ones magnitude, which is NaN */
    GM_NEGATIVE_ZERO_NAN, /* only the code of -0, which is NaN; the exponent's bias is one more */
    GM_POWER_OF_TWO_NAN,  /* only all ones, which is NaN; there is no sign, and no zero */
    GM_NO_SPECIALS
} gm_specials;

typedef struct gm_element {
    const char *name;
    const char *ptx;
    int bytes; /* of one code on its own; gm_code_bytes() counts a row of them */
    gm_class class;
    int exponent_bits; /* 0 for an integer */
    int mantissa_bits;
    gm_specials specials;
} gm_element;

typedef enum gm_element_id {
    GM_BF16,
    GM_FP16,
    GM_FP32,
    GM_E4M3,
    GM_E5M2,
    GM_E4M3FNUZ,
    GM_INT8,
    GM_BYTE,
    GM_E2M3,
    GM_E3M2,
    GM_E2M1,
    GM_E8M0,
    GM_INT4,  /* stored as its value plus 8 */
    GM_INT32, /* of offsets, counts and indices */
    GM_INT64,
    GM_ELEMENTS
} gm_element_id;

extern const gm_element gm_elements[GM_ELEMENTS];

/* A stored scale multiplies: value = element * scale. */
typedef enum gm_scaling {
    GM_UNSCALED,
    GM_PER_TENSOR,
    GM_PER_ROW,
    GM_PER_TILE,
    GM_MICROSCALED, /* the OCP's MX: a power of two for each block */
    GM_TWO_LEVEL,   /* a narrow scale for each block, times one fp32 for the tensor */
    GM_PER_GROUP    /* INT4's: a 16-bit scale for each group of a row, or for all of it */
} gm_scaling;

typedef struct gm_format {
    const char *name;
    const gm_element *element;
    gm_scaling scaling;
    const gm_element *scale;       /* NULL if unscaled */
    int block_rows, block_columns; /* what one scale covers; 0 for all of them */
    bool zero_points;              /* each scale has a byte too: the stored code that means 0 */
} gm_format;

/* Those that have a name. INT4's have bf16 scales here; see gm_retype_scales. */
enum { GM_FORMATS = 29 };
extern const gm_format gm_formats[GM_FORMATS];

/* Whether two codes share a byte, the even index in the low nibble. */
static inline bool gm_is_4_bit(const gm_element *element) {
    return 1 + element->exponent_bits + element->mantissa_bits == 4;
}

/* Of either maker's kind. */
static inline bool gm_is_fp8(const gm_element *element) {
    return element->class == GM_CLASS_FP8 || element->class == GM_CLASS_FNUZ;
}

/* Of a signed element: whether the code with only the sign set is a zero. */
static inline bool gm_has_negative_zero(const gm_element *element) {
    return element->exponent_bits > 0 && element->specials != GM_NEGATIVE_ZERO_NAN;
}

/* The bytes that hold `count` codes in a row. */
static inline int64_t gm_code_bytes(const gm_element *element, int64_t count) {
    return gm_is_4_bit(element) ? gm_ceil_div(count, 2) : count * element->bytes;
}

static inline bool gm_has_tensor_scale(const gm_format *format) {
    return format->scaling == GM_PER_TENSOR || format->scaling == GM_TWO_LEVEL;
}

static inline bool gm_has_byte_scales(const gm_format *format) {
    return format->scale && format->scale->bytes == 1;
}

static inline bool gm_has_1x128_scales(const gm_format *format) {
    return format->scaling == GM_PER_TILE && format->block_rows == 1;
}

static inline bool gm_is_int4(const gm_format *format) {
    return format->scaling == GM_PER_GROUP;
}

/* Replaces an INT4 format by the one of the same name whose scales have that type. Refuses any
 * other format or type. Does nothing if `type` is NULL. */
gemmill_status gm_retype_scales(const gm_element *type, const gm_format **format,
                                gemmill_error *error);

/* The first format with that element and scaling. There must be one. */
const gm_format *gm_format_with(const gm_element *element, gm_scaling scaling);

gemmill_status gm_format_find(const char *name, const gm_format **format, gemmill_error *error);

/* The element types that a result may have, or that a cast reads. `subject` is for the message. */
gemmill_status gm_dtype_find(const char *subject, const char *name, const gm_element **element,
                             gemmill_error *error);

#endif
