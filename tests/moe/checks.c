#include "tests/support/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reference/element.h"
#include "tests/moe/checks.h"

typedef struct last_tokens {
    const test_job *job;
    int64_t count;
} last_tokens;

static gemmill_status enqueue_last(void *stream, int index, void *user, gemmill_error *error) {
    const last_tokens *self = user;
    gm_operands operands = gm_trial_operands(&self->job->trial, index);
    static const gm_buffer_id of_tokens[] = {GM_X, GM_TOP_K_INDEX, GM_TOP_K_WEIGHTS, GM_Y};
    for (size_t i = 0; i < GM_COUNT(of_tokens); i++) {
        gm_buffer *buffer = &operands.buffers[of_tokens[i]];
        buffer->address +=
            (uint64_t)((buffer->rows - self->count) * buffer->row_stride * buffer->element->bytes);
        buffer->rows = self->count;
    }
    operands.size.axis[GM_M] = self->count;
    return gm_plan_launch_on(self->job->plan, &operands, stream, error);
}

void test_check_token_invariance(gemmill_context *context, const char *problem,
                                 const char *config) {
    test_job job = test_job_open(context, problem, config, GM_RANDOM_DATA);
    test_job_verify(&job);
    const gm_buffer *y = &job.trial.dataset.operands.buffers[GM_Y];
    const char *found = job.trial.dataset.data[GM_Y];
    const size_t bytes = gm_buffer_bytes(y);
    char *whole = malloc(bytes);
    assert_non_null(whole);
    memcpy(whole, found, bytes);
    for (int64_t count = 1; count < y->rows; count *= 3) {
        assert_ok(gm_trial_run(&job.trial, enqueue_last, &(last_tokens){&job, count}, &test_error));
        const size_t start = (size_t)((y->rows - count) * y->row_stride * y->element->bytes);
        assert_memory_equal(found + start, whole + start, bytes - start);
    }
    free(whole);
    test_job_close(&job);
}

static void set_value(const gm_dataset *dataset, int64_t token, int64_t column, double value) {
    const gm_buffer *x = &dataset->operands.buffers[GM_X];
    gm_store_code(x->element, dataset->data[GM_X], token * x->row_stride + column,
                  gm_encode(x->element, value));
}

void test_check_special_tokens(gemmill_context *context, const char *problem, const char *config) {
    enum { ZEROS, WITH_NAN, WITH_INFINITY, ORDINARY };
    test_job job = test_job_open(context, problem, config, GM_RANDOM_DATA);
    test_job_verify(&job);
    const gm_dataset *dataset = &job.trial.dataset;
    const gm_buffer *y = &dataset->operands.buffers[GM_Y];
    const size_t start = (size_t)(ORDINARY * y->row_stride * y->element->bytes);
    const size_t bytes = gm_buffer_bytes(y) - start;
    const char *others = (const char *)dataset->data[GM_Y] + start;
    const uint64_t before = gm_hash(GM_HASH_START, others, bytes);
    for (int64_t column = 0; column < y->columns; column++)
        set_value(dataset, ZEROS, column, column % 2 ? 0.0 : -0.0);
    set_value(dataset, WITH_NAN, y->columns - 1, NAN);
    set_value(dataset, WITH_INFINITY, 0, -INFINITY);
    assert_ok(gm_trial_upload(&job.trial, &test_error));
    assert_ok(gm_trial_run(&job.trial, gm_plan_run_enqueue, &(gm_plan_run){job.plan, &job.trial},
                           &test_error));
    assert_int_equal(gm_hash(GM_HASH_START, others, bytes), before);
    for (int64_t token = ZEROS; token <= WITH_NAN; token++)
        for (int64_t column = 0; column < y->columns; column++) {
            const double value =
                gm_decode(y->element, gm_load_code(y->element, dataset->data[GM_Y],
                                                   token * y->row_stride + column));
            assert_true(token == ZEROS ? value == 0 : isnan(value));
        }
    test_job_close(&job);
}
