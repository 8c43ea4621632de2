#include "harness/layer/verify.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "harness/layer/run.h"
#include "reference/layer.h"
#include "reference/operand.h"

/* What the reference may spend, in multiplications of a pass and in elements of a matrix. */
enum { MOST_MULTIPLIES = 1 << 28, MOST_ELEMENTS = 1 << 22, LEAST_TOKENS = 4 };

/* Below these, errors are a matter of chance: of a layer's N and K, and of a row on its own. */
enum { LEAST_EXTENT = 16, LEAST_FOR_ROWS = 64, LEAST_FOR_GATED_ROWS = 256 };

static double weight_elements(const gm_program *program) {
    const gm_layer_matrix *ports = program->ports;
    return (double)(ports[GM_PORT_W1].rows * ports[GM_PORT_W1].columns) +
           (double)(ports[GM_PORT_W2].rows * ports[GM_PORT_W2].columns);
}

static int64_t reference_tokens(const gm_layer *layer, const gm_program *program) {
    const int64_t *size = layer->size.axis;
    const int64_t by_work = (int64_t)(MOST_MULTIPLIES / (1 + weight_elements(program)));
    const int64_t by_room = MOST_ELEMENTS / gm_max(size[GM_K], program->ports[GM_PORT_W1].rows);
    return gm_min(size[GM_M], gm_max(LEAST_TOKENS, gm_min(by_work, by_room)));
}

double gm_verify_layer_bytes(const gm_layer *layer, const gm_program *program) {
    double largest = 0;
    for (gm_port port = 0; port < GM_PORTS; port++)
        largest = fmax(largest, (double)gm_buffer_bytes(&program->ports[port].codes));
    const bool whole = reference_tokens(layer, program) == layer->size.axis[GM_M];
    return GM_SIDES * largest + sizeof(double) * weight_elements(program) * (whole ? 2 : 1);
}

static bool is_by_token(gm_port port) {
    return port == GM_PORT_X || (port >= GM_PORT_DY && port < GM_PORT_DW1);
}

/* The caller frees the values whatever the outcome. The transposed cast has none of its own. */
static gemmill_status compute_reference(const gm_layer *layer, const gm_program *program,
                                        int64_t tokens, double **values, gemmill_error *error) {
    for (gm_port port = 0; port < GM_PORTS; port++) {
        const gm_layer_matrix *matrix = &program->ports[port];
        if (!gm_has_port(program, port) || port == GM_PORT_QT ||
            (port >= GM_PORT_DW1 && tokens < layer->size.axis[GM_M]))
            continue;
        const int64_t rows = is_by_token(port) ? tokens : matrix->rows;
        values[port] = calloc((size_t)(rows * matrix->columns), sizeof(double));
        if (!values[port])
            return gm_no_memory(error);
        if (port < GM_PORT_Y)
            gm_input_fill(layer, port, matrix, rows, NULL, values[port]);
    }
    gm_size size = layer->size;
    size.axis[GM_M] = tokens;
    return gm_reference_layer(layer->kind->topology, size, values, error);
}

/* A result in host memory, with a row for each token even if it is stored transposed. */
typedef struct result {
    const double *exact; /* or else the operand */
    gm_operand operand;
    bool transposed;
    int64_t rows, columns;
} result;

static double value_at(const result *self, int64_t row, int64_t column) {
    if (self->exact)
        return self->exact[row * self->columns + column];
    const gm_operand *operand = &self->operand;
    if (!operand->format) {
        const gm_element *element = operand->codes.element;
        const uint32_t code =
            gm_load_code(element, operand->code_data, row * operand->codes.row_stride + column);
        return gm_float_of(element->bytes == 2 ? code << 16 : code);
    }
    const int64_t down = self->transposed ? column : row;
    const int64_t across = self->transposed ? row : column;
    return gm_decode(operand->format->element, gm_operand_code(operand, down, across)) *
           gm_operand_scale(operand, down, across);
}

