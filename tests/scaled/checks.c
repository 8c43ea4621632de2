#include "tests/support/test.h"

#include <math.h>

#include "reference/operand.h"
#include "tests/scaled/checks.h"
#include "tests/support/job.h"

static gm_operand operand_of(const test_job *self, gm_buffer_id id) {
    const gm_dataset *dataset = &self->trial.dataset;
    return gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, id);
}

static double value_at(const test_job *self, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &self->trial.dataset.operands.buffers[id];
    return gm_decode(buffer->element, gm_load_code(buffer->element, self->trial.dataset.data[id],
                                                   row * buffer->row_stride + column));
}

static void set_scale(const test_job *self, gm_buffer_id id, int64_t row, int64_t column,
                      uint32_t code) {
    const gm_operand operand = operand_of(self, id);
    gm_store_code(operand.format->scale, self->trial.dataset.data[gm_scales_of(id)],
                  gm_operand_scale_index(&operand, row, column), code);
}

/* The last row's last scale, which kernels repeat past the edges, and a code in row 2. */
static void plant_nans(const test_job *self, gm_buffer_id id) {
    const gm_operand operand = operand_of(self, id);
    const gm_element *element = operand.format->element;
    const gm_element *scale = operand.format->scale;
    if (scale)
        set_scale(self, id, operand.codes.rows - 1, operand.k - 1, gm_encode(scale, NAN));
    if (element->specials != GM_NO_SPECIALS)
        gm_store_code(element, self->trial.dataset.data[id], 2 * operand.codes.row_stride + 37,
                      gm_encode(element, NAN));
}

static bool row_has_nan(const gm_operand *operand, int64_t row) {
    const int64_t block = operand->format->block_rows;
    return (row == 2 && operand->format->element->specials != GM_NO_SPECIALS) ||
           (block && row / block == (operand->codes.rows - 1) / block);
}

void test_check_nans(gemmill_context *context, const char *problem, const char *config) {
    test_job self = test_job_open(context, problem, config, GM_EXACT_DATA);
    plant_nans(&self, GM_A);
    plant_nans(&self, GM_B);
    test_job_verify(&self);
    const gm_operand a = operand_of(&self, GM_A);
    const gm_operand b = operand_of(&self, GM_B);
    for (int64_t row = 0; row < a.codes.rows; row++)
        for (int64_t column = 0; column < b.codes.rows; column++)
            assert_int_equal(isnan(value_at(&self, GM_D, row, column)) != 0,
                             row_has_nan(&a, row) || row_has_nan(&b, column));
    test_job_close(&self);
}

static void set_row_scales(const test_job *self, gm_buffer_id id, int64_t row, uint32_t byte) {
    const gm_operand operand = operand_of(self, id);
    for (int64_t column = 0; column < operand.k; column += operand.format->block_columns)
        set_scale(self, id, row, column, byte);
}

/* Leaves a row of zeros but for one code, so that no sum overflows. */
static void set_row_codes(const test_job *self, gm_buffer_id id, int64_t row, double value) {
    const gm_buffer *buffer = &self->trial.dataset.operands.buffers[id];
    for (int64_t column = 0; column < buffer->columns; column++)
        gm_store_code(buffer->element, self->trial.dataset.data[id],
                      row * buffer->row_stride + column,
                      column == 0 ? gm_encode(buffer->element, value) : 0);
    const gm_operand operand = operand_of(self, id);
    if (operand.packing) {
        uint8_t *codes = (uint8_t *)self->trial.dataset.data[id] + row * buffer->row_stride;
        gm_shuffle shuffle;
        gm_shuffle_init(&shuffle, operand.packing, GM_TO_PACKED);
        gm_pack_row(&shuffle, codes, operand.k, codes);
    }
}

/* Rows 0 to 3 of the operand get those scales. The other has zeros and ones, so the results stay
 * within fp32, and exact. 0 and 254 lie outside the promised range, but a code of 1 fits there. */
