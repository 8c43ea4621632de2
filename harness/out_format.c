#include "harness/out_format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "gen/gemm/result.h"
#include "reference/cast.h"

/* The given scale is calibrated on so many elements. Random data gets headroom above them. Exact
 * data gets none, so that a few codes saturate. */
enum { CALIBRATION = 64, HEADROOM = 16 };

void gm_fill_given_scale(const gm_dataset *dataset) {
    const gm_format *format = dataset->problem.fusion.out_format;
    if (!format || format->scaling != GM_PER_TENSOR)
        return;
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    double amax = 1;
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    gm_reference reference;
    if (partition.rows > 0 && d->columns > 0 &&
        gm_reference_open(&reference, &dataset->problem, &dataset->operands, dataset->data, NULL) ==
            GEMMILL_OK) {
        const gm_group *group = partition.groups;
        for (uint64_t i = 0; i < CALIBRATION; i++) {
            do
                group = &partition.groups[(group->index + 1) % partition.count];
            while (group->rows == 0);
            const int64_t row =
                group->first_row + (int64_t)(gm_random(2 * i) % (uint64_t)group->rows);
            const int64_t column = (int64_t)(gm_random(2 * i + 1) % (uint64_t)d->columns);
            const double value = gm_reference_element(&reference, row, column).value;
            amax = isfinite(value) ? fmax(amax, fabs(value)) : amax;
        }
        gm_reference_close(&reference);
    }
    amax *= dataset->kind == GM_EXACT_DATA ? 1 : HEADROOM;
    *(float *)dataset->data[GM_D_SCALE] = (float)(amax / gm_largest(format->element));
}

static gm_operand result_of(const gm_dataset *dataset) {
    const gm_buffer *buffers = dataset->operands.buffers;
    return (gm_operand){.format = dataset->problem.fusion.out_format,
                        .k = buffers[GM_D].columns,
                        .codes = buffers[GM_D],
                        .scales = buffers[GM_D_SCALE],
                        .code_data = dataset->data[GM_D],
                        .scale_data = dataset->data[GM_D_SCALE]};
}

static double code_value(const gm_operand *d, int64_t row, int64_t column) {
    return gm_decode(d->format->element, gm_operand_code(d, row, column));
}

double gm_dequantized(const gm_dataset *dataset, int64_t row, int64_t column) {
    const gm_operand d = result_of(dataset);
    return code_value(&d, row, column) * gm_operand_scale(&d, row, column);
}

/* By tolerance */

/* Whether the wide result may be a NaN or an infinity. */
static bool may_overflow(const gm_element *out, gm_expected x) {
    return !(fabs(x.value) + x.bound <= gm_largest(out));
}

/* A scale is NaN only over an element that is not finite. Any other is the least of all, or brings
 * the block's largest code near the top of the range. */
static bool suits_block(const gm_reference *reference, const gm_operand *d, int64_t row,
                        int64_t first) {
    const double least_scale = 1e-12;
    const double scale = gm_operand_scale(d, row, first);
    for (int64_t column = first; column < gm_min(first + d->format->block_columns, d->k); column++)
        if (isnan(scale) ? may_overflow(reference->problem->out,
                                        gm_reference_element(reference, row, column))
                         : fabs(code_value(d, row, column)) >= gm_largest(d->format->element) / 4)
            return scale > 0 || isnan(scale);
    return scale > 0 && scale < least_scale;
}

static bool is_near(const gm_element *out, const gm_operand *d, const gm_probe *probe) {
    const gm_element *element = d->format->element;
    const double scale = gm_operand_scale(d, probe->row, probe->column);
    const double code = code_value(d, probe->row, probe->column);
    if (isnan(scale))
        return code == 0;
    if (isnan(code))
        return d->format->scaling == GM_PER_TENSOR && may_overflow(out, probe->expected);
    /* Anything may saturate under a given scale, and the top eighth of a binade under MX's. */
    const double largest = gm_largest(element);
    const double reach = d->format->scaling == GM_PER_TENSOR    ? INFINITY
                         : d->format->scaling == GM_MICROSCALED ? largest * 8 / 7
                                                                : largest;
    const double wanted = probe->expected.value / scale;
    const double bound = probe->expected.bound / scale + ldexp(fabs(wanted), -22);
    if (!isfinite(wanted) || fabs(wanted) - bound > reach)
        return false;
    const double clamped = fmax(-largest, fmin(wanted, largest));
    return fabs(code - clamped) <=
           bound + gm_rounding_error(element, fmin(fabs(wanted) + bound, largest));
}

static gemmill_status verify_probes(const gm_reference *reference, const gm_operand *d,
                                    const gm_sample *sample, gemmill_error *error) {
    const int64_t block = d->format->block_columns;
    int64_t verified = -1; /* the index of the last scale that was found to suit */
    for (const gm_probe *probe = sample->probes; probe < sample->probes + sample->count; probe++) {
        const int64_t index = gm_operand_scale_index(d, probe->row, probe->column);
        const double scale = gm_operand_scale(d, probe->row, probe->column);
        if (block && index != verified &&
            !suits_block(reference, d, probe->row, probe->column / block * block))
            return gm_fail(
                error, "d.scale[%" PRId64 ",%" PRId64 "] is %.9g, which does not suit its block",
                probe->row, probe->column / block, scale);
        verified = index;
        if (!is_near(reference->problem->out, d, probe))
            return gm_fail(error,
                           "D[%" PRId64 ",%" PRId64 "] is %g times %.9g, but should be %.9g, "
                           "within %.3g and a code's rounding",
                           probe->row, probe->column, code_value(d, probe->row, probe->column),
                           scale, probe->expected.value, probe->expected.bound);
    }
    return GEMMILL_OK;
}

