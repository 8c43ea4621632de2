#include "gen/roofline/calls.h"

#include "gen/cast/problem.h"
#include "gen/gemm/pairs.h"
#include "gen/operations.h"

enum { ARRAY_ALIGNMENT = 1024 };

static const gm_format *bf16(void) {
    return gm_format_with(&gm_elements[GM_BF16], GM_UNSCALED);
}

static gm_buffer allocate(gm_composer *self, gm_buffer buffer) {
    const uint64_t bytes =
        (gm_buffer_bytes(&buffer) + ARRAY_ALIGNMENT - 1) / ARRAY_ALIGNMENT * ARRAY_ALIGNMENT;
    buffer.address = self->next_address;
    self->next_address += bytes;
    self->program->bytes += (double)bytes;
    return buffer;
}

static gm_buffer new_wide(gm_composer *self, int64_t rows, int64_t columns) {
    return allocate(self, gm_matrix_buffer(bf16()->element, rows, columns, GM_MAX_ALIGN));
}

void gm_set_port(gm_composer *self, gm_port port, gm_buffer wide) {
    self->program->ports[port] =
        (gm_layer_matrix){.rows = wide.rows, .columns = wide.columns, .codes = wide};
}

gm_buffer gm_add_input(gm_composer *self, gm_port port, int64_t rows, int64_t columns) {
    gm_set_port(self, port, new_wide(self, rows, columns));
    return self->program->ports[port].codes;
}

void gm_halve(gm_composer *self, gm_buffer whole, gm_buffer *left, gm_buffer *right) {
    whole.columns /= 2;
    *left = *right = whole;
    right->address += (uint64_t)gm_code_bytes(bf16()->element, whole.columns);
    /* The right half's last stride reaches this far, where no other array may lie. */
    new_wide(self, 1, whole.columns);
}

static gm_call *add_call(gm_composer *self, const char *verb, const char *name,
                         gm_category category, gm_runner runner) {
    gm_program *program = self->program;
    if (self->status == GEMMILL_OK && program->call_count == GM_MAX_CALLS)
        self->status = gm_fail(self->error, "a layer makes at most %d calls", GM_MAX_CALLS);
    gm_call *call =
        self->status == GEMMILL_OK ? &program->calls[program->call_count++] : &self->voided;
    *call = (gm_call){.pass = self->pass, .category = category, .runner = runner};
    if (!gm_append(call->name, sizeof call->name, "%s%s", verb, name))
        self->status = gm_fail(self->error, "the name of the call '%s%s' is too long", verb, name);
    return call;
}

/* Makes the call's problem, and gives memory to those of its buffers that have none yet. */
static void finish(gm_composer *self, gm_call *call, const gm_operation *operation, gm_size size,
                   gm_settings *keys) {
    gm_set(keys, "align", "16"); /* padded rows keep any size on the fast kernels */
    if (self->status == GEMMILL_OK)
        self->status =
            gm_problem_make(operation, gm_shape_of(size), keys, &call->problem, self->error);
    if (self->status != GEMMILL_OK)
        return;
    call->problem = gm_problem_on(&call->problem, self->gpu);
    const gm_operands dense = gm_operands_describe(&call->problem, size);
    for (gm_buffer_id id = 0; id < GM_BUFFERS; id++) {
        gm_buffer wanted = dense.buffers[id];
        if (operation == &gm_cast_op && (id == GM_Q_SCALE || id == GM_QT_SCALE))
            gm_lay_out_scales(call->problem.cast.format, &wanted);
        gm_buffer *buffer = &call->buffers[id];
        if (!wanted.element || !buffer->element)
            *buffer = allocate(self, wanted);
        buffer->written = wanted.written;
    }
}

static gm_size matrix_size(int64_t rows, int64_t columns) {
    return (gm_size){{rows, columns, GM_NO_EXTENT}};
}

static gm_forms wide_forms(gm_buffer wide) {
    gm_buffer transposed = wide;
    transposed.rows = wide.columns;
    transposed.columns = wide.rows;
    transposed.row_stride = 1;
    transposed.column_stride = wide.row_stride;
    return (gm_forms){wide,
                      {{bf16(), wide.rows, wide.columns, .codes = wide},
                       {bf16(), wide.columns, wide.rows, .codes = transposed}}};
}

