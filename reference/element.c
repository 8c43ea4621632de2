#include "reference/element.h"

#include <math.h>

/* As ldexp(1, exponent) and ilogb(), for normal doubles. Those calls would be most of a check. */
enum { DOUBLE_BIAS = 1023, DOUBLE_MANTISSA_BITS = 52 };

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_MANTISSA_BITS;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int floor_log2(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (int)(bits << 1 >> (DOUBLE_MANTISSA_BITS + 1)) - DOUBLE_BIAS;
}

static int bias(const gm_element *element) {
    return (1 << (element->exponent_bits - 1)) - (element->specials != GM_NEGATIVE_ZERO_NAN);
}

static uint32_t sign_bit(const gm_element *element) {
    return UINT32_C(1) << (element->exponent_bits + element->mantissa_bits);
}

/* The least magnitude that is not finite. */
static uint32_t first_special(const gm_element *element) {
    if (element->specials == GM_IEEE_SPECIALS)
        return sign_bit(element) - (UINT32_C(1) << element->mantissa_bits);
    return sign_bit(element) - (element->specials == GM_ALL_ONES_NAN);
}

double gm_decode(const gm_element *element, uint32_t code) {
    if (element == &gm_elements[GM_INT4])
        return (double)code - GM_INT4_ZERO;
    if (element->exponent_bits == 0)
        return code < 128 ? code : (double)code - 256;
    if (element->specials == GM_POWER_OF_TWO_NAN)
        return code == sign_bit(element) - 1 ? NAN : power_of_two((int)code - bias(element));
    const uint32_t magnitude = code & (sign_bit(element) - 1);
    const double sign = 1 - 2 * ((code & sign_bit(element)) != 0);
    if (element->specials == GM_NEGATIVE_ZERO_NAN && code == sign_bit(element))
        return NAN;
    if (magnitude >= first_special(element))
        return element->specials == GM_IEEE_SPECIALS && magnitude == first_special(element)
                   ? sign * INFINITY
                   : NAN;
    const uint32_t one = UINT32_C(1) << element->mantissa_bits;
    const int exponent = (int)(magnitude >> element->mantissa_bits);
    const uint32_t significand = (magnitude & (one - 1)) + (exponent > 0 ? one : 0);
    return sign * significand *
           power_of_two((exponent > 0 ? exponent : 1) - bias(element) - element->mantissa_bits);
}

/* The exponent that a magnitude is stored with; subnormals share the least. */
static int exponent_of(const gm_element *element, double magnitude) {
    return (int)gm_max(floor_log2(magnitude), 1 - bias(element));
}

uint32_t gm_encode(const gm_element *element, double value) {
    if (element == &gm_elements[GM_INT4])
        return (uint32_t)(lrint(fmax(-8, fmin(7, value))) + GM_INT4_ZERO);
    if (element->exponent_bits == 0)
        return (uint32_t)(int32_t)lrint(fmax(-128, fmin(127, value))) & 0xFF;
    const bool has_negative_zero = gm_has_negative_zero(element);
    if (isnan(value))
        return sign_bit(element) - has_negative_zero;
    const uint32_t sign = signbit(value) ? sign_bit(element) : 0;
    const uint32_t overflow = first_special(element) - (element->specials != GM_IEEE_SPECIALS);
    const int exponent = exponent_of(element, value);
    if (exponent > 1 << element->exponent_bits)
        return sign | overflow;
    const int64_t significand =
        lrint(fabs(value) * power_of_two(element->mantissa_bits - exponent));
    /* The leading one carries into the exponent field, as does a significand that rounded up. */
    const int64_t magnitude =
        ((int64_t)(exponent + bias(element) - 1) << element->mantissa_bits) + significand;
    if (magnitude == 0 && !has_negative_zero)
        return 0;
    return sign | (uint32_t)gm_min(magnitude, overflow);
}

double gm_rounding_error(const gm_element *element, double magnitude) {
    return ldexp(0.5, exponent_of(element, magnitude) - element->mantissa_bits);
}

double gm_largest(const gm_element *element) {
    const uint32_t code = first_special(element) - 1;
    return element->exponent_bits == 0 ? code : gm_decode(element, code);
}
