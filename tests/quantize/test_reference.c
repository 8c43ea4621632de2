/* The reference on cases worked out from the rules. */
#include "tests/quantize/casts.h"

#include <float.h>
#include <math.h>

TEST(single_blocks_get_the_scale_and_codes_of_the_rules) {
    static const struct {
        const char *cast;
        float values[2];
        uint32_t scale, codes[2];
    } cases[] = {
        {"format=fp8-row", {896, -2}, 0x40000000, {0x7E, 0xB8}},
        {"format=fp8-row,pow2=1", {600, 2}, 0x40000000, {0x79, 0x38}},
        {"format=fp8-row,scale-ub=448", {-1e30F, 1}, 0x3F800000, {0xFE, 0x38}},
        {"format=fp8-row,scale-ub=448", {INFINITY, 1}, 0x7FFFFFFF, {0, 0}},
        {"format=fp8-row-fnuz", {240, -1e-9F}, 0x3F800000, {0x7F, 0}},
        {"format=fp8-row-e5m2", {57344, -0.0F}, 0x3F800000, {0x7B, 0x80}},
        {"format=int8-row", {-127, 2.5F}, 0x3F800000, {0x81, 2}},
        {"format=int8-row,scale-ub=127", {-500, 3.5F}, 0x3F800000, {0x81, 4}},
        {"format=mxfp8", {0, -0.0F}, 0, {0, 0x80}},
        {"format=mxfp8", {0x1p-127F, 0x1p-136F}, 0, {0x38, 1}},
        {"format=mxfp8", {448, 1}, 127, {0x7E, 0x38}},
        {"format=mxfp8", {449, 1}, 128, {0x76, 0x30}},
        {"format=mxfp8,rounding=floor", {511, 1}, 127, {0x7E, 0x38}},
        {"format=mxfp8,rounding=ceil", {256, 1}, 127, {0x78, 0x38}},
        {"format=mxfp8,rounding=ceil", {257, 1}, 128, {0x70, 0x30}},
        {"format=mxfp8,rounding=even", {495, 1}, 127, {0x7E, 0x38}},
        {"format=mxfp8,rounding=even", {496, 1}, 128, {0x78, 0x30}},
        {"format=mxfp8,rounding=even", {FLT_MAX, 1}, 255, {0, 0}},
        {"format=mxfp4,rounding=ceil", {FLT_MAX, 1}, 253, {6, 0}},
        {"format=mxfp4", {-6, 2.5F}, 127, {0xF, 4}},
        {"format=nvfp4", {2688, -448}, 0x7E, {7, 0xA}},
        {"format=nvfp4", {0, 0}, 0x08, {0, 0}},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_cast cast = cast_of(cases[i].cast);
        cast.wide = &gm_elements[GM_FP32];
        float values[] = {cases[i].values[0], cases[i].values[1]};
        expected result = expect(&cast, 1, 2, values, 0);
        assert_int_equal(gm_load_code(cast.format->scale, result.scales, 0), cases[i].scale);
        for (int column = 0; column < 2; column++)
            assert_int_equal(code_at(cast.format->element, result.codes, column),
                             cases[i].codes[column]);
        release(&result);
    }
}

TEST(a_given_scale_is_kept_and_the_amax_is_reported) {
    const gm_cast cast = cast_of("in=fp32,format=fp8-tensor,given-scale=1");
    float values[] = {2, -4000, -INFINITY, NAN};
    expected result = expect(&cast, 1, 2, values, 2);
    assert_true(result.amax == 4000);
    release(&result);
    result = expect(&cast, 1, 4, values, 2);
    assert_int_equal(gm_bits_of(result.amax), GM_FP32_NAN);
    assert_true(*(float *)result.scales == 2);
    assert_memory_equal(result.codes, "\x38\xFE\x7F\x7F", 4);
    release(&result);
}

enum { ROWS = 131, COLUMNS = 133, COUNT = ROWS * COLUMNS };