static const gm_format *format_of(const gm_composer *self, gm_role role) {
    return self->side == GM_REF
               ? bf16()
               : gm_layer_format(self->layer, role,
                                 gm_gpu_architecture(self->gpu)->fp8 == GM_CLASS_FNUZ);
}

static bool wants_transpose(const gm_layer *layer, gm_role role) {
    return layer->mode == GM_MODE_BOTH_WAYS ||
           (layer->mode == GM_MODE_FWD_BWD &&
            (role == GM_AS_WEIGHT || !layer->recipe->wide_weight_gradient));
}

static gm_buffer state_number(const gm_buffer *states, size_t offset) {
    gm_buffer number = gm_strided_buffer(states->element, 1, 1);
    number.address = states->address + (uint64_t)states->rows * sizeof(gm_delayed_state) + offset;
    return number;
}

static void delay_scale(gm_composer *self, gm_call *call, const gm_format *format) {
    gm_buffer *states = &self->program->states;
    if (states->rows == GM_MAX_DELAYED) {
        self->status = gm_fail(self->error, "a layer delays at most %d scales", GM_MAX_DELAYED);
        return;
    }
    if (!states->element) {
        *states = allocate(self, gm_strided_buffer(&gm_elements[GM_FP32], GM_MAX_DELAYED,
                                                   sizeof(gm_delayed_state) / sizeof(float)));
        states->rows = 0;
    }
    call->buffers[GM_TENSOR_SCALE] = state_number(states, offsetof(gm_delayed_state, scale));
    call->buffers[GM_AMAX] = state_number(states, offsetof(gm_delayed_state, amax));
    self->program->delayed[states->rows++] = format->element;
}

/* Finishes a cast that has its inputs. SwiGLU's gradient is that of x beside that of up. */
static void finish_cast(gm_composer *self, gm_call *call, const gm_format *format,
                        gm_settings *keys) {
    const gm_buffer *given = call->buffers;
    const int64_t columns = given[GM_X].columns + (given[GM_DY].element ? given[GM_UP].columns : 0);
    gm_set(keys, "format", format->name);
    finish(self, call, &gm_cast_op, matrix_size(given[GM_X].rows, columns), keys);
}

/* The same, in the way that the recipe has for the role. */
static gm_forms cast_by_recipe(gm_composer *self, gm_call *call, gm_settings *keys, gm_role role) {
    const gm_layer *layer = self->layer;
    const gm_format *format = format_of(self, role);
    const bool delayed = layer->recipe->delayed && call->pass != GM_AHEAD;
    gm_set(keys, "pow2", layer->recipe->pow2 ? "1" : NULL);
    gm_set(keys, "given-scale", delayed ? "1" : NULL);
    gm_set(keys, "both", wants_transpose(layer, role) ? "1" : NULL);
    gm_set(keys, "scale-layout", layer->mode == GM_MODE_BLOCKED && layer->fuse ? "blocked" : NULL);
    if (delayed)
        delay_scale(self, call, format);
    finish_cast(self, call, format, keys);
    gm_forms forms = {0};
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++)
        forms.ways[way] = (gm_layer_matrix){
            .format = format,
            .rows = gm_call_size(call).axis[way == GM_ROWWISE ? GM_M : GM_N],
            .columns = gm_call_size(call).axis[way == GM_ROWWISE ? GM_N : GM_M],
            .codes = call->buffers[gm_codes_id(way)],
            .scales = call->buffers[format->block_rows ? gm_scales_id(way) : GM_TENSOR_SCALE],
            .scale_layout = call->problem.cast.scale_layout};
    return forms;
}

static void block_scales(gm_composer *self, const char *name, gm_layer_matrix *matrix) {
    gm_call *call = add_call(self, "to_blocked ", name, GM_CONVERTS, GM_BY_PLAN);
    call->buffers[GM_PLAIN] = matrix->scales;
    finish(self, call, &gm_to_blocked_op, matrix_size(matrix->scales.rows, matrix->scales.columns),
           &(gm_settings){0});
    matrix->scales = call->buffers[GM_BLOCKED];
    matrix->scale_layout = GM_BLOCKED_SCALES;
}

