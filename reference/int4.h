/* The min-max quantizer of compressed-tensors 0.21, for one group. As in PyTorch, the result of
 * every operation is rounded to the wide type. docs/formats.md has the rules in words. */
#ifndef GM_REFERENCE_INT4_H
#define GM_REFERENCE_INT4_H

#include "gen/core/cast.h"

enum { GM_INT4_NAN_SCALE = 0x7FFF };

typedef struct gm_int4_scale {
    uint32_t code;      /* what is stored */
    uint32_t zero_code; /* the code that means zero; 0 under a NaN scale */
    float divisor;      /* the value of `code` */
} gm_int4_scale;

/* For a group of values from `min` to `max`, a range that includes 0. The scale is NaN if either is
 * not finite, or if the range or the scale overflows its type. */
gm_int4_scale gm_int4_scale_for(const gm_cast *cast, float min, float max);

uint32_t gm_int4_code(const gm_cast *cast, gm_int4_scale scale, float value);

#endif
