#include "cli/commands/quantize/gpu.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/report.h"
#include "gen/operations.h"
#include "harness/emulator/emulator.h"
#include "harness/trial.h"
#include "reference/element.h"

static void give_up(gm_gpu_caster *self, const gemmill_error *reason) {
    fprintf(stderr, "gemmill: warning: casting on the CPU, which gives the same bytes: %s\n",
            reason->message);
    self->given_up = true;
    self->caster.name = gm_cpu_caster.name;
}

static void seek_gpu(gm_gpu_caster *self) {
    const gm_backend *backend;
    gm_identity identity;
    gm_gpu gpu;
    gemmill_error error;
    self->sought = true;
    if (gm_backend_for_device(0, &backend, &identity, &gpu, &error) != GEMMILL_OK)
        self->given_up = true;
    else if (gemmill_open(NULL, &self->context, &error) != GEMMILL_OK)
        give_up(self, &error);
    else
        gemmill_set_warning_handler(self->context, gm_print_warning, NULL);
}

/* NULL if the CPU must do it. */
static const gemmill_plan *plan_for(gm_gpu_caster *self, const gm_cast *cast) {
    if (!self->sought)
        seek_gpu(self);
    gemmill_plan **plan = &self->plans[cast->wide - gm_elements];
    if (self->given_up || *plan)
        return self->given_up ? NULL : *plan;
    const gm_extent any = {1, GM_MAX_EXTENT, true};
    gm_problem problem = {.operation = &gm_cast_op,
                          .shape = gm_empty_shape(GM_MATRIX_AXES),
                          .cast = *cast,
                          .scale_type = gm_is_int4(cast->format) ? cast->format->scale : NULL,
                          .align = GM_MAX_ALIGN};
    problem.shape.axis[GM_M] = problem.shape.axis[GM_N] = any;
    problem.cast.transpose = problem.cast.both = false;
    problem.cast.scale_layout = GM_PLAIN_SCALES;
    gemmill_error error;
    if (gm_plan_create(self->context, &problem, NULL, plan, &error) == GEMMILL_OK)
        self->caster.name = self->context->identity.name;
    else
        give_up(self, &error);
    return *plan;
}

static gemmill_status make_room(gm_gpu_caster *self, size_t bytes, gemmill_error *error) {
    if (bytes <= self->capacity)
        return GEMMILL_OK;
    const gemmill_context *context = self->context;
    context->backend->release(context->device, self->arena);
    free(self->staging);
    self->arena = self->capacity = 0;
    self->staging = malloc(bytes);
    if (!self->staging)
        return gm_no_memory(error);
    GM_TRY(context->backend->allocate(context->device, bytes, &self->arena, error));
    self->capacity = bytes;
    return GEMMILL_OK;
}

/* A kernel finds its own largest magnitudes, but a chunk's may lie outside it. So they are added to
 * the matrix: as a last column for a rowwise format, or two for INT4's range, and in a last row for
 * a tensor's scale. */
static gm_size size_with_amax(const gm_chunk *chunk) {
    const gm_scaling scaling = chunk->cast->format->scaling;
    const bool of_tensor =
        (scaling == GM_PER_TENSOR && !chunk->cast->given_scale) || scaling == GM_TWO_LEVEL;
    const bool of_range = scaling == GM_PER_GROUP && !chunk->cast->format->block_columns;
    const int added = of_range ? 2 : scaling == GM_PER_ROW;
    return (gm_size){{chunk->rows + of_tensor, chunk->columns + added, GM_NO_EXTENT}};
}

static unsigned char *on_host(const gm_gpu_caster *self, const gm_buffer *buffer, int64_t row) {
    return self->staging + (buffer->address - self->arena) +
           row * buffer->row_stride * buffer->element->bytes;
}

static void stage_value(const gm_gpu_caster *self, const gm_buffer *x, int64_t row, int64_t column,
                        float value) {
    gm_store_code(x->element, on_host(self, x, row), column, gm_encode(x->element, value));
}

static void stage_inputs(const gm_gpu_caster *self, const gm_chunk *chunk,
                         const gm_buffer *buffers) {
    const gm_buffer *x = &buffers[GM_X];
    const size_t row_bytes = (size_t)(chunk->columns * x->element->bytes);
    for (int64_t row = 0; row < chunk->rows; row++) {
        memcpy(on_host(self, x, row), (const char *)chunk->values + (size_t)row * row_bytes,
               row_bytes);
        if (x->columns == chunk->columns + 1)
            stage_value(self, x, row, chunk->columns, gm_float_of(chunk->amax[row]));
        if (x->columns == chunk->columns + 2) {
            stage_value(self, x, row, chunk->columns, chunk->ranges[row].min);
            stage_value(self, x, row, chunk->columns + 1, chunk->ranges[row].max);
        }
    }
    if (x->rows > chunk->rows) {
        memset(on_host(self, x, chunk->rows), 0, row_bytes);
        stage_value(self, x, chunk->rows, 0, gm_float_of(*chunk->amax));
    }
    if (chunk->cast->given_scale)
        memcpy(on_host(self, &buffers[GM_TENSOR_SCALE], 0), &chunk->given_scale, sizeof(float));
}

