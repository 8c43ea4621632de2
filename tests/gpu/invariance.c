#include "tests/support/test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "harness/emulator/emulator.h"
#include "tests/gpu/invariance.h"
#include "tests/support/job.h"

/* Waiting for a shared GPU is slow, so results gather in room for this many of the largest. */
enum { LARGEST_BATCHES = 32, SIZES_OF_A_SAMPLE = 4 };

/* The results are in fp32, so that no difference is rounded away. */
#define KIND(keys) keys ",out=fp32,bias=1,batch-invariant=1"
const char *const test_invariant_kinds[] = {KIND("a=bf16,b=bf16"),
                                            KIND("a=fp8-row,b=fp8-row"),
                                            KIND("a=fp8-tensor-e5m2,b=fp8-row,accum=fast"),
                                            KIND("a=int8-row,b=int8-row"),
                                            KIND("a=fp8-1x128,b=fp8-128x128"),
                                            KIND("a=bf16,b=nvfp4"),
                                            KIND("a=mxfp8,b=mxfp4"),
                                            KIND("a=mxfp8,b=mxfp8,mx=folded"),
                                            KIND("a=bf16,b=int4-g128-zp,packed=1"),
                                            KIND("a=fp8-row,b=mxfp4,packed=1"),
                                            KIND("a=fp8-row,b=fp8-row,sparse=1"),
                                            KIND("a=bf16,b=bf16,sparse=1"),
                                            NULL};

typedef struct comparison {
    test_job largest;
    int64_t most; /* its M */
    size_t row_bytes;
    uint64_t results; /* on the device */
    unsigned char *found;
    struct origin {
        int64_t row, m; /* in the largest batch, and the size of the batch that computed it */
    } * origins;        /* of each row of `results` */
    int64_t used;       /* rows */
    uint64_t seed;
} comparison;

static gemmill_status compare_results(comparison *self, const gemmill_plan *plan,
                                      gemmill_error *error) {
    const gemmill_context *context = plan->context;
    const unsigned char *expected = self->largest.trial.dataset.data[GM_D];
    const size_t bytes = (size_t)self->used * self->row_bytes;
    GM_TRY(context->backend->synchronize(context->device, error));
    GM_TRY(context->backend->download(context->device, self->found, self->results, bytes, error));
    for (int64_t i = 0; i < self->used; i++) {
        const struct origin *origin = &self->origins[i];
        if (memcmp(self->found + (size_t)i * self->row_bytes,
                   expected + (size_t)origin->row * self->row_bytes, self->row_bytes) != 0)
            return gm_fail(
                error, "%s: row %" PRId64 " has other bits at m=%" PRId64 " with %s than with %s",
                plan->text.text, origin->row, origin->m,
                gm_plan_part_for(plan, origin->m)->module->config_text.text,
                self->largest.plan->parts->module->config_text.text);
    }
    self->used = 0;
    return context->backend->fill(context->device, self->results, GM_POISON, bytes, error);
}

static void take_rows(gm_buffer *buffer, int64_t first, int64_t count) {
    buffer->address += (uint64_t)(first * buffer->row_stride * buffer->element->bytes);
    buffer->rows = count;
}

/* Its rows begin anywhere in the largest batch. */
static gemmill_status launch_batch(comparison *self, const gemmill_plan *plan, int64_t m,
                                   gemmill_error *error) {
    if (self->used + m > LARGEST_BATCHES * self->most)
        GM_TRY(compare_results(self, plan, error));
    const int64_t first = test_random(&self->seed, 0, self->most - m);
    gm_operands operands = gm_trial_operands(&self->largest.trial, 0);
    operands.size.axis[GM_M] = m;
    take_rows(&operands.buffers[GM_A], first, m);
    if (operands.buffers[GM_A_SCALE].rows == self->most)
        take_rows(&operands.buffers[GM_A_SCALE], first, m);
    operands.buffers[GM_D].address = self->results;
    take_rows(&operands.buffers[GM_D], self->used, m);
    for (int64_t row = first; row < first + m; row++)
        self->origins[self->used++] = (struct origin){row, m};
    if (plan->context->backend == &gm_emulator_backend)
        gm_emulator_confine(plan->context->device, &operands);
    return gm_plan_launch_on(plan, &operands, NULL, error);
}

