#include "tests/support/job.h"

#include <stdlib.h>
#include <string.h>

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
    test_job_judge(&job);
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
