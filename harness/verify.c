#include "harness/verify.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "harness/out_format.h"
#include "reference/element.h"

/* A sample is made finer than the tiles while it costs fewer multiplications than this. */
static const double multiply_budget = 0x1p28;
static const double probe_budget = 0x1p22;

/* Shrinks cells, keeping them divisors of the tile, as far as the budgets allow. */
static void choose_cells(gm_size size, int64_t cell[2]) {
    const double elements = (double)size.axis[GM_M] * (double)size.axis[GM_N];
    const double affordable =
        fmin(probe_budget, multiply_budget / (double)gm_max(1, size.axis[GM_K]));
    if (elements <= affordable)
        cell[GM_M] = cell[GM_N] = 1;
    for (;;) {
        const double cells = (double)gm_ceil_div(size.axis[GM_M], cell[GM_M]) *
                             (double)gm_ceil_div(size.axis[GM_N], cell[GM_N]);
        const int side =
            cell[GM_M] % 2 == 0 && (cell[GM_M] > cell[GM_N] || cell[GM_N] % 2 != 0) ? GM_M : GM_N;
        if (2 * cells > affordable || cell[side] % 2 != 0)
            return;
        cell[side] /= 2;
    }
}

static int64_t pick(int64_t start, int64_t cell, int64_t extent, uint64_t counter) {
    return start + (int64_t)(gm_random(counter) % (uint64_t)gm_min(cell, extent - start));
}

static void add_probe(gm_sample *sample, const gm_group *group, int64_t row, int64_t column) {
    sample->probes[sample->count++] = (gm_probe){.row = group->first_row + row, .column = column};
}

/* The first and last rows get a probe in every `step` columns. */
static void place_probes(gm_sample *sample, const gm_group *group, int64_t n, const int64_t cell[2],
                         int64_t step) {
    const int64_t m = group->rows;
    const int64_t before = sample->count;
    for (int64_t row = 0; row < m; row += cell[GM_M]) {
        for (int64_t column = 0; column < n; column += cell[GM_N]) {
            const uint64_t counter = 2 * (uint64_t)sample->count;
            add_probe(sample, group, pick(row, cell[GM_M], m, counter),
                      pick(column, cell[GM_N], n, counter + 1));
        }
    }
    if (sample->count - before == m * n)
        return;
    for (int64_t column = 0; column < n; column += step) {
        add_probe(sample, group, 0, pick(column, step, n, (uint64_t)sample->count));
        if (m > 1)
            add_probe(sample, group, m - 1, pick(column, step, n, (uint64_t)sample->count));
    }
    for (int64_t row = 1; row < m - 1; row++) {
        add_probe(sample, group, row, 0);
        if (n > 1)
            add_probe(sample, group, row, n - 1);
    }
}

/* Whole rows of many groups would cost as much as reading all the weights twice. */
static gemmill_status place_all_probes(gm_sample *sample, const gm_dataset *dataset,
                                       const int tile[2], gemmill_error *error) {
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    const int64_t n = dataset->operands.buffers[GM_D].columns;
    if (partition.rows == 0 || n == 0)
        return GEMMILL_OK;
    const int64_t k = dataset->operands.size.axis[GM_K];
    const bool along_k = dataset->problem.groups.grouping == GM_ALONG_K;
    int64_t cell[2] = {tile[GM_M], tile[GM_N]};
    choose_cells((gm_size){{partition.rows, n, along_k ? k / partition.count : k}}, cell);
    const int64_t step = partition.in_use > 1 ? cell[GM_N] : 1;
    const int64_t most =
        (partition.rows / cell[GM_M] + partition.in_use) * gm_ceil_div(n, cell[GM_N]) +
        2 * (partition.rows + partition.in_use * gm_ceil_div(n, step));
    sample->probes = calloc((size_t)most, sizeof *sample->probes);
    if (!sample->probes)
        return gm_no_memory(error);
    for (int i = 0; i < partition.count; i++)
        place_probes(sample, &partition.groups[i], n, cell, step);
    return GEMMILL_OK;
}

gemmill_status gm_sample_create(gm_sample *sample, const gm_dataset *dataset, const int tile[2],
                                gemmill_error *error) {
    *sample = (gm_sample){0};
    GM_TRY(place_all_probes(sample, dataset, tile, error));
    if (sample->count == 0)
        return GEMMILL_OK;
    gm_reference reference;
    const gemmill_status status =
        gm_reference_open(&reference, &dataset->problem, &dataset->operands, dataset->data, error);
    if (status != GEMMILL_OK) {
        free(sample->probes);
        *sample = (gm_sample){0};
        return status;
    }
    const gm_fusion *fusion = &dataset->problem.fusion;
    reference.exact_sums = dataset->kind == GM_EXACT_DATA &&
                           (fusion->activation || fusion->expression.hash || fusion->out_format);
#pragma omp parallel for schedule(static, 64)
    for (int64_t i = 0; i < sample->count; i++) {
        gm_probe *probe = &sample->probes[i];
        probe->expected = gm_reference_element(&reference, probe->row, probe->column);
    }
    gm_reference_close(&reference);
    return GEMMILL_OK;
}

static double result_at(const gm_dataset *dataset, const gm_probe *probe) {
    if (dataset->problem.fusion.out_format)
        return gm_dequantized(dataset, probe->row, probe->column);
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    return gm_decode(d->element, gm_load_code(d->element, dataset->data[GM_D],
                                              probe->row * d->row_stride + probe->column));
}

