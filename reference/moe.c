#include "reference/moe.h"

#include <math.h>
#include <stdlib.h>

#include "gen/cast/problem.h"
#include "gen/moe/moe.h"
#include "reference/cast.h"
#include "reference/gemm.h"

typedef struct buffers {
    const gm_problem *problem;
    const gm_operands *operands;
    void *const *data;
} buffers;

static void *row_of(buffers self, gm_buffer_id id, int64_t row) {
    const gm_buffer *buffer = &self.operands->buffers[id];
    return (char *)self.data[id] + row * buffer->row_stride * buffer->element->bytes;
}

static float value_at(buffers self, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_element *element = self.operands->buffers[id].element;
    return (float)gm_decode(element, gm_load_code(element, row_of(self, id, row), column));
}

/* Stores 16-bit values as a row of `codes`: as they are, or cast if the format has scales. */
static void store_row(buffers self, const gm_format *format, gm_buffer_id codes,
                      gm_buffer_id scales, int64_t row, uint16_t *values) {
    const int64_t columns = self.operands->buffers[codes].columns;
    if (!format || !format->scale) {
        memcpy(row_of(self, codes, row), values, (size_t)columns * sizeof *values);
        return;
    }
    const gm_quantized result = {
        .codes = row_of(self, codes, row),
        .scales = {row_of(self, scales, row), 0, self.operands->buffers[scales].column_stride}};
    gm_reference_cast(&(gm_cast){.wide = self.problem->out, .format = format}, GM_ROWWISE, 1,
                      columns, (gm_strided){values, columns, 1}, &result);
}

int gm_reference_expert(const gm_problem *problem, const gm_operands *operands,
                        void *const data[GM_BUFFERS], int64_t token, int slot) {
    const gm_router *router = &problem->router;
    const void *row = row_of((buffers){problem, operands, data}, GM_TOP_K_INDEX, token);
    const int64_t index = router->index_type == GM_INT64_INDICES ? ((const int64_t *)row)[slot]
                                                                 : ((const int32_t *)row)[slot];
    return index >= router->first_expert && index - router->first_expert < router->experts
               ? (int)(index - router->first_expert)
               : -1;
}

static void gather(buffers self, int64_t token, int slot, int64_t row) {
    const gm_problem *problem = self.problem;
    uint16_t values[GM_MAX_HIDDEN];
    const int64_t columns = self.operands->size.axis[GM_N];
    memcpy(values, row_of(self, GM_X, token), (size_t)columns * sizeof *values);
    for (int64_t column = 0; problem->router.weight_input && column < columns; column++)
        values[column] =
            (uint16_t)gm_encode(problem->out, value_at(self, GM_X, token, column) *
                                                  value_at(self, GM_TOP_K_WEIGHTS, token, slot));
    store_row(self, problem->a, GM_Q, GM_Q_SCALE, row, values);
}

void gm_reference_route(const gm_problem *problem, const gm_operands *operands,
                        void *const data[GM_BUFFERS]) {
    const buffers self = {problem, operands, data};
    const int top_k = problem->router.top_k;
    const int64_t pairs = operands->size.axis[GM_M] * top_k;
    int32_t starts[GM_MAX_GROUPS + 1] = {0};
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int expert =
            gm_reference_expert(problem, operands, data, pair / top_k, (int)(pair % top_k));
        starts[expert + 1] += expert >= 0;
    }
    for (int expert = 0; expert < problem->router.experts; expert++)
        ((int32_t *)data[GM_OFFSETS])[expert] = starts[expert + 1] += starts[expert];
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int expert =
            gm_reference_expert(problem, operands, data, pair / top_k, (int)(pair % top_k));
        ((int32_t *)row_of(self, GM_POSITIONS, pair / top_k))[pair % top_k] =
            expert < 0 ? -1 : starts[expert]++;
    }
#pragma omp parallel for if (pairs > 256)
    for (int64_t pair = 0; pair < pairs; pair++) {
        const int32_t row = ((int32_t *)row_of(self, GM_POSITIONS, pair / top_k))[pair % top_k];
        if (row >= 0)
            gather(self, pair / top_k, (int)(pair % top_k), row);
    }
}

