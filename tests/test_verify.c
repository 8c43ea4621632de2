/* The verifier must pass a plain GEMM, and catch each fault that is planted in it. */
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gen/operations.h"
#include "harness/operations.h"
#include "harness/verify.h"
#include "reference/element.h"

typedef enum fault {
    NONE,
    DROPPED_K_BLOCK,
    SWAPPED_SCALES,
    NO_BIAS,
    ONE_CODE_OFF,
    NARROW_ACCUMULATOR,
    UNWRITTEN_ELEMENT,
    GUARD_BEFORE,
    GUARD_AFTER,
    ROW_PADDING
} fault;

static const char *const problems[] = {
    "op=gemm,m=24,n=24,k=400,bias=1", "op=gemm,m=24,n=24,k=400,bias=1,a=fp8-row-e5m2,out=fp32",
    "op=gemm,m=24,n=24,k=400,bias=1,a=int8-row,b=int8-row,out=fp16"};

static float input(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const int64_t at = row * buffer->row_stride + column * buffer->column_stride;
    return (float)gm_decode(buffer->element, gm_load_code(buffer->element, dataset->data[id], at));
}

/* As Hopper's FP8 tensor cores do when nothing is promoted: 14 bits of the running sum are kept. */
static float add_narrowly(float sum, float product) {
    const float unit = sum > 0 ? ldexpf(1, ilogbf(sum) - 13) : 0;
    return unit > 0 ? sum + truncf(product / unit) * unit : sum + product;
}

static float element(const gm_dataset *dataset, int64_t row, int64_t column, fault planted) {
    float sum = 0;
    for (int64_t k = 0; k < dataset->operands.size.axis[GM_K]; k++) {
        const float product = input(dataset, GM_A, row, k) * input(dataset, GM_B, column, k);
        if (planted == NARROW_ACCUMULATOR)
            sum = add_narrowly(sum, product);
        else if (planted != DROPPED_K_BLOCK || k / 16 != 20 || row < 16 || column < 16)
            sum += product;
    }
    const bool swapped = planted == SWAPPED_SCALES;
    return sum * input(dataset, GM_A_SCALE, swapped ? column : row, 0) *
               input(dataset, GM_B_SCALE, swapped ? row : column, 0) +
           (planted == NO_BIAS ? 0 : input(dataset, GM_BIAS, 0, column));
}

static void multiply(const gm_dataset *dataset, fault planted) {
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    for (int64_t i = 0; i < d->rows * d->columns; i++) {
        const int64_t row = i / d->columns;
        const int64_t column = i % d->columns;
        const bool chosen = row == 5 && column == 7;
        const uint32_t code = gm_encode(d->element, element(dataset, row, column, planted));
        if (!chosen || planted != UNWRITTEN_ELEMENT)
            gm_store_code(d->element, dataset->data[GM_D], row * d->row_stride + column,
                          code + (chosen && planted == ONE_CODE_OFF));
    }
    if (planted == GUARD_BEFORE)
        dataset->blocks[GM_D][dataset->offsets[GM_D] - 1] = 0;
    if (planted == GUARD_AFTER)
        dataset->blocks[GM_D][dataset->block_bytes[GM_D] - 1] = 0;
    if (planted == ROW_PADDING)
        gm_store_code(d->element, dataset->data[GM_D], d->columns, 0);
}

static void prepare(const char *text, gm_data_kind kind, gm_dataset *dataset, gm_sample *sample) {
    gm_problem problem;
    assert_ok(gm_problem_parse(text, &problem, &test_error));
    assert_ok(
        gm_dataset_create(dataset, &problem, gm_shape_largest(&problem.shape), kind, &test_error));
    assert_ok(gm_sample_create(sample, dataset, (int[]){128, 96}, &test_error));
}

static gemmill_status verdict(const char *text, gm_data_kind kind, fault planted) {
    gm_dataset dataset;
    gm_sample sample;
    prepare(text, kind, &dataset, &sample);
    multiply(&dataset, planted);
    const gemmill_status status = gm_verify_sample(&dataset, &sample, &test_error);
    free(sample.probes);
    gm_dataset_free(&dataset);
    return status;
}

static void assert_caught(fault planted, gm_data_kind kind, const char *message) {
    for (size_t i = 0; i < GM_COUNT(problems); i++)
        assert_error(verdict(problems[i], kind, planted), GEMMILL_FAILED, message);
}

static void assert_always_caught(fault planted, const char *message) {
    assert_caught(planted, GM_EXACT_DATA, message);
    assert_caught(planted, GM_RANDOM_DATA, message);
}