double gm_relative_error(const gm_dataset *dataset, const gm_sample *sample) {
    double errors = 0;
    double values = 0;
    for (int64_t i = 0; i < sample->count; i++) {
        const double expected = sample->probes[i].expected.value;
        const double difference = result_at(dataset, &sample->probes[i]) - expected;
        /* An expression may give an infinity on purpose. */
        if (dataset->problem.fusion.expression.hash &&
            !isfinite(expected + sample->probes[i].expected.bound))
            continue;
        errors += difference * difference;
        values += expected * expected;
    }
    return values > 0 ? sqrt(errors / values) : sqrt(errors);
}

static gemmill_status check_untouched(const gm_dataset *dataset, gm_buffer_id id, size_t start,
                                      size_t end, gemmill_error *error) {
    for (size_t at = start; at < end; at++)
        if (dataset->blocks[id][at] != GM_POISON)
            return gm_fail(error,
                           "a byte outside the %s was written, %" PRId64 " bytes from its start",
                           id == GM_WORKSPACE ? "workspace"
                           : id == GM_D_SCALE ? "result's scales"
                                              : "result",
                           (int64_t)at - (int64_t)dataset->offsets[id]);
    return GEMMILL_OK;
}

static gemmill_status check_guards_of(const gm_dataset *dataset, gm_buffer_id id,
                                      gemmill_error *error) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const size_t bytes = (size_t)buffer->element->bytes;
    /* A line is a row, or a column if that is what lies together. */
    const bool by_columns = buffer->column_stride > buffer->row_stride;
    const int64_t lines = by_columns ? buffer->columns : buffer->rows;
    const int64_t length = by_columns ? buffer->rows : buffer->columns;
    const int64_t line_stride = by_columns ? buffer->column_stride : buffer->row_stride;
    const int64_t stride = by_columns ? buffer->row_stride : buffer->column_stride;
    const int64_t run = stride > 1 ? 1 : length;
    size_t gap = 0;
    for (int64_t line = 0; line < lines; line++) {
        for (int64_t at = 0; at < length; at += run) {
            const size_t start =
                dataset->offsets[id] + (size_t)(line * line_stride + at * stride) * bytes;
            GM_TRY(check_untouched(dataset, id, gap, start, error));
            gap = start + (size_t)run * bytes;
        }
    }
    return check_untouched(dataset, id, gap, dataset->block_bytes[id], error);
}

gemmill_status gm_verify_guards(const gm_dataset *dataset, gemmill_error *error) {
    for (int id = 0; id < GM_BUFFERS; id++)
        if (dataset->operands.buffers[id].written)
            GM_TRY(check_guards_of(dataset, (gm_buffer_id)id, error));
    return GEMMILL_OK;
}

/* Rows of no group must still be poison. No element of D's other rows may be, if that is a NaN. */
static gemmill_status check_written(const gm_dataset *dataset, gm_buffer_id id,
                                    gemmill_error *error) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    if (!buffer->written)
        return GEMMILL_OK;
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    const gm_element *element = buffer->element;
    const uint32_t poison = UINT32_MAX >> (32 - 8 * element->bytes);
    const bool shows = id == GM_D && isnan(gm_decode(element, poison)); /* not in e4m3fnuz */
    int64_t first = INT64_MAX;
#pragma omp parallel for reduction(min : first) if (buffer->rows * buffer->columns > 1 << 20)
    for (int64_t row = 0; row < buffer->rows; row++) {
        const bool in_group = gm_group_of_row(&partition, row);
        for (int64_t column = 0; (shows || !in_group) && column < buffer->columns; column++) {
            const int64_t at = row * buffer->row_stride + column * buffer->column_stride;
            if ((gm_load_code(element, dataset->data[id], at) == poison) == in_group)
                first = gm_min(first, row * buffer->columns + column);
        }
    }
    if (first == INT64_MAX)
        return GEMMILL_OK;
    const int64_t row = first / buffer->columns;
    return gm_fail(error, "%s[%" PRId64 ",%" PRId64 "] was %s", id == GM_D ? "D" : "d.scale", row,
                   first % buffer->columns,
                   gm_group_of_row(&partition, row) ? "not written"
                                                    : "written, but no group has that row");
}

gemmill_status gm_verify_sample(const gm_dataset *dataset, const gm_sample *sample,
                                gemmill_error *error) {
    GM_TRY(gm_verify_guards(dataset, error));
    GM_TRY(check_written(dataset, GM_D, error));
    GM_TRY(check_written(dataset, GM_D_SCALE, error));
    if (dataset->problem.fusion.out_format)
        return gm_verify_codes(dataset, sample, error);
    const gm_element *out = dataset->problem.out;
    const gm_fusion *fusion = &dataset->problem.fusion;
    const bool exact =
        dataset->kind == GM_EXACT_DATA && fusion->activation <= GM_RELU && !fusion->expression.hash;
    for (int64_t i = 0; i < sample->count; i++) {
        const gm_probe *probe = &sample->probes[i];
        const double result = result_at(dataset, probe);
        const double rounded = gm_rounded(out, probe->expected.value);
        /* An infinity's bound is infinite too, and would admit anything. */
        const bool bounded = !exact && isfinite(probe->expected.value);
        if (result == rounded || (isnan(result) && isnan(rounded)) ||
            (bounded && (isinf(probe->expected.bound) ||
                         fabs(result - probe->expected.value) <= probe->expected.bound)))
            continue;
        return gm_fail(
            error, "on %s data D[%" PRId64 ",%" PRId64 "] is %.9g, but should be %.9g, within %.3g",
            dataset->kind == GM_EXACT_DATA ? "integer" : "random", probe->row, probe->column,
            result, exact ? rounded : probe->expected.value, exact ? 0 : probe->expected.bound);
    }
    return GEMMILL_OK;
}