/* Magnitudes from 1 to 2, so that no format loses one to underflow. */
static float *random_values(void) {
    float *values = dirty(COUNT * (int64_t)sizeof *values);
    uint64_t seed = 1;
    for (int i = 0; i < COUNT; i++)
        values[i] =
            (float)test_random(&seed, 1000, 1999) / (test_random(&seed, 0, 1) ? 1e3F : -1e3F);
    return values;
}

static float *round_trip(const gm_cast *cast, float *values) {
    expected result = expect(cast, ROWS, COLUMNS, values, 0);
    const gm_quantized quantized = quantized_of(&result);
    float *back = dirty(COUNT * (int64_t)sizeof *back);
    gm_reference_uncast(cast, orientation_of(cast), ROWS, COLUMNS, &quantized,
                        (gm_strided){back, COLUMNS, 1});
    release(&result);
    return back;
}

/* For magnitudes from 1 to 2. INT4's is half a step, and what rounding the scale adds to 15. */
static float error_bound(const gm_format *format, float value) {
    if (gm_is_int4(format))
        return 2 / 7.5F * (0.5F + 15 * 0x1p-8F);
    return fabsf(value) * ldexpf(1.001F, -1 - format->element->mantissa_bits) *
           (format->element->exponent_bits ? 1 : 2.02F);
}

TEST(every_format_comes_back_within_its_rounding_in_any_layout) {
    float *values = random_values();
    for (const gm_format *format = gm_formats; format < gm_formats + GM_FORMATS; format++) {
        for (int variant = 0; format->scale && variant < 2 * (format->scale->bytes == 1 ? 2 : 1);
             variant++) {
            const gm_cast cast = {.wide = &gm_elements[GM_FP32],
                                  .format = format,
                                  .transpose = variant % 2,
                                  .scale_layout = variant / 2};
            float *back = round_trip(&cast, values);
            for (int i = 0; i < COUNT; i++)
                assert_true(fabsf(back[i] - values[i]) <= error_bound(format, values[i]));
            free(back);
        }
    }
    free(values);
}

TEST(a_nan_or_infinity_spoils_what_its_scale_covers_and_no_more) {
    static const float specials[] = {NAN, -NAN, INFINITY, -INFINITY};
    float *values = random_values();
    for (int i = 0; i < GM_FORMATS; i++) {
        const gm_format *format = &gm_formats[i];
        if (!format->scale)
            continue;
        values[0] = specials[i % 4];
        const gm_cast cast = {.wide = &gm_elements[GM_FP32], .format = format};
        float *back = round_trip(&cast, values);
        const bool all = format->scaling == GM_TWO_LEVEL;
        const int rows = format->block_rows && !all ? format->block_rows : ROWS;
        const int columns = format->block_columns && !all ? format->block_columns : COLUMNS;
        for (int at = 0; at < COUNT; at++)
            assert_int_equal(gm_bits_of(back[at]) == GM_FP32_NAN,
                             at / COLUMNS < rows && at % COLUMNS < columns);
        free(back);
    }
    free(values);
}

TEST(the_inverse_reads_extreme_scales_and_rounds_to_the_wide_type) {
    const gm_cast cast = cast_of("format=mxfp8,inverse=1");
    uint8_t codes[] = {0x38, 0x38, 0xC0, 0};
    uint8_t scales[] = {0, 254, 254, 255};
    uint16_t back[4];
    const gm_quantized source = {.codes = codes, .code_stride = 1, .scales = {scales, 1, 1}};
    gm_reference_uncast(&cast, GM_ROWWISE, 4, 1, &source, (gm_strided){back, 1, 1});
    const uint16_t wanted[] = {0x0040, 0x7F00, 0xFF80, 0x7FFF};
    assert_memory_equal(back, wanted, sizeof back);
}