gemmill_status gm_verify_codes(const gm_dataset *dataset, const gm_sample *sample,
                               gemmill_error *error) {
    const gm_operand d = result_of(dataset);
    gm_reference reference;
    GM_TRY(
        gm_reference_open(&reference, &dataset->problem, &dataset->operands, dataset->data, error));
    const gemmill_status status = verify_probes(&reference, &d, sample, error);
    gm_reference_close(&reference);
    return status;
}

/* Bit for bit */

/* So many columns are cast at a time: whole blocks of every out-format. */
enum { RUN = 1024, LEAST_BLOCK = 32 };

static gemmill_status verify_run(const gm_dataset *dataset, const gm_dataset *wide, int64_t row,
                                 int64_t first, gemmill_error *error) {
    const gm_operand d = result_of(dataset);
    const gm_cast cast = gm_result_cast(&dataset->problem);
    const int64_t count = gm_min(RUN, d.k - first);
    const int64_t start = row * wide->operands.buffers[GM_D].row_stride + first;
    uint8_t codes[RUN];
    uint32_t scales[RUN / LEAST_BLOCK];
    if (cast.given_scale)
        memcpy(scales, d.scale_data, sizeof(float));
    gm_reference_cast_part(&cast, GM_ROWWISE, 1, count,
                           (gm_strided){(char *)wide->data[GM_D] + start * cast.wide->bytes, 0, 1},
                           0, &(gm_quantized){.codes = codes, .scales = {scales, 0, 1}});
    const int64_t block = d.format->block_columns;
    for (int64_t i = 0; block && i < count; i += block) {
        const uint32_t found =
            gm_load_code(d.format->scale, d.scale_data, gm_operand_scale_index(&d, row, first + i));
        const uint32_t wanted = gm_load_code(d.format->scale, scales, i / block);
        if (found != wanted)
            return gm_fail(error,
                           "d.scale[%" PRId64 ",%" PRId64 "] has the bits 0x%02" PRIX32
                           ", but the cast of the wide result has 0x%02" PRIX32,
                           row, (first + i) / block, found, wanted);
    }
    for (int64_t i = 0; i < count; i++)
        if (gm_operand_code(&d, row, first + i) != codes[i])
            return gm_fail(error,
                           "D[%" PRId64 ",%" PRId64 "] has the bits 0x%02" PRIX32
                           ", but the cast of the wide result has 0x%02X",
                           row, first + i, gm_operand_code(&d, row, first + i), codes[i]);
    return GEMMILL_OK;
}

static gemmill_status verify_row(const gm_dataset *dataset, const gm_dataset *wide, int64_t row,
                                 gemmill_error *error) {
    for (int64_t first = 0; first < dataset->operands.buffers[GM_D].columns; first += RUN)
        GM_TRY(verify_run(dataset, wide, row, first, error));
    return GEMMILL_OK;
}

gemmill_status gm_verify_cast_of(const gm_dataset *dataset, const gm_dataset *wide,
                                 gemmill_error *error) {
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    int64_t first = INT64_MAX;
#pragma omp parallel for reduction(min : first) if (d->rows * d->columns > 1 << 18)
    for (int64_t row = 0; row < d->rows; row++)
        if (gm_group_of_row(&partition, row) && verify_row(dataset, wide, row, NULL) != GEMMILL_OK)
            first = gm_min(first, row);
    return first == INT64_MAX ? GEMMILL_OK : verify_row(dataset, wide, first, error);
}

static gemmill_status compare_with_twin(const gemmill_plan *twin, const gm_dataset *dataset,
                                        gm_check *check, gemmill_error *error) {
    gm_trial wide;
    GM_TRY(gm_trial_open(&wide, twin->context, &twin->problem, dataset->operands.size,
                         dataset->kind, false, error));
    gm_check of_twin = {0};
    gemmill_status status = gm_trial_route(&wide, dataset->routing, error);
    if (status == GEMMILL_OK)
        status = gm_about(gm_check_trial(twin, &wide, NULL, &of_twin, error), error,
                          "without the out-format");
    check->wrong = of_twin.wrong;
    if (status == GEMMILL_OK) {
        gm_partition partition;
        gm_dataset_partition(dataset, &partition);
        status = gm_verify_cast_of(dataset, &wide.dataset, error);
        check->wrong = status != GEMMILL_OK;
        check->compared = partition.rows * dataset->operands.buffers[GM_D].columns;
    }
    gm_trial_close(&wide);
    return status;
}

gemmill_status gm_check_against_twin(const gemmill_plan *plan, const gm_trial *trial,
                                     gm_check *check, gemmill_error *error) {
    const gm_plan_part *part = gm_plan_part_for(plan, trial->dataset.operands.size.axis[GM_M]);
    gm_problem problem = plan->problem;
    problem.fusion.out_format = NULL;
    problem.shape.axis[GM_M].low = part->m.low;
    problem.shape.axis[GM_M].high = part->m.high;
    gemmill_plan *twin;
    gemmill_error refusal;
    gemmill_status status =
        gm_plan_create(plan->context, &problem, part->module->config_text.text, &twin, &refusal);
    /* Wide results take more shared memory than codes do. */
    if (status == GEMMILL_INVALID) {
        gm_about(status, &refusal,
                 "the codes are checked only within a bound, for this config needs its out-format");
        gm_builder_warn(refusal.message, &plan->context->builder);
        return GEMMILL_OK;
    }
    if (status != GEMMILL_OK)
        return gm_fail(error, "without the out-format: %s", refusal.message);
    status = compare_with_twin(twin, &trial->dataset, check, error);
    gemmill_plan_destroy(twin);
    return status;
}
