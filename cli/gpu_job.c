#include "cli/gpu_job.h"

#include <stdio.h>
#include <string.h>

#include "gen/core/band.h"
#include "gen/core/operation.h"

typedef struct gpu_job {
    /* Opened at the first valid shape, so that an invalid one is named even with no GPU. */
    gm_testbed testbed;
    gm_follow_up *follow_up;
    void *user;
} gpu_job;

static gemmill_status refuse_other_gpu(const gm_request *request, const gm_gpu *present,
                                       gemmill_error *error) {
    const gm_gpu part = gm_gpu_part(present, request->sms);
    if ((request->gpu_named && strcmp(request->gpu.name, part.name) != 0) ||
        (request->arch_named && strcmp(request->gpu.arch, present->arch) != 0))
        return gm_invalid(
            error, "the GPU present is the %s (%s), and kernels can run only there; leave out --%s",
            present->name, present->arch, request->gpu_named ? "gpu" : "arch");
    if (request->source_arch && strcmp(request->source_arch, present->arch) != 0)
        return gm_invalid(error,
                          "--source was generated for %s, but the GPU present is the %s (%s)",
                          request->source_arch, present->name, present->arch);
    return GEMMILL_OK;
}

gemmill_status gm_request_take_gpu(gm_request *request, gemmill_error *error) {
    const gm_backend *backend;
    gm_identity identity;
    gm_gpu present;
    GM_TRY(gm_backend_for_device(request->device, &backend, &identity, &present, error));
    GM_TRY(refuse_other_gpu(request, &present, error));
    request->gpu = gm_gpu_part(&present, request->sms);
    fprintf(stderr, "%s, driver for %s %d.%d\n", identity.name, backend->platform,
            identity.version.major, identity.version.minor);
    return GEMMILL_OK;
}

static gemmill_status open_gpu(gm_testbed *testbed, const gm_request *request,
                               gemmill_error *error) {
    GM_TRY(gm_testbed_open(testbed, request->device, error));
    const gemmill_context *context = testbed->context;
    GM_TRY(refuse_other_gpu(request, &context->gpu, error));
    gm_context_share(testbed->context, (gm_sharing){.sms = request->sms, .dependent_launch = true});
    fprintf(stderr, "%s, driver for %s %d.%d", context->identity.name, context->backend->platform,
            context->identity.version.major, context->identity.version.minor);
    if (testbed->peer)
        fprintf(stderr, ", cuBLASLt %d.%d\n", testbed->peer->identity.version.major,
                testbed->peer->identity.version.minor);
    else if (!request->problem.operation || !request->problem.operation->peak)
        fputc('\n', stderr);
    else
        fprintf(stderr, "\ngemmill: warning: there is no peer to compare with: %s\n",
                testbed->no_peer.message);
    return GEMMILL_OK;
}

gemmill_status gm_request_open_testbed(gm_testbed *testbed, const gm_request *request,
                                       gemmill_error *error) {
    GM_TRY(request->emulate ? gm_testbed_emulate(testbed, &request->gpu, error)
                            : open_gpu(testbed, request, error));
    if (request->emulate)
        fprintf(stderr, "%s (%s), emulated on the CPU\n", request->gpu.name, request->gpu.arch);
    gemmill_set_warning_handler(testbed->context, gm_print_warning, NULL);
    gm_context_use_tuning(testbed->context, request->tuning);
    return gm_testbed_time_as_called(testbed, request->as_called, error);
}

void gm_row_check(json_t *row, const gm_check *check) {
    gm_row_integer(row, "compared", check->compared);
    gm_row_real(row, "error", check->relative_error);
    if (check->peer_error >= 0)
        gm_row_real(row, "cublaslt_error", check->peer_error);
}

/* Leaves a trial of random data to follow up, with the routing that was asked for. */
static gemmill_status check_size(const gm_request *request, const gpu_job *self,
                                 const gemmill_plan *plan, gm_size size, gm_trial *trial,
                                 gm_check *check, gemmill_error *error) {
    const bool thorough = !request->no_check && !request->once;
    const bool skews = request->skewed && gm_has_routing(&plan->problem);
    GM_TRY(thorough ? gm_check_plan(plan, size, self->testbed.peer, self->follow_up ? trial : NULL,
                                    check, error)
                    : gm_trial_open(trial, plan->context, &plan->problem, size, GM_RANDOM_DATA,
                                    !request->once, error));
    if (skews)
        GM_TRY(gm_trial_route(trial, GM_SKEWED_ROUTING, error));
    if (request->no_check)
        return gm_trial_run(trial, gm_plan_run_enqueue, &(gm_plan_run){plan, trial}, error);
    return skews || !thorough ? gm_check_trial(plan, trial, NULL, check, error) : GEMMILL_OK;
}

