#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

#include "gen/core/text.h"
#include "gen/operations.h"
#include "harness/check.h"
#include "harness/verify.h"
#include "tests/gpu/checks.h"
#include "tests/support/job.h"

enum { MOST_CONFIGS = 8, MOST_SIZES = MOST_CONFIGS * GM_MAX_BAND_CELLS * (3 + GM_AXES) };

/* Plans of one problem, and the sizes at which any of them is to be verified. */
typedef struct plan_set {
    gemmill_plan *plans[MOST_CONFIGS];
    gm_size sizes[MOST_SIZES];
    int plan_count, size_count;
} plan_set;

static void add_size(plan_set *self, gm_size size) {
    for (int i = 0; i < self->size_count; i++)
        if (memcmp(&self->sizes[i], &size, sizeof size) == 0)
            return;
    self->sizes[self->size_count++] = size;
}

static void add_sizes(plan_set *self, const gm_shape *shape) {
    gm_size middle;
    for (int axis = 0; axis < GM_AXES; axis++) {
        gm_size corner = gm_shape_largest(shape);
        corner.axis[axis] = shape->axis[axis].low;
        middle.axis[axis] = (shape->axis[axis].low + shape->axis[axis].high) / 2;
        add_size(self, corner);
    }
    add_size(self, middle);
    add_size(self, gm_shape_smallest(shape));
    add_size(self, gm_shape_largest(shape));
}

static void add_plan(plan_set *self, gemmill_context *context, const gm_problem *problem,
                     const char *config) {
    assert_true(self->plan_count < MOST_CONFIGS);
    gemmill_plan *plan;
    assert_ok(gm_plan_create(context, problem, config, &plan, &test_error));
    self->plans[self->plan_count++] = plan;
    if (plan->stages)
        add_sizes(self, &problem->shape);
    for (int i = 0; i < plan->part_count; i++) {
        gm_shape shape = problem->shape;
        shape.axis[GM_M] = plan->parts[i].m;
        add_sizes(self, &shape);
    }
}

static const gm_module *module_for(const gemmill_plan *plan, const gm_trial *trial) {
    return gm_plan_part_for(plan, trial->dataset.operands.size.axis[GM_M])->module;
}

static gemmill_status blame(const gemmill_plan *plan, const gm_trial *trial) {
    const gm_shape shape = gm_shape_of(trial->dataset.operands.size);
    return gm_fail(&test_error, "%s with %s: %s", gm_shape_text(&shape).text,
                   module_for(plan, trial)->config_text.text, test_error.message);
}

