/* What the bits of an element mean, from the format table's widths alone. */
#ifndef GM_REFERENCE_ELEMENT_H
#define GM_REFERENCE_ELEMENT_H

#include <string.h>

#include "gen/core/format.h"

/* The code of INT4's zero, where a format has no zero points to say otherwise. */
enum { GM_INT4_ZERO = 8 };

double gm_decode(const gm_element *element, uint32_t code);

/* Rounds to nearest, ties to even. Too large a value becomes infinite, or saturates if the element
 * has no infinity. Not for E8M0, whose roundings belong to a cast. */
uint32_t gm_encode(const gm_element *element, double value);

/* The value that gm_encode's code stands for. */
static inline double gm_rounded(const gm_element *element, double value) {
    return gm_decode(element, gm_encode(element, value));
}

/* The most that gm_encode can move a value of this magnitude. */
double gm_rounding_error(const gm_element *element, double magnitude);

/* The largest finite value of a signed element. */
double gm_largest(const gm_element *element);

static inline uint32_t gm_bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float gm_float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Element `index` of an array. */
static inline uint32_t gm_load_code(const gm_element *element, const void *array, int64_t index) {
    if (element->bytes == 1)
        return ((const uint8_t *)array)[index];
    return element->bytes == 2 ? ((const uint16_t *)array)[index]
                               : ((const uint32_t *)array)[index];
}

static inline void gm_store_code(const gm_element *element, void *array, int64_t index,
                                 uint32_t code) {
    if (element->bytes == 1)
        ((uint8_t *)array)[index] = (uint8_t)code;
    else if (element->bytes == 2)
        ((uint16_t *)array)[index] = (uint16_t)code;
    else
        ((uint32_t *)array)[index] = code;
}

#endif