static gemmill_status download(const gm_layer_run *run, const gm_buffer *buffer, const void **data,
                               gemmill_error *error) {
    const size_t bytes = gm_buffer_bytes(buffer);
    if (bytes == 0)
        return GEMMILL_OK;
    void *copy = malloc(bytes);
    *data = copy;
    return copy ? run->context->backend->download(run->context->device, copy,
                                                  run->memory + buffer->address, bytes, error)
                : gm_no_memory(error);
}

static gemmill_status fetch(const gm_layer_run *run, gm_port port, result *self,
                            gemmill_error *error) {
    const gm_layer_matrix *matrix = &run->program.ports[port];
    const bool transposed = port == GM_PORT_QT;
    *self = (result){.operand = {.format = matrix->format,
                                 .blocked = matrix->scale_layout == GM_BLOCKED_SCALES,
                                 .k = matrix->columns,
                                 .codes = matrix->codes,
                                 .scales = matrix->scales},
                     .transposed = transposed,
                     .rows = transposed ? matrix->columns : matrix->rows,
                     .columns = transposed ? matrix->rows : matrix->columns};
    GM_TRY(download(run, &matrix->codes, &self->operand.code_data, error));
    return download(run, &matrix->scales, &self->operand.scale_data, error);
}

typedef struct distance {
    double whole;
    double worst_row; /* over that row's norm, or the mean row's if that is more */
} distance;

static gemmill_status measure(const result *found, const result *wanted, distance *apart,
                              gemmill_error *error) {
    const int64_t rows = wanted->rows;
    struct {
        double miss, energy;
    } *sums = calloc((size_t)rows, sizeof *sums);
    if (!sums)
        return gm_no_memory(error);
#pragma omp parallel for if (rows * wanted->columns > 1 << 20)
    for (int64_t row = 0; row < rows; row++) {
        double miss = 0;
        double energy = 0;
        for (int64_t column = 0; column < wanted->columns; column++) {
            const double value = value_at(wanted, row, column);
            const double off = value_at(found, row, column) - value;
            miss += off * off;
            energy += value * value;
        }
        sums[row].miss = miss;
        sums[row].energy = energy;
    }
    double miss = 0;
    double energy = 1e-60;
    for (int64_t row = 0; row < rows; row++) {
        miss += sums[row].miss;
        energy += sums[row].energy;
    }
    *apart = (distance){isfinite(miss) ? sqrt(miss / energy) : INFINITY, 0};
    for (int64_t row = 0; row < rows; row++)
        apart->worst_row = fmax(
            apart->worst_row, sqrt(sums[row].miss / fmax(sums[row].energy, energy / (double)rows)));
    free(sums);
    return GEMMILL_OK;
}

/* The relative error of rounding a bell curve to the element. */
static double rounding_noise(const gm_element *element) {
    return ldexp(0.22, -element->mantissa_bits);
}

/* Twice the error to expect, and more where few elements make it up. Roundings add as noise: a
 * GEMM has two, and about a dozen lie behind a feed-forward's gradients. */
static double limit_of(const gm_layer *layer, gm_side side, gm_port port) {
    const int64_t *size = layer->size.axis;
    const bool backward = port == GM_PORT_DX || port >= GM_PORT_DW1;
    double noise = rounding_noise(&gm_elements[GM_BF16]);
    if (side == GM_LOWP)
        noise = rounding_noise(
            gm_layer_format(layer, backward ? GM_AS_GRADIENT : GM_AS_WEIGHT, false)->element);
    int roundings = gm_layer_only_casts(layer) ? 1 : side == GM_LOWP ? 2 : 3;
    if (layer->kind->topology == GM_FEED_FORWARD && !gm_layer_only_casts(layer))
        roundings = backward ? 12 : 5;
    const double elements =
        (double)(gm_min(size[GM_M], LEAST_FOR_ROWS) * gm_min(size[GM_N], size[GM_K]));
    return noise * sqrt(roundings) * (2 + 8 / sqrt(elements));
}

/* Whether each row's error is made of enough parts to have a limit of its own. A few large values
 * make up most of a gate's output, so it takes more of them. */
