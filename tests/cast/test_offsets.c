/* Groups in the emulator, on chosen inputs: bad offsets, the GEMM that follows, and the verdict. */
#include "tests/support/job.h"

#include <math.h>

#include "gen/operations.h"
#include "reference/element.h"
#include "tests/support/emulator.h"

enum { GROUPS = 3, ROWS = 210, COLS = 16 };

static const gm_buffer *buffer_of(const test_job *job, gm_buffer_id id) {
    return &job->trial.dataset.operands.buffers[id];
}

static test_job open_cast(gemmill_context *context, const char *keys) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=cast,rows=%d,cols=%d,groups=%d,%s", ROWS, COLS,
              GROUPS, keys);
    return test_job_open(context, text.text, NULL, GM_RANDOM_DATA);
}

static void run_with(test_job *cast, const int32_t offsets[GROUPS]) {
    memcpy(cast->trial.dataset.data[GM_OFFSETS], offsets, GROUPS * sizeof *offsets);
    test_job_verify(cast);
}

TEST(any_offsets_give_padded_ends_within_bounds) {
    static const struct {
        int32_t given[GROUPS], padded[GROUPS];
    } cases[] = {
        {{3, 3, 200}, {128, 128, 384}},
        {{1, 2, ROWS}, {128, 256, 512}}, /* the most bands that there can be */
        {{0, 0, 0}, {0, 0, 0}},
        {{0, 128, 128}, {0, 128, 128}},
        {{150, 20, 151}, {256, 256, 384}},
        {{INT32_MIN, INT32_MAX, -1}, {0, 256, 256}},
        {{ROWS + 1, ROWS + 200, INT32_MAX}, {256, 256, 256}},
    };
    static const char *const keys[] = {"format=fp8-row,both=1", "format=fp8-tensor,both=1",
                                       "format=fp8-1x128,transpose=1", "format=fp8-tensor"};
    gemmill_context *context = open_emulator("sm_90a");
    for (size_t i = 0; i < GM_COUNT(keys); i++) {
        test_job cast = open_cast(context, keys[i]);
        for (size_t j = 0; j < GM_COUNT(cases); j++) {
            run_with(&cast, cases[j].given);
            if (buffer_of(&cast, GM_QT)->element)
                assert_memory_equal(cast.trial.dataset.data[GM_QT_OFFSETS], cases[j].padded,
                                    sizeof cases[j].padded);
        }
        test_job_close(&cast);
    }
    gemmill_close(context);
}

/* The GEMM must want exactly the buffer that the cast wrote. */
static void hand_over(const test_job *cast, gm_buffer_id from, const test_job *gemm,
                      gm_buffer_id to) {
    const gm_buffer *source = buffer_of(cast, from);
    const gm_buffer *target = buffer_of(gemm, to);
    assert_ptr_equal(source->element, target->element);
    assert_int_equal(source->rows, target->rows);
    assert_int_equal(source->columns, target->columns);
    for (int64_t row = 0; row < source->rows; row++)
        for (int64_t column = 0; column < source->columns; column++)
            gm_store_code(target->element, gemm->trial.dataset.data[to],
                          row * target->row_stride + column * target->column_stride,
                          gm_load_code(source->element, cast->trial.dataset.data[from],
                                       row * source->row_stride + column * source->column_stride));
}

static double value_at(const test_job *job, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = buffer_of(job, id);
    return gm_decode(buffer->element, gm_load_code(buffer->element, job->trial.dataset.data[id],
                                                   row * buffer->row_stride + column));
}

/* A group's part of D is its rows of x, transposed, times themselves. */
static void compare_group(const test_job *cast, const test_job *gemm, int64_t group, int begin,
                          int end) {
    double errors = 0;
    double values = 0;
    for (int i = 0; i < COLS * COLS; i++) {
        double sum = 0;
        for (int row = begin; row < end; row++)
            sum += value_at(cast, GM_X, row, i / COLS) * value_at(cast, GM_X, row, i % COLS);
        errors += pow(value_at(gemm, GM_D, group * COLS + i / COLS, i % COLS) - sum, 2);
        values += sum * sum;
    }
    assert_true(sqrt(errors) <= 0.06 * sqrt(values));
}

