/* Running a cast's kernel on chosen values, on a GPU or in the emulator. */
#ifndef GM_TEST_CAST_RUN_H
#define GM_TEST_CAST_RUN_H

#include "tests/support/test.h"

#include <stdlib.h>

#include "gen/operations.h"
#include "harness/check.h"
#include "reference/element.h"

static inline void replace_input(const gm_trial *trial, gm_buffer_id id, const void *values) {
    const gm_dataset *dataset = &trial->dataset;
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const int64_t bytes = buffer->element->bytes;
    for (int64_t row = 0; row < buffer->rows; row++)
        memcpy((char *)dataset->data[id] + row * buffer->row_stride * bytes,
               (const char *)values + row * buffer->columns * bytes,
               (size_t)(buffer->columns * bytes));
    assert_ok(trial->context->backend->upload(
        trial->context->device, trial->arena + trial->block_at[id], dataset->blocks[id],
        dataset->block_bytes[id], &test_error));
}

/* Casts the dense `values`, and compares with the reference. A given scale is 1. */
static inline void check_values(gemmill_context *context, const char *problem, int64_t rows,
                                int64_t columns, const void *values) {
    gemmill_plan *plan;
    gm_trial trial;
    gm_check check;
    assert_ok(gemmill_plan_create(context, problem, NULL, &plan, &test_error));
    assert_ok(gm_trial_open(&trial, context, &plan->problem,
                            (gm_size){{rows, columns, GM_NO_EXTENT}}, GM_RANDOM_DATA, false,
                            &test_error));
    replace_input(&trial, GM_X, values);
    if (plan->problem.cast.given_scale)
        replace_input(&trial, GM_TENSOR_SCALE, &(float){1});
    const gemmill_status status = gm_check_trial(plan, &trial, NULL, &check, &test_error);
    gm_trial_close(&trial);
    gemmill_plan_destroy(plan);
    if (status != GEMMILL_OK)
        assert_ok(
            gm_fail(&test_error, "%s on %s: %s", problem, context->gpu.arch, test_error.message));
}

/* Every 16-bit value. Each stands beside the element's largest, so that those within its range
 * meet a scale of 1, and every one of its roundings. */
static inline void check_every_value(gemmill_context *context, const char *options) {
    enum { ROWS = 512, COLUMNS = 256 };
    static uint16_t values[ROWS * COLUMNS];
    for (int wide = GM_BF16; wide <= GM_FP16; wide++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text, "op=cast,rows=%d,cols=%d,in=%s,%s", ROWS, COLUMNS,
                  gm_elements[wide].name, options);
        gm_problem problem;
        assert_ok(gm_problem_parse(text.text, &problem, &test_error));
        const uint32_t largest =
            gm_encode(&gm_elements[wide], gm_largest(problem.cast.format->element));
        for (uint32_t i = 0; i < ROWS * COLUMNS; i++)
            values[i] = (uint16_t)((i + i / COLUMNS) % 2 ? largest : i / 2);
        check_values(context, text.text, ROWS, COLUMNS, values);
    }
}

/* One for each way in which an element is encoded. */
static const char *const every_encoding[] = {"format=fp8-tensor,given-scale=1",
                                             "format=fp8-tensor-e5m2,given-scale=1",
                                             "format=fp8-tensor-fnuz,given-scale=1",
                                             "format=fp8-1x128-fnuz",
                                             "format=int8-row",
                                             "format=mxfp8,rounding=floor,both=1",
                                             "format=mxfp6-e2m3,rounding=even",
                                             "format=mxfp6-e3m2,rounding=ceil",
                                             "format=mxfp4,both=1",
                                             "format=int4-g32,scale-dtype=fp16",
                                             "format=int4-g32-zp"};

#endif
