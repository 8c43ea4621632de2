/* Verifies a cast that has a prologue. Every element of y, `sum` and a weight's gradient must be
 * within a bound of the reference; the codes and scales must then be those of that y, bit for bit.
 *
 * From 2^25 elements on, unless dweight needs them all, it takes the rows at both ends and a seeded
 * choice of the others. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "harness/cast_groups.h"
#include "harness/operations.h"
#include "reference/element.h"
#include "reference/prologue.h"

/* Before it is rounded, a result may be off by this share of its size: 256 roundings of fp32. The
 * longest sum in a row has 140, and the argument of a sigmoid costs up to 90. */
static const double tolerance = 0x1p-16;

/* The rows of doubles that one thread works in. */
enum { X, UP, RESIDUAL, WEIGHT, BIAS, DY, Y, Y_SIZE, DWEIGHT, DWEIGHT_SIZE, LINES };

static double value_at(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    return gm_decode(buffer->element, gm_load_code(buffer->element, dataset->data[id],
                                                   row * buffer->row_stride + column));
}

static gemmill_status compare_value(const gm_dataset *dataset, gm_buffer_id id, int64_t row,
                                    int64_t column, double value, double size,
                                    gemmill_error *error) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const double found = value_at(dataset, id, row, column);
    const double slack = isfinite(value) ? tolerance * size : 0;
    if (isnan(value) ? !isnan(found)
                     : !(found >= gm_rounded(buffer->element, value - slack) &&
                         found <= gm_rounded(buffer->element, value + slack)))
        return gm_fail(error,
                       "%s[%" PRId64 ", %" PRId64 "] is %.9g, but the reference has %.9g, give "
                       "or take %.2g and the rounding to %s",
                       gm_buffer_names[id], row, column, found, value, slack,
                       buffer->element->name);
    return GEMMILL_OK;
}

/* `sizes` may be NULL, for none. */
static gemmill_status compare_row(const gm_dataset *dataset, gm_buffer_id id, int64_t row,
                                  const double *wanted, const double *sizes, gemmill_error *error) {
    for (int64_t column = 0; column < dataset->operands.buffers[id].columns; column++)
        GM_TRY(compare_value(dataset, id, row, column, wanted[column], sizes ? sizes[column] : 0,
                             error));
    return GEMMILL_OK;
}

static gemmill_status verify_row(const gm_dataset *dataset, int64_t row, double *const *lines,
                                 gemmill_error *error) {
    static const gm_buffer_id inputs[] = {
        [X] = GM_X,           [UP] = GM_UP,     [RESIDUAL] = GM_RESIDUAL,
        [WEIGHT] = GM_WEIGHT, [BIAS] = GM_BIAS, [DY] = GM_DY};
    const gm_buffer *buffers = dataset->operands.buffers;
    const int64_t columns = buffers[GM_Y].columns;
    for (size_t line = 0; line < GM_COUNT(inputs); line++)
        for (int64_t column = 0; column < buffers[inputs[line]].columns; column++)
            lines[line][column] =
                value_at(dataset, inputs[line], row % buffers[inputs[line]].rows, column);
    if (buffers[GM_SUM].element) {
        for (int64_t column = 0; column < columns; column++)
            lines[X][column] = gm_rounded(buffers[GM_SUM].element,
                                          (float)lines[X][column] + (float)lines[RESIDUAL][column]);
        GM_TRY(compare_row(dataset, GM_SUM, row, lines[X], NULL, error));
    }
    const gm_prologue *prologue = &dataset->problem.prologue;
    const double row_weight = prologue->row_weight ? value_at(dataset, GM_ROW_WEIGHT, 0, row) : 0;
    double own[2] = {0}; /* the gradient of that, and its size */
    gm_reference_prologue(
        prologue, columns,
        &(gm_prologue_row){.x = lines[X],
                           .up = lines[UP],
                           .weight = lines[WEIGHT],
                           .bias = lines[BIAS],
                           .residual = lines[RESIDUAL],
                           .dy = lines[DY],
                           .row_weight = row_weight,
                           .y = lines[Y],
                           .dweight = prologue->row_weight ? &own[0] : lines[DWEIGHT],
                           .y_size = lines[Y_SIZE],
                           .dweight_size = prologue->row_weight ? &own[1] : lines[DWEIGHT_SIZE]});
    if (gm_has_row_weight_gradient(prologue))
        GM_TRY(compare_value(dataset, GM_DROW_WEIGHT, 0, row, own[0], own[1], error));
    return compare_row(dataset, GM_Y, row, lines[Y], lines[Y_SIZE], error);
}

enum { MOST_COMPARED = 1 << 24, EDGE_ROWS = 128 };