static void check_extremes_of(test_job *self, gm_buffer_id id, gm_buffer_id other) {
    /* From 129 on, the Hopper kernel takes another path for fp4. */
    static const uint32_t bytes[] = {0, 3, 246, 254, 128, 129};
    const gm_element *element = operand_of(self, id).format->element;
    const double largest = fmin(gm_largest(element), 448);
    const double values[] = {1,      -fmax(gm_decode(element, 1), 0x1p-9), largest, -1, -largest,
                             largest};
    for (int64_t row = 0; row < (int64_t)GM_COUNT(bytes); row++) {
        set_row_scales(self, id, row, bytes[row]);
        set_row_codes(self, id, row, values[row]);
    }
    const gm_operand partner = operand_of(self, other);
    for (int64_t row = 0; row < partner.codes.rows; row++) {
        set_row_codes(self, other, row, 1);
        if (partner.format->scaling == GM_MICROSCALED)
            set_row_scales(self, other, row, 127);
    }
    test_job_verify(self);
    const bool of_a = id == GM_A;
    for (int64_t row = 0; row < (int64_t)GM_COUNT(bytes); row++)
        assert_true(value_at(self, GM_D, of_a ? row : 0, of_a ? 0 : row) ==
                    ldexp(values[row], (int)bytes[row] - 127));
}

void test_check_extreme_scales(gemmill_context *context, const char *problem, const char *config) {
    static const gm_buffer_id ids[] = {GM_A, GM_B};
    for (size_t i = 0; i < GM_COUNT(ids); i++) {
        test_job self = test_job_open(context, problem, config, GM_EXACT_DATA);
        if (operand_of(&self, ids[i]).format->scaling == GM_MICROSCALED)
            check_extremes_of(&self, ids[i], ids[1 - i]);
        test_job_close(&self);
    }
}

/* As a caller would pass it on: the two buffers must agree in all but their strides. */
static void hand_over(const test_job *from, gm_buffer_id from_id, const test_job *to,
                      gm_buffer_id to_id) {
    const gm_buffer *source = &from->trial.dataset.operands.buffers[from_id];
    const gm_buffer *target = &to->trial.dataset.operands.buffers[to_id];
    assert_ptr_equal(source->element, target->element);
    assert_ptr_equal(source->tag, target->tag);
    assert_int_equal(source->rows, target->rows);
    assert_int_equal(source->columns, target->columns);
    for (int64_t row = 0; row < source->rows; row++)
        for (int64_t column = 0; column < source->columns; column++)
            gm_store_code(target->element, to->trial.dataset.data[to_id],
                          row * target->row_stride + column * target->column_stride,
                          gm_load_code(source->element, from->trial.dataset.data[from_id],
                                       row * source->row_stride + column * source->column_stride));
}

static test_job run_on_matrix(gemmill_context *context, const gm_problem *gemm,
                              const char *operation, const gm_format *format, gm_axis rows) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "%s=%s,rows=%d,cols=%d,scale-layout=%s", operation,
              format->name, (int)gemm->shape.axis[rows].high, (int)gemm->shape.axis[GM_K].high,
              gm_scale_layout_names[gm_has_byte_scales(format) ? gemm->scale_layout : 0]);
    return test_job_open(context, text.text, NULL, GM_RANDOM_DATA);
}

static test_job cast_operand(gemmill_context *context, const gm_problem *gemm,
                             const gm_format *format, gm_axis rows) {
    test_job cast = run_on_matrix(context, gemm, "op=cast,format", format, rows);
    test_job_verify(&cast);
    return cast;
}

static void hand_over_weights(gemmill_context *context, const test_job *cast,
                              const test_job *gemm) {
    const gm_problem *problem = &gemm->plan->problem;
    if (problem->mx != GM_FOLDED) {
        hand_over(cast, GM_Q, gemm, GM_B);
        hand_over(cast, GM_Q_SCALE, gemm, GM_B_SCALE);
        if (problem->b->scaling == GM_TWO_LEVEL)
            hand_over(cast, GM_TENSOR_SCALE, gemm, GM_B_TENSOR_SCALE);
        return;
    }
    test_job pack = run_on_matrix(context, problem, "op=pack,mx=folded,b", problem->b, GM_N);
    hand_over(cast, GM_Q, &pack, GM_Q);
    hand_over(cast, GM_Q_SCALE, &pack, GM_Q_SCALE);
    test_job_verify(&pack);
    hand_over(&pack, GM_B, gemm, GM_B);
    hand_over(&pack, GM_B_SCALE, gemm, GM_B_SCALE);
    test_job_close(&pack);
}