/* At that many sizes of the problem's range, or at every one if it has no more. */
static gemmill_status compare_plan(comparison *self, const gm_problem *problem, const char *config,
                                   int64_t sizes, gemmill_error *error) {
    gemmill_plan *plan;
    GM_TRY(gm_plan_create(self->largest.plan->context, problem, config, &plan, error));
    const int64_t high = problem->shape.axis[GM_M].high;
    gemmill_status status = GEMMILL_OK;
    for (int64_t i = 1; i <= sizes && status == GEMMILL_OK; i++)
        status =
            launch_batch(self, plan, sizes == high ? i : test_random(&self->seed, 1, high), error);
    if (status == GEMMILL_OK)
        status = compare_results(self, plan, error);
    gemmill_plan_destroy(plan);
    return status;
}

/* They are swapped and not by turns, where the problem allows both. */
static gemmill_status compare_samples(comparison *self, const gm_problem *problem, int samples,
                                      gemmill_error *error) {
    gm_ranking ranking;
    GM_TRY(gm_rank(problem, &self->largest.plan->context->gpu, &(gm_pins){0}, &ranking, error));
    gemmill_status status = GEMMILL_OK;
    for (int sample = 0; sample < samples && status == GEMMILL_OK; sample++) {
        const gm_config *config = NULL;
        for (int tries = 0; tries < 100 && (!config || config->swap != sample % 2); tries++)
            config = &ranking.items[test_random(&self->seed, 0, (int64_t)ranking.count - 1)].config;
        status = compare_plan(self, problem, gm_config_text(config).text, SIZES_OF_A_SAMPLE, error);
    }
    free(ranking.items);
    return status;
}

static gemmill_status compare_plans(comparison *self, gm_problem problem, int samples,
                                    gemmill_error *error) {
    GM_TRY(compare_plan(self, &problem, NULL, self->most, error));
    GM_TRY(compare_samples(self, &problem, samples, error));
    problem.shape.axis[GM_M] = (gm_extent){1, 1, false};
    return compare_plan(self, &problem, NULL, SIZES_OF_A_SAMPLE, error);
}

gemmill_status test_compare_batches(gemmill_context *context, const char *problem,
                                    const char *config, int samples, gemmill_error *error) {
    const gm_problem ranged = test_problem_of(problem);
    gm_problem fixed = ranged;
    fixed.shape = gm_shape_of(gm_shape_largest(&ranged.shape));
    comparison self = {test_job_open(context, gm_problem_text(&fixed).text, config, GM_RANDOM_DATA),
                       .most = fixed.shape.axis[GM_M].high,
                       .seed = gm_hash(GM_HASH_START, problem, strlen(problem))};
    test_job_verify(&self.largest);
    const size_t rows = LARGEST_BATCHES * (size_t)self.most;
    self.row_bytes = (size_t)(fixed.shape.axis[GM_N].high * fixed.out->bytes);
    self.found = gm_poisoned_block(rows * self.row_bytes);
    self.origins = calloc(rows, sizeof *self.origins);
    assert_true(self.found && self.origins);
    assert_ok(context->backend->allocate(context->device, rows * self.row_bytes, &self.results,
                                         &test_error));
    assert_ok(context->backend->fill(context->device, self.results, GM_POISON,
                                     rows * self.row_bytes, &test_error));
    const gemmill_status status = compare_plans(&self, ranged, samples, error);
    context->backend->release(context->device, self.results);
    free(self.origins);
    free(self.found);
    test_job_close(&self.largest);
    return status;
}