TEST(strides_move_the_same_bytes_and_leave_the_gaps_alone) {
    enum { PITCH = ROWS + 3, CODE_PITCH = 70, SCALE_COLUMNS = 5 };
    float *values = random_values();
    float *by_column = dirty((int64_t)COLUMNS * PITCH * (int64_t)sizeof *by_column);
    for (int at = 0; at < COUNT; at++)
        by_column[at % COLUMNS * PITCH + at / COLUMNS] = values[at];
    const gm_cast cast = cast_of("in=fp32,format=mxfp4");
    expected dense = expect(&cast, ROWS, COLUMNS, values, 0);
    uint8_t *codes = dirty((int64_t)ROWS * CODE_PITCH);
    uint8_t *scales = dirty((int64_t)SCALE_COLUMNS * PITCH);
    const gm_quantized strided = {
        .codes = codes, .code_stride = CODE_PITCH, .scales = {scales, 1, PITCH}};
    gm_reference_cast(&cast, GM_ROWWISE, ROWS, COLUMNS, (gm_strided){by_column, 1, PITCH},
                      &strided);
    const int64_t bytes = dense.shape.row_bytes;
    for (int64_t row = 0; row < ROWS; row++) {
        assert_memory_equal(codes + row * CODE_PITCH, dense.codes + row * bytes, bytes);
        assert_int_equal(codes[row * CODE_PITCH + bytes - 1] >> 4, 0);
        assert_int_equal(codes[row * CODE_PITCH + bytes], DIRT);
        for (int64_t column = 0; column < SCALE_COLUMNS; column++)
            assert_int_equal(scales[column * PITCH + row],
                             ((uint8_t *)dense.scales)[row * SCALE_COLUMNS + column]);
    }
    assert_int_equal(scales[ROWS], DIRT);
    release(&dense);
    free(scales);
    free(codes);
    free(by_column);
    free(values);
}

TEST(blocked_scales_are_tiled_padded_with_zeros_and_come_back) {
    uint8_t plain[130][5];
    uint8_t back[130][5];
    uint64_t seed = 2;
    for (int at = 0; at < 130 * 5; at++)
        plain[at / 5][at % 5] = (uint8_t)test_random(&seed, 1, 255);
    uint8_t *blocked = dirty(2048);
    gm_to_blocked(130, 5, (gm_strided){plain, 5, 1}, blocked);
    assert_int_equal(blocked[16 + 4 + 2], plain[33][2]);
    assert_int_equal(blocked[512], plain[0][4]);
    assert_int_equal(blocked[3 * 512 + 16], plain[129][4]);
    assert_int_equal(blocked[2048], DIRT);
    int zeros = 0;
    for (int at = 0; at < 2048; at++)
        zeros += blocked[at] == 0;
    assert_int_equal(zeros, 2048 - 130 * 5);
    gm_from_blocked(130, 5, blocked, (gm_strided){back, 5, 1});
    assert_memory_equal(back, plain, sizeof plain);
    free(blocked);
}

TEST(an_empty_matrix_has_the_scales_of_zeros) {
    const gm_cast cast = cast_of("in=fp32,format=fp8-row");
    float zero = 0;
    expected empty = expect(&cast, 1, 0, &zero, 0);
    expected zeros = expect(&cast, 1, 1, &zero, 0);
    assert_true(*(float *)zeros.scales == 1 / (448 / 1e-12F));
    assert_memory_equal(empty.scales, zeros.scales, sizeof(float));
    assert_int_equal(empty.codes[0], DIRT);
    release(&empty);
    release(&zeros);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(single_blocks_get_the_scale_and_codes_of_the_rules),
        cmocka_unit_test(a_given_scale_is_kept_and_the_amax_is_reported),
        cmocka_unit_test(every_format_comes_back_within_its_rounding_in_any_layout),
        cmocka_unit_test(a_nan_or_infinity_spoils_what_its_scale_covers_and_no_more),
        cmocka_unit_test(the_inverse_reads_extreme_scales_and_rounds_to_the_wide_type),
        cmocka_unit_test(strides_move_the_same_bytes_and_leave_the_gaps_alone),
        cmocka_unit_test(blocked_scales_are_tiled_padded_with_zeros_and_come_back),
        cmocka_unit_test(an_empty_matrix_has_the_scales_of_zeros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