TEST(an_infinity_has_no_tolerance) {
    gm_dataset dataset;
    gm_sample sample;
    prepare(problems[1], GM_RANDOM_DATA, &dataset, &sample);
    free(sample.probes);
    gm_store_code(&gm_elements[GM_E5M2], dataset.data[GM_A], 0,
                  gm_encode(&gm_elements[GM_E5M2], INFINITY));
    assert_ok(gm_sample_create(&sample, &dataset, (int[]){128, 96}, &test_error));
    multiply(&dataset, NONE);
    assert_ok(gm_verify_sample(&dataset, &sample, &test_error));
    float *corner = dataset.data[GM_D];
    assert_true(isinf(*corner));
    *corner = -*corner;
    assert_error(gm_verify_sample(&dataset, &sample, &test_error), GEMMILL_FAILED, "D[0,0]");
    free(sample.probes);
    gm_dataset_free(&dataset);
}

TEST(a_right_result_passes) {
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        assert_ok(verdict(problems[i], GM_EXACT_DATA, NONE));
        assert_ok(verdict(problems[i], GM_RANDOM_DATA, NONE));
        assert_ok(verdict(problems[i], GM_POSITIVE_DATA, NONE));
    }
}

TEST(a_dropped_k_block_is_caught) {
    assert_always_caught(DROPPED_K_BLOCK, "but should be");
}

TEST(swapped_scales_are_caught) {
    assert_always_caught(SWAPPED_SCALES, "but should be");
}

TEST(a_missing_bias_is_caught) {
    assert_always_caught(NO_BIAS, "but should be");
}

TEST(the_last_bit_counts_on_exact_data) {
    assert_caught(ONE_CODE_OFF, GM_EXACT_DATA, "D[5,7] is");
}

TEST(one_unwritten_element_is_caught) {
    assert_always_caught(UNWRITTEN_ELEMENT, "D[5,7] was not written");
}

TEST(a_byte_written_outside_is_caught) {
    assert_always_caught(GUARD_BEFORE, "outside the result was written, -1 bytes");
    assert_always_caught(GUARD_AFTER, "outside the result");
    assert_caught(ROW_PADDING, GM_EXACT_DATA, "outside the result");
}

TEST(a_narrow_accumulator_passes_only_as_fast) {
    assert_error(verdict("op=gemm,m=4,n=4,k=16384,bias=1", GM_POSITIVE_DATA, NARROW_ACCUMULATOR),
                 GEMMILL_FAILED, "but should be");
    assert_ok(
        verdict("op=gemm,m=4,n=4,k=16384,bias=1,accum=fast", GM_POSITIVE_DATA, NARROW_ACCUMULATOR));
}

TEST(a_sample_reaches_every_tile_and_edge) {
    enum { M = 2049, N = 2113, DOWN = (M + 127) / 128, ACROSS = (N + 95) / 96 };
    gm_dataset dataset;
    gm_sample sample;
    prepare("op=gemm,m=2049,n=2113,k=256", GM_RANDOM_DATA, &dataset, &sample);
    bool seen[DOWN][ACROSS] = {0};
    bool last_row[N] = {0};
    bool last_column[M] = {0};
    assert_true(sample.count < (int64_t)M * N);
    for (const gm_probe *probe = sample.probes; probe < sample.probes + sample.count; probe++) {
        assert_true(probe->row < M && probe->column < N);
        seen[probe->row / 128][probe->column / 96] = true;
        last_row[probe->column] |= probe->row == M - 1;
        last_column[probe->row] |= probe->column == N - 1;
    }
    assert_null(memchr(seen, false, sizeof seen));
    assert_null(memchr(last_row, false, sizeof last_row));
    assert_null(memchr(last_column, false, sizeof last_column));
    free(sample.probes);
    gm_dataset_free(&dataset);
}

TEST(every_operation_has_a_whole_row) {
    for (const gm_operation *const *each = gm_operations; *each; each++) {
        const gm_harness_row *row = gm_harness_row_of(&(gm_problem){.operation = *each});
        assert_true(row && row->fill && (row->verify || row->expect) && row->baselines &&
                    row->columns);
    }
}

TEST(an_operation_with_no_row_is_refused) {
    gm_operation added = gm_prune_op;
    added.name = "added";
    gm_problem problem;
    assert_ok(gm_problem_parse("op=prune,rows=8,cols=8,b=bf16", &problem, &test_error));
    problem.operation = &added;
    gm_dataset dataset;
    assert_error(gm_dataset_create(&dataset, &problem, gm_shape_largest(&problem.shape),
                                   GM_EXACT_DATA, &test_error),
                 GEMMILL_FAILED, "added has no row");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_operation_has_a_whole_row),
        cmocka_unit_test(an_operation_with_no_row_is_refused),
        cmocka_unit_test(an_infinity_has_no_tolerance),
        cmocka_unit_test(a_right_result_passes),
        cmocka_unit_test(a_dropped_k_block_is_caught),
        cmocka_unit_test(swapped_scales_are_caught),
        cmocka_unit_test(a_missing_bias_is_caught),
        cmocka_unit_test(the_last_bit_counts_on_exact_data),
        cmocka_unit_test(one_unwritten_element_is_caught),
        cmocka_unit_test(a_byte_written_outside_is_caught),
        cmocka_unit_test(a_narrow_accumulator_passes_only_as_fast),
        cmocka_unit_test(a_sample_reaches_every_tile_and_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