void gm_reference_combine(const gm_problem *problem, const gm_operands *operands,
                          void *const data[GM_BUFFERS]) {
    const buffers self = {problem, operands, data};
    const gm_router *router = &problem->router;
    const int64_t tokens = operands->size.axis[GM_M];
#pragma omp parallel for if (tokens > 256)
    for (int64_t token = 0; token < tokens; token++) {
        const int32_t *rows = row_of(self, GM_POSITIONS, token);
        for (int64_t column = 0; column < operands->size.axis[GM_N]; column++) {
            float sum = 0;
            for (int slot = 0; slot < router->top_k; slot++)
                if (rows[slot] >= 0 && rows[slot] < tokens * router->top_k)
                    sum = fmaf(value_at(self, GM_X, rows[slot], column),
                               router->weight_input ? 1
                                                    : value_at(self, GM_TOP_K_WEIGHTS, token, slot),
                               sum);
            gm_store_code(problem->out, row_of(self, GM_Y, token), column,
                          gm_encode(problem->out, sum));
        }
    }
}

static gemmill_status multiply(buffers self, gemmill_error *error) {
    const gm_problem *problem = self.problem;
    const int64_t columns = self.operands->buffers[GM_D].columns;
    const int64_t rows = ((const int32_t *)self.data[GM_OFFSETS])[problem->groups.count - 1];
    gm_reference reference;
    GM_TRY(gm_reference_open(&reference, problem, self.operands, self.data, error));
    uint16_t *values = calloc((size_t)columns + 1, sizeof *values);
    for (int64_t row = 0; values && row < rows; row++) {
#pragma omp parallel for if (columns > 256)
        for (int64_t column = 0; column < columns; column++)
            values[column] = (uint16_t)gm_encode(
                problem->out, gm_reference_element(&reference, row, column).value);
        store_row(self, problem->fusion.out_format, GM_D, GM_D_SCALE, row, values);
    }
    const gemmill_status status = values ? GEMMILL_OK : gm_no_memory(error);
    free(values);
    gm_reference_close(&reference);
    return status;
}

/* `self` has the layer's problem, and the cast's buffers. */
static void cast_rows(buffers self) {
    const int64_t rows = ((const int32_t *)self.data[GM_OFFSETS])[self.problem->router.experts - 1];
    for (int64_t row = 0; row < rows; row++)
        store_row(self, self.problem->a, GM_Q, GM_Q_SCALE, row, row_of(self, GM_X, row));
}

gemmill_status gm_reference_moe(const gm_problem *problem, const gm_operands *operands,
                                void *const data[GM_BUFFERS], gemmill_error *error) {
    gm_composite composite;
    gm_composite_of(problem, &composite);
    const gm_regions regions = gm_regions_at(&composite, operands->size);
    char *workspace = calloc(1, (size_t)regions.end);
    gemmill_status status = workspace ? GEMMILL_OK : gm_no_memory(error);
    for (int i = 0; status == GEMMILL_OK && i < composite.count; i++) {
        const gm_composite_stage *stage = &composite.stages[i];
        gm_operands own;
        gm_stage_operands(stage, &regions, operands, &own);
        void *own_data[GM_BUFFERS];
        for (gm_buffer_id id = 0; id < GM_BUFFERS; id++)
            own_data[id] = workspace;
        for (const gm_wire *wire = stage->wires; wire < stage->wires + stage->tensors.count; wire++)
            own_data[wire->inner] = wire->outer == GM_WORKSPACE
                                        ? workspace + regions.starts[wire->region]
                                        : data[wire->outer];
        if (stage->problem.operation == &gm_route_op)
            gm_reference_route(&stage->problem, &own, own_data);
        else if (stage->problem.operation == &gm_combine_op)
            gm_reference_combine(&stage->problem, &own, own_data);
        else if (stage->problem.operation == &gm_cast_op)
            cast_rows((buffers){problem, &own, own_data});
        else
            status = multiply((buffers){&stage->problem, &own, own_data}, error);
    }
    free(workspace);
    return status;
}