static bool is_sampled(const gm_dataset *dataset, int64_t row) {
    const gm_buffer *y = &dataset->operands.buffers[GM_Y];
    const uint64_t spacing = (uint64_t)gm_max(1, y->rows * y->columns / MOST_COMPARED);
    return gm_has_weight_gradient(&dataset->problem.prologue) || row < EDGE_ROWS ||
           row >= y->rows - EDGE_ROWS ||
           gm_random((uint64_t)(row + dataset->kind * y->rows)) % spacing == 0;
}

/* Chunks of rows, each with lines of its own, go to as many cores as there are. */
static gemmill_status verify_values(const gm_dataset *dataset, gm_check *check,
                                    gemmill_error *error) {
    const gm_buffer *y = &dataset->operands.buffers[GM_Y];
    const int64_t chunks = gm_max(1, gm_min(gm_min(y->rows * y->columns >> 20, y->rows), 64));
    const int64_t rows = gm_cast_rows_in_use(dataset);
    const int64_t chunk_rows = gm_ceil_div(rows, chunks);
    double *all = calloc((size_t)(chunks * LINES * y->columns + 1), sizeof *all);
    if (!all)
        return gm_no_memory(error);
    int64_t first_wrong = y->rows;
#pragma omp parallel for schedule(dynamic) if (chunks > 1)
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        double *lines[LINES];
        for (int line = 0; line < LINES; line++)
            lines[line] = all + (chunk * LINES + line) * y->columns;
        const int64_t end = gm_min((chunk + 1) * chunk_rows, rows);
        int64_t row = chunk * chunk_rows;
        gemmill_error fault;
        while (row < end &&
               (!is_sampled(dataset, row) || verify_row(dataset, row, lines, &fault) == GEMMILL_OK))
            row++;
#pragma omp critical
        if (row < gm_min(end, first_wrong)) {
            first_wrong = row;
            gm_set_error(error, GEMMILL_FAILED, "%s", fault.message);
        }
    }
    check->wrong = first_wrong < y->rows;
    if (!check->wrong && dataset->operands.buffers[GM_DWEIGHT].element) {
        double *dweight = all + DWEIGHT * y->columns;
        for (int64_t chunk = 1; chunk < chunks; chunk++)
            for (int64_t i = 0; i < 2 * y->columns; i++)
                dweight[i] += dweight[chunk * LINES * y->columns + i];
        check->wrong =
            compare_row(dataset, GM_DWEIGHT, 0, dweight, dweight + y->columns, error) != GEMMILL_OK;
    }
    free(all);
    return check->wrong ? GEMMILL_FAILED : GEMMILL_OK;
}

/* The twin's has been found right, and the same config must give the same bits. */
static gemmill_status verify_as_twin(const gm_dataset *dataset, const gm_dataset *witness,
                                     gm_buffer_id id, gm_check *check, gemmill_error *error) {
    check->wrong = dataset->operands.buffers[id].element &&
                   memcmp(dataset->blocks[id], witness->blocks[id], dataset->block_bytes[id]) != 0;
    return check->wrong
               ? gm_fail(error, "%s differs from the one that keep=1 gives", gm_buffer_names[id])
               : GEMMILL_OK;
}

/* `witness` has y. To the verifier of casts, that is the input. */
static gemmill_status verify(const gm_dataset *dataset, const gm_dataset *witness, gm_check *check,
                             gemmill_error *error) {
    GM_TRY(verify_values(witness, check, error));
    gm_dataset cast = *dataset;
    cast.operands.buffers[GM_X] = witness->operands.buffers[GM_Y];
    cast.operands.buffers[GM_X].written = false;
    cast.data[GM_X] = witness->data[GM_Y];
    GM_TRY(verify_as_twin(dataset, witness, GM_SUM, check, error));
    GM_TRY(verify_as_twin(dataset, witness, GM_DROW_WEIGHT, check, error));
    return gm_verify_bits(&cast, check, error);
}

/* If the plan does not write y, its twin is run on the same inputs: the same config, with keep=1.
 */
gemmill_status gm_cast_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error) {
    (void)peer;
    const gm_dataset *dataset = &trial->dataset;
    if (!plan->problem.prologue.kind)
        return gm_verify_bits(dataset, check, error);
    if (plan->problem.prologue.keep)
        return verify(dataset, dataset, check, error);
    const gm_size size = dataset->operands.size;
    gm_problem problem = plan->problem;
    problem.prologue.keep = true;
    gemmill_plan *twin;
    GM_TRY(gm_plan_create(plan->context, &problem,
                          gm_plan_part_for(plan, size.axis[GM_M])->module->config_text.text, &twin,
                          error));
    gm_trial witness;
    gemmill_status status =
        gm_trial_open(&witness, plan->context, &problem, size, dataset->kind, false, error);
    if (status == GEMMILL_OK) {
        status = gm_trial_run(&witness, gm_plan_run_enqueue, &(gm_plan_run){twin, &witness}, error);
        if (status == GEMMILL_OK)
            status = verify(dataset, &witness.dataset, check, error);
        gm_trial_close(&witness);
    }
    gemmill_plan_destroy(twin);
    return status;
}