static gemmill_status run_size(gm_job *job, gpu_job *self, const gemmill_plan *plan, gm_size size,
                               gemmill_error *error) {
    const gm_shape shape = gm_shape_of(size);
    const gm_plan_part *part = gm_plan_part_for(plan, size.axis[GM_M]);
    json_t *row = gm_job_row(job, &shape, &part->module->config);
    gm_row_text(row, "chosen_by", gm_chooser_names[part->chooser]);
    gm_trial trial = {0};
    gm_check check = {.peer_error = -1};
    gemmill_status status = check_size(job->request, self, plan, size, &trial, &check, error);
    if (job->request->no_check)
        gm_row_text(row, "status", "unchecked");
    else if (status == GEMMILL_OK || check.wrong)
        gm_row_check(row, &check);
    if (status == GEMMILL_OK && self->follow_up && !job->request->once)
        status = self->follow_up(&self->testbed, plan, &trial, row, self->user, error);
    gm_trial_close(&trial);
    if (status == GEMMILL_OK) {
        gm_report_row(&job->report, row);
        return GEMMILL_OK;
    }
    gm_job_fail_row(job, row, &shape, check.wrong ? "wrong" : "failed", error);
    const gemmill_context *context = self->testbed.context;
    job->hopeless = context->backend->synchronize(context->device, NULL) != GEMMILL_OK;
    return job->hopeless ? gm_fail(error, "after a fault on the GPU, this process cannot go on")
                         : GEMMILL_OK;
}

static gemmill_status run_plan(gm_job *job, gpu_job *self, const gemmill_plan *plan,
                               gemmill_error *error) {
    /* A composite has no parts, and is run at the ends of its range. */
    for (int i = 0; i < gm_max(1, plan->part_count); i++) {
        gm_shape shape = plan->problem.shape;
        if (plan->part_count > 0)
            shape.axis[GM_M] = plan->parts[i].m;
        const gm_size smallest = gm_shape_smallest(&shape);
        const gm_size largest = gm_shape_largest(&shape);
        GM_TRY(run_size(job, self, plan, smallest, error));
        if (memcmp(&smallest, &largest, sizeof largest) != 0)
            GM_TRY(run_size(job, self, plan, largest, error));
    }
    return GEMMILL_OK;
}

static gemmill_status run_shape(gm_job *job, const gm_problem *problem, void *user,
                                gemmill_error *error) {
    gpu_job *self = user;
    const gm_request *request = job->request;
    if (!self->testbed.context) {
        GM_TRY(gm_check_choice(problem, &request->gpu, &request->pins, error));
        job->hopeless = gm_request_open_testbed(&self->testbed, request, error) != GEMMILL_OK;
        if (job->hopeless)
            return error->status;
    }
    gemmill_context *context = self->testbed.context;
    gemmill_plan *plan;
    gm_problem planned = *problem;
    gm_extent *m = &planned.shape.axis[GM_M];
    const bool widens = request->as_called && !m->ranged && m->high > 0;
    if (widens)
        *m = gm_band_of(m->high).m;
    gemmill_status status =
        gemmill_plan_create(context, gm_problem_text(&planned).text, request->config, &plan, error);
    if (status == GEMMILL_FAILED)
        job->hopeless = gm_builder_can_compile(&context->builder, NULL) != GEMMILL_OK;
    GM_TRY(status);
    status = widens ? run_size(job, self, plan, gm_shape_largest(&problem->shape), error)
                    : run_plan(job, self, plan, error);
    gemmill_plan_destroy(plan);
    return status;
}

gemmill_status gm_gpu_job_run(const gm_request *request, const gm_column *columns,
                              gm_follow_up *follow_up, void *user) {
    gpu_job self = {.follow_up = follow_up, .user = user};
    const gemmill_status status = gm_job_run(request, columns, run_shape, &self);
    gm_testbed_close(&self.testbed);
    return status;
}
