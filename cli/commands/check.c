/* gemmill check: run against the reference. */
#include <string.h>

#include "cli/gpu_job.h"
#include "cli/variants.h"
#include "harness/tune/worker.h"

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    {.key = "compared", .heading = "compared", .width = 8},
    {.key = "error", .heading = "error", .width = 8, .decimals = -2},
    {.key = "cublaslt_error", .heading = "cuBLASLt", .width = 8, .decimals = -2},
    GM_TRAILING_COLUMNS,
};

/* An edited source runs in the emulator, or else in a worker, where it may hang or fault. */
typedef struct checker {
    gm_testbed emulator;
    gm_worker worker;
} checker;

static void emulate(checker *self, const gm_request *request, const gm_kernel *kernel, gm_size size,
                    gm_outcome *outcome) {
    const gemmill_status status =
        gm_check_source(self->emulator.context, kernel, request->source.data, size, &outcome->check,
                        &outcome->error);
    outcome->verdict = status == GEMMILL_OK   ? GM_PASSED
                       : outcome->check.wrong ? GM_WRONG
                                              : GM_DID_NOT_RUN;
}

static gemmill_status check_size(gm_job *job, checker *self, gm_variant variant,
                                 const gm_build *build, gm_size size, gemmill_error *error) {
    const gm_kernel *kernel = &variant.selection.kernel;
    variant.shape = gm_shape_of(size);
    gm_outcome outcome = {0};
    if (build)
        gm_worker_run(&self->worker, &kernel->problem,
                      &(gm_order){.work = GM_CHECK, .shape = variant.shape}, &build, 1, &outcome);
    else
        emulate(self, job->request, kernel, size, &outcome);
    *error = outcome.error;
    job->hopeless = outcome.verdict == GM_NO_GPU;
    if (job->hopeless)
        return error->status;
    json_t *row = gm_variant_row(job, &variant);
    if (outcome.verdict <= GM_WRONG)
        gm_row_check(row, &outcome.check);
    if (outcome.verdict == GM_PASSED)
        gm_report_row(&job->report, row);
    else
        gm_job_fail_row(job, row, &variant.shape, gm_verdict_name(outcome.verdict), error);
    return GEMMILL_OK;
}

/* A range is checked at both ends. `build` is NULL in the emulator. */
static gemmill_status check_variant(gm_job *job, const gm_variant *variant, const gm_build *build,
                                    void *self, gemmill_error *error) {
    const gm_size smallest = gm_shape_smallest(&variant->shape);
    const gm_size largest = gm_shape_largest(&variant->shape);
    if (memcmp(&smallest, &largest, sizeof largest) != 0)
        GM_TRY(check_size(job, self, *variant, build, smallest, error));
    return check_size(job, self, *variant, build, largest, error);
}

static gemmill_status check_in_emulator(const gm_request *request) {
    checker self = {0};
    gemmill_error error;
    if (gm_request_open_testbed(&self.emulator, request, &error) != GEMMILL_OK)
        return gm_complain(&error);
    gm_job job;
    gm_job_begin(&job, request, columns);
    gm_variants variants = {.request = request};
    for (gm_variant each; gm_variants_next(&variants, &each);) {
        if (each.error.status == GEMMILL_OK)
            check_variant(&job, &each, NULL, &self, &error);
        else
            gm_variant_fail(&job, &each, &each.error);
    }
    gm_testbed_close(&self.emulator);
    return job.status;
}

static gemmill_status check_in_worker(const gm_request *request) {
    gm_request on_gpu = *request;
    gemmill_error error;
    if (gm_request_take_gpu(&on_gpu, &error) != GEMMILL_OK)
        return gm_complain(&error);
    gm_job job;
    gm_job_begin(&job, &on_gpu, columns);
    checker self = {.worker = {.device = request->device, .sms = request->sms}};
    const gemmill_status status = gm_variants_build(&job, false, false, check_variant, &self);
    gm_worker_stop(&self.worker);
    return status;
}

gemmill_status gm_run_check(const gm_request *request) {
    if (!request->source.data)
        return gm_gpu_job_run(request, columns, NULL, NULL);
    return request->emulate ? check_in_emulator(request) : check_in_worker(request);
}