gm_forms gm_add_cast(gm_composer *self, const char *name, gm_role role, gm_buffer wide) {
    if (format_of(self, role) == bf16())
        return wide_forms(wide);
    gm_call *call = add_call(self, "cast ", name, GM_CONVERTS, GM_BY_PLAN);
    call->buffers[GM_X] = wide;
    if (self->layer->inference && role == GM_AS_WEIGHT)
        call->pass = GM_AHEAD;
    gm_forms forms = cast_by_recipe(self, call, &(gm_settings){0}, role);
    forms.wide = wide;
    if (self->layer->mode == GM_MODE_BLOCKED && !self->layer->fuse)
        block_scales(self, name, &forms.ways[GM_ROWWISE]);
    return forms;
}

/* Returns the call, and sets the keys of its prologue. */
static gm_call *begin_stage(gm_composer *self, const char *verb, const gm_stage *stage,
                            gm_category category, gm_settings *keys) {
    gm_call *call = add_call(self, verb, stage->name, category, GM_BY_PLAN);
    call->buffers[GM_X] = stage->x;
    call->buffers[GM_UP] = stage->up;
    call->buffers[GM_WEIGHT] = stage->weight;
    call->buffers[GM_RESIDUAL] = stage->residual;
    call->buffers[GM_DY] = stage->dy;
    gm_set(keys, "prologue", stage->prologue);
    gm_set(keys, "weight", stage->weight.element ? "1" : NULL);
    gm_set(keys, "residual", stage->residual.element ? "1" : NULL);
    gm_set(keys, "backward", stage->dy.element ? "1" : NULL);
    return call;
}

static gm_buffer end_stage(const gm_call *call, gm_stage *stage) {
    stage->sum = call->buffers[GM_SUM];
    stage->dweight = call->buffers[GM_DWEIGHT];
    return call->buffers[GM_Y];
}

gm_buffer gm_add_stage(gm_composer *self, gm_stage *stage) {
    gm_settings keys = {0};
    gm_call *call = begin_stage(self, "", stage, GM_OTHER_WORK, &keys);
    finish_cast(self, call, bf16(), &keys);
    return end_stage(call, stage);
}

gm_forms gm_add_stage_and_cast(gm_composer *self, gm_stage *stage, gm_role role) {
    if (!self->layer->fuse || format_of(self, role) == bf16())
        return gm_add_cast(self, stage->name, role, gm_add_stage(self, stage));
    gm_settings keys = {0};
    gm_call *call = begin_stage(self, "fused ", stage, GM_CONVERTS, &keys);
    if (self->layer->recipe->wide_weight_gradient && self->layer->mode == GM_MODE_FWD_BWD)
        gm_set(&keys, "keep", "1");
    gm_forms forms = cast_by_recipe(self, call, &keys, role);
    forms.wide = end_stage(call, stage);
    return forms;
}

static void compress(gm_composer *self, const char *name, gm_layer_matrix *matrix) {
    gm_call *call = add_call(self, "compress for ", name, GM_CONVERTS, GM_BY_PLAN);
    call->pass = GM_AHEAD;
    call->buffers[GM_DENSE] = matrix->codes;
    gm_settings keys = {0};
    gm_set(&keys, "b", matrix->format->name);
    gm_set(&keys, "prune", "1");
    finish(self, call, &gm_compress_op, matrix_size(matrix->rows, matrix->columns), &keys);
    matrix->codes = call->buffers[GM_B];
    matrix->indices = call->buffers[GM_B_INDICES];
}

