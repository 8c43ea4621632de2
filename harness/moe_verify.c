/* Verifies an expert layer, and its stages route and combine. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "harness/operations.h"
#include "harness/verify.h"
#include "reference/element.h"
#include "reference/moe.h"

/* Fewer tokens are compared once they would cost more multiplications than this. */
static const double multiply_budget = 0x1p28;

int64_t gm_route_expect(const gm_dataset *wanted) {
    gm_reference_route(&wanted->problem, &wanted->operands, wanted->data);
    return wanted->operands.buffers[GM_Q].rows * wanted->operands.buffers[GM_Q].columns;
}

int64_t gm_combine_expect(const gm_dataset *wanted) {
    gm_reference_combine(&wanted->problem, &wanted->operands, wanted->data);
    return wanted->operands.buffers[GM_Y].rows * wanted->operands.buffers[GM_Y].columns;
}

/* A layer of evenly spaced tokens that end with the last. Each is computed as if it were alone. */
static gm_view sample_tokens(const gm_dataset *dataset, int64_t *first, int64_t *step) {
    gm_view view = {dataset->operands, {0}};
    memcpy(view.data, dataset->data, sizeof view.data);
    int64_t *axes = view.operands.size.axis;
    const double each =
        3.0 * dataset->problem.router.top_k * (double)axes[GM_N] * (double)(axes[GM_K] + 1);
    const int64_t last = axes[GM_M] - 1;
    *step = gm_max(1, gm_min(last, (int64_t)((double)last * each / multiply_budget) + 1));
    *first = last % *step;
    axes[GM_M] = last / *step + 1;
    static const gm_buffer_id of_tokens[] = {GM_X, GM_TOP_K_INDEX, GM_TOP_K_WEIGHTS, GM_Y};
    for (size_t i = 0; i < GM_COUNT(of_tokens); i++) {
        gm_buffer *buffer = &view.operands.buffers[of_tokens[i]];
        view.data[of_tokens[i]] =
            (char *)view.data[of_tokens[i]] + *first * buffer->row_stride * buffer->element->bytes;
        buffer->rows = axes[GM_M];
        buffer->row_stride *= *step;
    }
    return view;
}

static double y_at(const gm_operands *operands, void *const *data, int64_t row, int64_t column) {
    const gm_buffer *y = &operands->buffers[GM_Y];
    return gm_decode(y->element,
                     gm_load_code(y->element, data[GM_Y], row * y->row_stride + column));
}

static gemmill_status check_finite(const gm_dataset *dataset, gemmill_error *error) {
    const gm_buffer *y = &dataset->operands.buffers[GM_Y];
    int64_t first = INT64_MAX;
#pragma omp parallel for reduction(min : first) if (y->rows > 256)
    for (int64_t token = 0; token < y->rows; token++)
        for (int64_t column = 0; column < y->columns; column++)
            if (!isfinite(y_at(&dataset->operands, dataset->data, token, column)))
                first = gm_min(first, token);
    return first == INT64_MAX
               ? GEMMILL_OK
               : gm_fail(error, "the result of token %" PRId64 " was not written, or is not finite",
                         first);
}

/* A value that rounds the other way between the GEMMs moves all of a token's results. So tokens are
 * compared in the L2 norm, to within one such rounding of every value, or four in bf16. A wrong
 * expert, weight or scale costs several times as much. */
static gemmill_status compare(const gm_problem *problem, const gm_view *found,
                              const gm_view *wanted, int64_t first, int64_t step, gm_check *check,
                              gemmill_error *error) {
    const gm_buffer *y = &wanted->operands.buffers[GM_Y];
    const double tolerance = ldexp(1, -1 - (int)gm_min(problem->a->element->mantissa_bits, 5));
    double all_errors = 0, all_values = 0;
    for (int64_t token = 0; token < y->rows; token++) {
        double errors = 0, values = 0;
        for (int64_t column = 0; column < y->columns; column++) {
            const double value = y_at(&wanted->operands, wanted->data, token, column);
            errors += pow(y_at(&found->operands, found->data, token, column) - value, 2);
            values += value * value;
        }
        if (!(errors <= tolerance * tolerance * values))
            return gm_fail(
                error, "the result of token %" PRId64 " has a relative error of %.3g, over %.3g",
                first + token * step, sqrt(errors / values), tolerance);
        all_errors += errors;
        all_values += values;
    }
    check->relative_error = all_values > 0 ? sqrt(all_errors / all_values) : 0;
    check->compared = y->rows * y->columns;
    return GEMMILL_OK;
}

gemmill_status gm_moe_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                             gm_check *check, gemmill_error *error) {
    (void)peer;
    const gm_dataset *dataset = &trial->dataset;
    check->wrong = gm_verify_guards(dataset, error) != GEMMILL_OK ||
                   check_finite(dataset, error) != GEMMILL_OK;
    if (check->wrong || gm_buffer_bytes(&dataset->operands.buffers[GM_Y]) == 0)
        return check->wrong ? GEMMILL_FAILED : GEMMILL_OK;
    int64_t first, step;
    const gm_view found = sample_tokens(dataset, &first, &step);
    gm_view wanted = found;
    gm_buffer *y = &wanted.operands.buffers[GM_Y];
    y->row_stride = y->columns;
    wanted.data[GM_Y] = malloc(gm_buffer_bytes(y));
    gemmill_status status =
        wanted.data[GM_Y] ? gm_reference_moe(&plan->problem, &wanted.operands, wanted.data, error)
                          : gm_no_memory(error);
    if (status == GEMMILL_OK) {
        status = compare(&plan->problem, &found, &wanted, first, step, check, error);
        check->wrong = status != GEMMILL_OK;
    }
    free(wanted.data[GM_Y]);
    return status;
}
