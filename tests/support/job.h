/* A plan with data for its largest size, on a GPU or in the emulator. */
#ifndef GM_TEST_JOB_H
#define GM_TEST_JOB_H

#include "tests/support/test.h"

#include "harness/check.h"

typedef struct test_job {
    gemmill_plan *plan;
    gm_trial trial;
} test_job;

/* The text is read by test_problem_of. */
static inline test_job test_job_open(gemmill_context *context, const char *problem,
                                     const char *config, gm_data_kind kind) {
    const gm_problem parsed = test_problem_of(problem);
    test_job job;
    assert_ok(gm_plan_create(context, &parsed, config, &job.plan, &test_error));
    assert_ok(gm_trial_open(&job.trial, context, &parsed, gm_shape_largest(&parsed.shape), kind,
                            false, &test_error));
    return job;
}

/* Runs on the dataset's inputs as they are now, and wants a right result. */
static inline void test_job_verify(test_job *job) {
    gm_check check;
    assert_ok(gm_trial_upload(&job->trial, &test_error));
    if (gm_check_trial(job->plan, &job->trial, NULL, &check, &test_error) != GEMMILL_OK)
        assert_ok(gm_fail(&test_error, "%s on %s: %s", job->plan->text.text,
                          job->trial.context->gpu.arch, test_error.message));
}

static inline void test_job_close(test_job *job) {
    gm_trial_close(&job->trial);
    gemmill_plan_destroy(job->plan);
}

#endif