static void take_results(const gm_gpu_caster *self, const gm_buffer *buffers, gm_chunk *chunk) {
    const gm_format *format = chunk->cast->format;
    const gm_cast_shape shape =
        gm_cast_shape_of(chunk->cast, GM_ROWWISE, chunk->rows, chunk->columns);
    for (int64_t row = 0; row < chunk->rows; row++) {
        uint8_t *codes = chunk->codes + row * shape.row_bytes;
        memcpy(codes, on_host(self, &buffers[GM_Q], row), (size_t)shape.row_bytes);
        if (gm_is_4_bit(format->element) && chunk->columns % 2)
            codes[shape.row_bytes - 1] &= 0xF; /* an added column's code */
    }
    if (format->zero_points)
        memcpy(chunk->zeros, on_host(self, &buffers[GM_Q_ZERO], 0),
               (size_t)(shape.scale_rows * shape.scale_columns));
    memcpy(
        chunk->scales,
        on_host(self, &buffers[format->scaling == GM_PER_TENSOR ? GM_TENSOR_SCALE : GM_Q_SCALE], 0),
        (size_t)(shape.scale_rows * shape.scale_columns * format->scale->bytes));
    if (format->scaling == GM_TWO_LEVEL)
        memcpy(&chunk->tensor_scale, on_host(self, &buffers[GM_TENSOR_SCALE], 0), sizeof(float));
}

/* The inputs lie first in the arena, and then the results, so that each is one copy. */
static gemmill_status run(gm_gpu_caster *self, const gemmill_plan *plan, gm_chunk *chunk,
                          gemmill_error *error) {
    gm_operands operands = gm_operands_describe(&plan->problem, size_with_amax(chunk));
    uint64_t bytes = 0;
    uint64_t input_bytes = 0;
    for (int written = 0; written <= 1; written++) {
        input_bytes = bytes;
        for (gm_buffer *each = operands.buffers; each < operands.buffers + GM_BUFFERS; each++) {
            if (each->written != written)
                continue;
            each->address = bytes;
            bytes += (uint64_t)gm_round_up((int64_t)gm_buffer_bytes(each), GM_MAX_ALIGN);
        }
    }
    GM_TRY(make_room(self, bytes, error));
    for (int id = 0; id < GM_BUFFERS; id++)
        operands.buffers[id].address += self->arena;
    stage_inputs(self, chunk, operands.buffers);

    const gm_backend *backend = self->context->backend;
    gm_device *device = self->context->device;
    if (backend == &gm_emulator_backend)
        gm_emulator_confine(device, &operands);
    GM_TRY(backend->upload(device, self->arena, self->staging, input_bytes, error));
    GM_TRY(gm_plan_launch_on(plan, &operands, NULL, error));
    GM_TRY(backend->synchronize(device, error));
    GM_TRY(backend->download(device, self->staging + input_bytes, self->arena + input_bytes,
                             bytes - input_bytes, error));
    take_results(self, operands.buffers, chunk);
    return GEMMILL_OK;
}

static gemmill_status enter_and_run(gm_gpu_caster *self, const gemmill_plan *plan, gm_chunk *chunk,
                                    gemmill_error *error) {
    const gemmill_context *context = self->context;
    gm_entry entry;
    GM_TRY(context->backend->enter(context->device, &entry, error));
    const gemmill_status status = run(self, plan, chunk, error);
    context->backend->leave(context->device, entry);
    return status;
}

/* One chunk is on the GPU at a time. The other threads meanwhile read, measure and write theirs. */
static gemmill_status cast_chunk(const gm_caster *caster, gm_chunk *chunk, gemmill_error *error) {
    gm_gpu_caster *self = (gm_gpu_caster *)caster;
    pthread_mutex_lock(&self->lock);
    const bool has_kernel = chunk->cast->format->scale && !chunk->narrow_scale;
    const gemmill_plan *plan = has_kernel ? plan_for(self, chunk->cast) : NULL;
    const gemmill_status status = plan ? enter_and_run(self, plan, chunk, error) : GEMMILL_OK;
    pthread_mutex_unlock(&self->lock);
    return plan ? status : gm_cpu_caster.cast(&gm_cpu_caster, chunk, error);
}

void gm_gpu_caster_open(gm_gpu_caster *self, gemmill_context *context) {
    *self = (gm_gpu_caster){.caster = {gm_cpu_caster.name, cast_chunk},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .sought = context != NULL,
                            .context = context};
}

void gm_gpu_caster_close(gm_gpu_caster *self) {
    gemmill_context *context = self->context;
    gm_entry entry;
    if (self->arena && context->backend->enter(context->device, &entry, NULL) == GEMMILL_OK) {
        context->backend->release(context->device, self->arena);
        context->backend->leave(context->device, entry);
    }
    for (size_t i = 0; i < GM_COUNT(self->plans); i++)
        gemmill_plan_destroy(self->plans[i]);
    gemmill_close(context);
    free(self->staging);
    pthread_mutex_destroy(&self->lock);
}