static void fold(gm_composer *self, const char *name, gm_layer_matrix *matrix) {
    gm_call *call = add_call(self, "fold for ", name, GM_CONVERTS, GM_BY_PLAN);
    if (self->layer->inference)
        call->pass = GM_AHEAD;
    call->buffers[GM_Q] = matrix->codes;
    call->buffers[GM_Q_SCALE] = matrix->scales;
    gm_settings keys = {0};
    gm_set(&keys, "b", matrix->format->name);
    gm_set(&keys, "mx", "folded");
    finish(self, call, &gm_pack_op, matrix_size(matrix->rows, matrix->columns), &keys);
    matrix->codes = call->buffers[GM_B];
    matrix->scales = call->buffers[GM_B_SCALE];
}

static void shape_auxiliary(gm_call *call, const gm_buffer *input) {
    call->problem = (gm_problem){&gm_cast_op, gm_shape_of(matrix_size(input->rows, input->columns)),
                                 .cast = {.wide = input->element, .format = bf16()}};
}

static void make_row_major(gm_composer *self, const char *operand, const char *name,
                           gm_layer_matrix *matrix) {
    if (matrix->codes.column_stride == 1)
        return;
    gm_call *call = add_call(self, operand, name, GM_OTHER_WORK, GM_BY_TRANSPOSE);
    call->buffers[GM_X] =
        gm_matrix_buffer(bf16()->element, matrix->columns, matrix->rows, GM_MAX_ALIGN);
    call->buffers[GM_X].address = matrix->codes.address;
    call->buffers[GM_X].row_stride = matrix->codes.column_stride;
    matrix->codes = new_wide(self, matrix->rows, matrix->columns);
    call->buffers[GM_QT] = matrix->codes;
    call->buffers[GM_QT].written = true;
    shape_auxiliary(call, &call->buffers[GM_X]);
}

gm_buffer gm_add_gemm(gm_composer *self, const char *name, gm_layer_matrix a, gm_layer_matrix b) {
    const bool wide = b.format == bf16();
    const bool folded = !wide && self->layer->mx == GM_FOLDED;
    const bool sparse = !wide && self->layer->sparse;
    const bool may_be_fast =
        folded || (a.format->element->class == GM_CLASS_FP8 && !a.format->block_columns);
    if (folded)
        fold(self, name, &b);
    if (sparse)
        compress(self, name, &b);
    if (wide && !self->has_peer) {
        make_row_major(self, "transpose A for ", name, &a);
        make_row_major(self, "transpose B for ", name, &b);
    }
    gm_call *call = add_call(self, "gemm ", name, GM_MULTIPLIES,
                             wide && self->has_peer ? GM_BY_PEER : GM_BY_PLAN);
    gm_settings keys = {0};
    gm_set(&keys, "a", a.format->name);
    gm_set(&keys, "b", b.format->name);
    gm_set(&keys, "mx", folded ? "folded" : NULL);
    gm_set(&keys, "sparse", sparse ? "1" : NULL);
    gm_set(&keys, "accum", may_be_fast && self->pass == GM_FORWARD_PASS ? "fast" : NULL);
    call->buffers[GM_A] = a.codes;
    call->buffers[GM_A_SCALE] = a.scales;
    call->buffers[GM_B] = b.codes;
    call->buffers[GM_B_INDICES] = b.indices;
    call->buffers[GM_B_SCALE] = b.scales;
    finish(self, call, &gm_gemm_op, (gm_size){{a.rows, b.rows, a.columns}}, &keys);
    return call->buffers[GM_D];
}

gm_buffer gm_add_weight_gradient(gm_composer *self, const char *name, const gm_forms *dy,
                                 const gm_forms *x) {
    const bool wide = self->layer->recipe->wide_weight_gradient;
    return gm_add_gemm(self, name, (wide ? wide_forms(dy->wide) : *dy).ways[GM_COLUMNWISE],
                       (wide ? wide_forms(x->wide) : *x).ways[GM_COLUMNWISE]);
}

void gm_add_rescale(gm_composer *self) {
    const gm_buffer *states = &self->program->states;
    if (!states->element)
        return;
    gm_call *call = add_call(self, "update ", "scales", GM_CONVERTS, GM_BY_RESCALE);
    call->buffers[GM_TENSOR_SCALE] = *states;
    call->buffers[GM_TENSOR_SCALE].written = true;
    shape_auxiliary(call, states);
}