static bool has_steady_rows(const gm_layer *layer, gm_port port, int64_t columns) {
    const int64_t *size = layer->size.axis;
    if (layer->kind->topology == GM_FEED_FORWARD && !gm_layer_only_casts(layer))
        return gm_min(columns, size[is_by_token(port) ? GM_N : GM_M]) >= LEAST_FOR_GATED_ROWS;
    return columns >= LEAST_FOR_ROWS && (is_by_token(port) || size[GM_M] >= LEAST_FOR_ROWS);
}

typedef struct verifier {
    const gm_layer *layer;
    gm_layer_score *score;
    gemmill_error fault; /* the first */
} verifier;

static gemmill_status compare(verifier *self, gm_port port, gm_side side, const result *found,
                              const result *wanted, gemmill_error *error) {
    gm_port_score *score = &self->score->ports[port];
    distance apart;
    GM_TRY(measure(found, wanted, &apart, error));
    *(wanted->exact ? &score->errors[side] : &score->difference) = apart.whole;
    const double limit = self->score->too_small ? INFINITY : limit_of(self->layer, side, port);
    const bool by_rows = has_steady_rows(self->layer, port, wanted->columns);
    const bool whole_is_wrong = !(apart.whole < limit);
    if (!whole_is_wrong && !(by_rows && apart.worst_row > 2 * limit))
        return GEMMILL_OK;
    if (!self->score->wrong)
        gm_set_error(&self->fault, GEMMILL_FAILED,
                     "%s of the %s side is wrong: %s differs from %s by %.3g of its norm, and the "
                     "limit is %.3g",
                     gm_port_names[port], gm_side_names[side], whole_is_wrong ? "it" : "a row",
                     wanted->exact ? "the reference" : "the bf16 side's",
                     whole_is_wrong ? apart.whole : apart.worst_row,
                     whole_is_wrong ? limit : 2 * limit);
    self->score->wrong = score->wrong = true;
    return GEMMILL_OK;
}

static gemmill_status verify_port(verifier *self, gm_layer_run *const *runs, gm_port port,
                                  const double *values, result *results, gemmill_error *error) {
    for (gm_side side = 0; side < GM_SIDES; side++) {
        if (!runs[side])
            continue;
        GM_TRY(fetch(runs[side], port, &results[side], error));
        const result exact = {.exact = values,
                              .rows = is_by_token(port) ? self->score->tokens : results[side].rows,
                              .columns = results[side].columns};
        if (values)
            GM_TRY(compare(self, port, side, &results[side], &exact, error));
    }
    return runs[GM_LOWP] && runs[GM_REF]
               ? compare(self, port, GM_LOWP, &results[GM_LOWP], &results[GM_REF], error)
               : GEMMILL_OK;
}

gemmill_status gm_verify_layer(const gm_layer *layer, gm_layer_run *const runs[GM_SIDES],
                               gm_layer_score *score, gemmill_error *error) {
    const gm_program *program = &runs[runs[GM_LOWP] ? GM_LOWP : GM_REF]->program;
    *score = (gm_layer_score){.tokens = reference_tokens(layer, program),
                              .too_small = gm_min(layer->size.axis[GM_N], layer->size.axis[GM_K]) <
                                           LEAST_EXTENT};
    verifier self = {.layer = layer, .score = score};
    double *values[GM_PORTS] = {0};
    gemmill_status status = compute_reference(layer, program, score->tokens, values, error);
    for (gm_port port = GM_PORT_Y; port < GM_PORTS; port++) {
        result results[GM_SIDES] = {0};
        score->ports[port] = (gm_port_score){{NAN, NAN}, NAN, false};
        if (status == GEMMILL_OK && gm_has_port(program, port))
            status = verify_port(&self, runs, port, values[port == GM_PORT_QT ? GM_PORT_Q : port],
                                 results, error);
        for (gm_side side = 0; side < GM_SIDES; side++) {
            free((void *)results[side].operand.code_data);
            free((void *)results[side].operand.scale_data);
        }
    }
    for (gm_port port = 0; port < GM_PORTS; port++)
        free(values[port]);
    GM_TRY(status);
    return score->wrong ? gm_fail(error, "%s", self.fault.message) : GEMMILL_OK;
}