static int common_divisor(int a, int b) {
    while (b != 0) {
        const int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* One sample reaches every tile of every plan. */
static gemmill_status verify_gemms(const plan_set *self, gm_trial *trial) {
    int tile[2] = {0, 0};
    for (int i = 0; i < self->plan_count; i++)
        for (int side = GM_M; side <= GM_N; side++)
            tile[side] =
                common_divisor(tile[side], module_for(self->plans[i], trial)->config.tile[side]);
    gm_sample sample;
    GM_TRY(gm_sample_create(&sample, &trial->dataset, tile, &test_error));
    gemmill_status status = GEMMILL_OK;
    for (int i = 0; i < self->plan_count && status == GEMMILL_OK; i++) {
        gm_plan_run run = {self->plans[i], trial};
        if (gm_trial_run(trial, gm_plan_run_enqueue, &run, &test_error) != GEMMILL_OK ||
            gm_verify_sample(&trial->dataset, &sample, &test_error) != GEMMILL_OK)
            status = blame(self->plans[i], trial);
    }
    free(sample.probes);
    return status;
}

static gemmill_status verify_each(const plan_set *self, gm_trial *trial) {
    gm_check check;
    for (int i = 0; i < self->plan_count; i++)
        if (gm_check_trial_fully(self->plans[i], trial, NULL, &check, &test_error) != GEMMILL_OK ||
            (trial->dataset.kind == GM_EXACT_DATA &&
             gm_check_routings(self->plans[i], trial, &check, &test_error) != GEMMILL_OK))
            return blame(self->plans[i], trial);
    return GEMMILL_OK;
}

/* The reference's results may need as much of the host again. */
static bool fits(const gemmill_context *context, const gm_problem *problem) {
    size_t free_bytes;
    assert_ok(context->backend->free_memory(context->device, &free_bytes, &test_error));
    const uint64_t bytes =
        gm_dataset_bytes(problem, gm_shape_largest(&problem->shape), GM_EXACT_DATA);
    return bytes + bytes / 2 < free_bytes && 4 * bytes < gm_host_bytes();
}

static void check_kinds(gemmill_context *context, const char *text, const char *configs,
                        gm_data_kind first, gm_data_kind last) {
    const gm_problem problem = test_problem_of(text);
    if (!fits(context, &problem))
        skip();
    plan_set self = {0};
    do {
        gm_label config = {""};
        gm_append(config.text, sizeof config.text, "%.*s", (int)strcspn(configs, " "), configs);
        add_plan(&self, context, &problem, config.text);
        configs += strlen(config.text);
    } while (*configs++);
    for (int i = 0; i < self.size_count; i++) {
        for (gm_data_kind kind = first; kind <= last; kind++) {
            gm_trial trial;
            assert_ok(
                gm_trial_open(&trial, context, &problem, self.sizes[i], kind, false, &test_error));
            const bool shares_sample = problem.operation == &gm_gemm_op && !problem.fusion.add &&
                                       !problem.fusion.out_format && !problem.groups.count;
            const gemmill_status status =
                (shares_sample ? verify_gemms : verify_each)(&self, &trial);
            gm_trial_close(&trial);
            assert_ok(status);
        }
    }
    for (int i = 0; i < self.plan_count; i++)
        gemmill_plan_destroy(self.plans[i]);
}

void test_check_both(gemmill_context *context, const char *problem, const char *config) {
    check_kinds(context, problem, config, GM_EXACT_DATA, GM_RANDOM_DATA);
}

void test_check_exact(gemmill_context *context, const char *problem, const char *config) {
    check_kinds(context, problem, config, GM_EXACT_DATA, GM_EXACT_DATA);
}

void test_check_random(gemmill_context *context, const char *problem, const char *config) {
    check_kinds(context, problem, config, GM_RANDOM_DATA, GM_RANDOM_DATA);
}

void test_check_positive(gemmill_context *context, const char *problem, const char *config) {
    check_kinds(context, problem, config, GM_POSITIVE_DATA, GM_POSITIVE_DATA);
}

/* Where two codes share a byte, the second is zero. An infinity under block scales may become NaN,
 * so those formats get none. */
static void plant_special_values(const gm_dataset *dataset, gm_buffer_id id,
                                 const gm_format *format) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const gm_element *element = buffer->element;
    const uint32_t rows[] = {0, gm_encode(element, -0.0), (1U << element->mantissa_bits) - 1};
    const int64_t stride = buffer->row_stride;
    for (int64_t row = 0; row < (int64_t)GM_COUNT(rows); row++)
        for (int64_t column = 0; column < buffer->columns; column++)
            gm_store_code(element, dataset->data[id], row * stride + column, rows[row]);
    if (element->specials != GM_NO_SPECIALS)
        gm_store_code(element, dataset->data[id], 4 * stride + 37, gm_encode(element, NAN));
    if (element->specials == GM_IEEE_SPECIALS && format->scaling <= GM_PER_ROW)
        gm_store_code(element, dataset->data[id], 5 * stride + 22, gm_encode(element, -INFINITY));
}

void test_check_special_values(gemmill_context *context, const char *problem, const char *config) {
    test_job job = test_job_open(context, problem, config, GM_RANDOM_DATA);
    test_job_verify(&job);
    const gm_dataset *dataset = &job.trial.dataset;
    plant_special_values(dataset, GM_A, dataset->problem.a);
    plant_special_values(dataset, GM_B, dataset->problem.b);
    test_job_verify(&job);
    test_job_close(&job);
}
