/* Every bf16 and fp16 value to every element, by the reference and by the CPU's cast. The oracle
 * lists an element's values from its specification and searches them. */
#include "tests/quantize/casts.h"

#include <math.h>

#include "cli/commands/quantize/chunk.h"

enum { VALUES = 1 << 16 };

typedef struct specification {
    gm_element_id id;
    int per_binade, finite_magnitudes, sign;
    double least, largest;
} specification;

static const specification specifications[] = {{GM_E4M3, 8, 127, 0x80, 0x1p-9, 448},
                                               {GM_E5M2, 4, 124, 0x80, 0x1p-16, 57344},
                                               {GM_E4M3FNUZ, 8, 128, 0x80, 0x1p-10, 240},
                                               {GM_E2M3, 8, 32, 0x20, 0.125, 7.5},
                                               {GM_E3M2, 4, 32, 0x20, 0.0625, 28},
                                               {GM_E2M1, 2, 8, 0x8, 0.5, 6},
                                               {GM_INT8, 128, 128, 0, 1, 127}};

static void list_values(const specification *element, double *values) {
    double step = element->least;
    values[0] = 0;
    for (int code = 1; code < element->finite_magnitudes; code++) {
        values[code] = values[code - 1] + step;
        if (code > element->per_binade && code % element->per_binade == 0)
            step *= 2;
    }
    assert_true(values[element->finite_magnitudes - 1] == element->largest);
}

static uint32_t nearest(const specification *element, const double *values, double value) {
    int code = 0;
    for (; code + 1 < element->finite_magnitudes; code++) {
        const double middle = (values[code] + values[code + 1]) / 2;
        if (fabs(value) < middle || (fabs(value) == middle && code % 2 == 0))
            break;
    }
    if (!signbit(value) || (code == 0 && element->id == GM_E4M3FNUZ))
        return (uint32_t)code;
    return (uint32_t)(element->id == GM_INT8 ? (256 - code) % 256 : code | element->sign);
}

static double value_of(gm_element_id wide, uint32_t bits) {
    if (wide == GM_BF16)
        return gm_float_of(bits << 16);
    const uint32_t exponent = bits >> 10 & 31;
    const double fraction = (bits & 1023) / 1024.0;
    const double magnitude =
        exponent ? (1 + fraction) * exp2((int)exponent - 15) : fraction / 16384;
    return exponent == 31 ? NAN : copysign(magnitude, bits >> 15 ? -1 : 1);
}

static void check_every_value(gm_element_id wide, const specification *element) {
    static uint16_t inputs[VALUES];
    static uint8_t fast[VALUES];
    const bool has_nan = element->sign == 0x80;
    for (uint32_t bits = 0; bits < VALUES; bits++)
        inputs[bits] = has_nan || isfinite(value_of(wide, bits)) ? (uint16_t)bits : 0;
    /* With a given scale of one, a cast is nothing but rounding. */
    const gm_format format = {
        "", &gm_elements[element->id], GM_PER_TENSOR, &gm_elements[GM_FP32], 0, 0, false};
    const gm_cast cast = {.wide = &gm_elements[wide], .format = &format, .given_scale = true};
    expected reference = expect(&cast, 1, VALUES, inputs, 1);
    const uint32_t amax = gm_amax(cast.wide, inputs, VALUES);
    float scale;
    gm_chunk chunk = {&cast,           1, VALUES, inputs, &amax, .given_scale = 1, .codes = fast,
                      .scales = &scale};
    assert_ok(gm_cpu_caster.cast(&gm_cpu_caster, &chunk, &test_error));

    double values[128] = {0};
    list_values(element, values);
    const uint32_t nan_code = element->id == GM_E4M3FNUZ ? 0x80 : 0x7F;
    for (int i = 0; i < VALUES; i++) {
        const double value = value_of(wide, inputs[i]);
        const uint32_t wanted = isfinite(value) ? nearest(element, values, value) : nan_code;
        assert_int_equal(code_at(format.element, reference.codes, i), wanted);
        assert_int_equal(code_at(format.element, fast, i), wanted);
    }
    release(&reference);
}

TEST(every_bf16_value_rounds_to_the_nearest_element) {
    for (size_t i = 0; i < GM_COUNT(specifications); i++)
        check_every_value(GM_BF16, &specifications[i]);
}

TEST(every_fp16_value_rounds_to_the_nearest_element) {
    for (size_t i = 0; i < GM_COUNT(specifications); i++)
        check_every_value(GM_FP16, &specifications[i]);
}

TEST(every_code_decodes_to_its_value) {
    for (size_t i = 0; i < GM_COUNT(specifications); i++) {
        const gm_element *element = &gm_elements[specifications[i].id];
        double values[128] = {0};
        list_values(&specifications[i], values);
        assert_true(gm_largest(element) == specifications[i].largest);
        for (int code = 0; code < specifications[i].finite_magnitudes; code++) {
            assert_true(gm_decode(element, (uint32_t)code) == values[code]);
            assert_true(gm_decode(element, nearest(&specifications[i], values, -values[code])) ==
                        -values[code]);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_bf16_value_rounds_to_the_nearest_element),
        cmocka_unit_test(every_fp16_value_rounds_to_the_nearest_element),
        cmocka_unit_test(every_code_decodes_to_its_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