static double error_against_wide(const test_job *gemm, const test_job *a, gm_buffer_id a_id,
                                 const test_job *b) {
    const int64_t *size = gemm->trial.dataset.operands.size.axis;
    double errors = 0;
    double values = 0;
    for (int64_t i = 0; i < size[GM_M] * size[GM_N]; i++) {
        const int64_t row = i / size[GM_N];
        const int64_t column = i % size[GM_N];
        double sum = 0;
        for (int64_t k = 0; k < size[GM_K]; k++)
            sum += value_at(a, a_id, row, k) * value_at(b, GM_X, column, k);
        errors += pow(value_at(gemm, GM_D, row, column) - sum, 2);
        values += sum * sum;
    }
    return sqrt(errors / values);
}

void test_check_after_casts(gemmill_context *context, const char *problem, const char *config) {
    test_job gemm = test_job_open(context, problem, config, GM_RANDOM_DATA);
    const gm_problem *wanted = &gemm.plan->problem;
    const bool casts_a = wanted->a->scaling != GM_UNSCALED;
    test_job a = casts_a ? cast_operand(context, wanted, wanted->a, GM_M) : gemm;
    if (casts_a) {
        hand_over(&a, GM_Q, &gemm, GM_A);
        hand_over(&a, GM_Q_SCALE, &gemm, GM_A_SCALE);
    }
    test_job b = cast_operand(context, wanted, wanted->b, GM_N);
    hand_over_weights(context, &b, &gemm);
    test_job_verify(&gemm);
    /* Rounding moves an element by about a quarter of its last bit, on average. */
    const double allowed = ldexp(0.35, -wanted->a->element->mantissa_bits) +
                           ldexp(0.35, -wanted->b->element->mantissa_bits);
    assert_true(error_against_wide(&gemm, &a, casts_a ? GM_X : GM_A, &b) < allowed);
    if (casts_a)
        test_job_close(&a);
    test_job_close(&b);
    test_job_close(&gemm);
}

/* A trial poisons the workspace; this leaves large finite numbers there instead. */
static gemmill_status launch_on_other_dirt(void *stream, int index, void *user,
                                           gemmill_error *error) {
    const gm_plan_run *run = user;
    const gemmill_context *context = run->trial->context;
    const gm_operands operands = gm_trial_operands(run->trial, index);
    const gm_buffer *workspace = &operands.buffers[GM_WORKSPACE];
    GM_TRY(context->backend->fill(context->device, workspace->address, 0x77,
                                  gm_buffer_bytes(workspace), error));
    return gm_plan_run_enqueue(stream, index, user, error);
}

void test_check_workspace(gemmill_context *context, const char *problem, const char *config) {
    test_job self = test_job_open(context, problem, config, GM_RANDOM_DATA);
    const gm_dataset *dataset = &self.trial.dataset;
    test_job_verify(&self);
    const uint64_t bits = gm_hash(GM_HASH_START, dataset->blocks[GM_D], dataset->block_bytes[GM_D]);
    gm_plan_run run = {self.plan, &self.trial};
    assert_ok(gm_trial_run(&self.trial, launch_on_other_dirt, &run, &test_error));
    assert_int_equal(bits,
                     gm_hash(GM_HASH_START, dataset->blocks[GM_D], dataset->block_bytes[GM_D]));

    gm_operands operands = gm_trial_operands(&self.trial, 0);
    const gm_workspace *needed = &self.plan->parts[0].module->launch.workspace;
    operands.buffers[GM_WORKSPACE].columns = gm_workspace_at(needed, operands.size).columns - 1;
    assert_error(gm_plan_launch_on(self.plan, &operands, NULL, &test_error), GEMMILL_INVALID,
                 "'workspace' is 1x");
    operands.buffers[GM_WORKSPACE].element = NULL;
    assert_error(gm_plan_launch_on(self.plan, &operands, NULL, &test_error), GEMMILL_INVALID,
                 "'workspace' is missing");
    test_job_close(&self);
}