TEST(a_columnwise_result_feeds_a_gemm_along_k) {
    static const char *const formats[] = {"fp8-row", "fp8-1x128", "fp8-tensor", "bf16"};
    static const int32_t offsets[GROUPS] = {3, 3, 200};
    gemmill_context *context = open_emulator("sm_90a");
    for (size_t i = 0; i < GM_COUNT(formats); i++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text, "transpose=1,format=%s", formats[i]);
        test_job cast = open_cast(context, text.text);
        run_with(&cast, offsets);
        text = (gm_label){""};
        gm_append(text.text, sizeof text.text,
                  "op=gemm,m=%d,n=%d,k=%d,a=%s,b=%s,groups=%d,grouping=k", COLS, COLS,
                  (int)buffer_of(&cast, GM_QT)->columns, formats[i], formats[i], GROUPS);
        test_job gemm = test_job_open(context, text.text, NULL, GM_RANDOM_DATA);
        for (gm_buffer_id id = GM_A; id <= GM_B_SCALE; id++)
            hand_over(&cast, id == GM_A || id == GM_B ? GM_QT : GM_QT_SCALE, &gemm, id);
        hand_over(&cast, GM_QT_OFFSETS, &gemm, GM_OFFSETS);
        test_job_verify(&gemm);
        for (int group = 0; group < GROUPS; group++)
            compare_group(&cast, &gemm, group, group ? offsets[group - 1] : 0, offsets[group]);
        test_job_close(&gemm);
        test_job_close(&cast);
    }
    gemmill_close(context);
}

static gemmill_status spoil_block(test_job *pack, int64_t row, int64_t block) {
    void *const *data = pack->trial.dataset.data;
    ((uint8_t *)data[GM_Q])[row * buffer_of(pack, GM_Q)->row_stride + 16 * block] = 0x71;
    ((uint8_t *)data[GM_Q_SCALE])[row * buffer_of(pack, GM_Q_SCALE)->row_stride + block] = 0xFF;
    test_job_verify(pack);
    const uint64_t verdict = gm_trial_operands(&pack->trial, 0).buffers[GM_VERDICT].address;
    return gemmill_read_verdict(pack->plan, gm_device_pointer(verdict), &test_error);
}

TEST(the_verdict_names_the_first_group_that_is_refused) {
    gemmill_context *context = open_emulator("sm_90a");
    test_job pack = test_job_open(context, "op=pack,rows=20,cols=128,a=fp8-row,b=mxfp4,groups=4",
                                  NULL, GM_RANDOM_DATA);
    assert_error(spoil_block(&pack, 3 * 20 + 0, 1), GEMMILL_INVALID, "row 0, column 32 of group 3");
    assert_error(spoil_block(&pack, 1 * 20 + 19, 3), GEMMILL_INVALID,
                 "row 19, column 96 of group 1");
    test_job_close(&pack);
    gemmill_close(context);
}

TEST(rows_that_int32_cannot_count_are_refused) {
    gm_problem problem;
    assert_error(
        gm_problem_parse("op=cast,rows=2147483600,cols=1,groups=2,both=1", &problem, &test_error),
        GEMMILL_INVALID, "may not fit in int32");
    assert_error(gm_problem_parse("op=pack,rows=1073741824,cols=1,a=fp8-row,b=mxfp4,groups=2",
                                  &problem, &test_error),
                 GEMMILL_INVALID, "try rows=1073741823");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_offsets_give_padded_ends_within_bounds),
        cmocka_unit_test(a_columnwise_result_feeds_a_gemm_along_k),
        cmocka_unit_test(the_verdict_names_the_first_group_that_is_refused),
        cmocka_unit_test(rows_that_int32_cannot_count_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
