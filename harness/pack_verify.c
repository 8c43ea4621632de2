/* The inputs of `pack` and `unpack`, and the verification of their results.
 *
 * A 4-bit layout only moves bits, so its inputs are any bits at all, but for what packing looks at.
 * Exact data has zero points above 15 and, in the second half of its rows, blocks to be refused. */
#include <inttypes.h>
#include <math.h>

#include "gen/core/sparsity.h"
#include "gen/pack/problem.h"
#include "harness/cast_groups.h"
#include "harness/operations.h"
#include "harness/verify.h"
#include "reference/element.h"
#include "reference/packing.h"

enum { SPOILT_ONE_IN = 19, ZERO_BLOCK_ONE_IN = 5, SIGNS = 0x88 };

static uint64_t seed_at(gm_buffer_id id, int64_t row, int64_t column) {
    return gm_random(((uint64_t)row << 32 | (uint64_t)column) * GM_BUFFERS + id);
}

static bool is_spoilt(const gm_dataset *dataset, int64_t row, uint64_t seed) {
    return dataset->kind == GM_EXACT_DATA && row >= dataset->operands.size.axis[GM_M] / 2 &&
           (seed >> 32) % SPOILT_ONE_IN == 0;
}

static void fill_bits(const gm_dataset *dataset, gm_buffer_id id) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
#pragma omp parallel for if (buffer->rows * buffer->columns > 1 << 20)
    for (int64_t row = 0; row < buffer->rows; row++) {
        for (int64_t column = 0; column < buffer->columns; column++) {
            const uint64_t seed = seed_at(id, row, column);
            const bool is_code = id == GM_Q_ZERO && !is_spoilt(dataset, row, seed);
            gm_store_code(buffer->element, dataset->data[id],
                          row * buffer->row_stride + column * buffer->column_stride,
                          (uint32_t)(is_code ? seed % 16 : seed));
        }
    }
}

/* Rows reach both ends of the range of scales. Blocks of zeros and spoilt ones keep any scale. */
static void bring_into_span(const gm_dataset *dataset, int group, bool may_spoil) {
    static const int tops[] = {127, 254, GM_REBASED_SPAN - 1, 4, GM_REBASED_SPAN, 130};
    const gm_operand q = gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_Q);
#pragma omp parallel for if (q.codes.rows * q.k > 1 << 20)
    for (int64_t row = 0; row < q.codes.rows; row++) {
        uint8_t *codes = (uint8_t *)dataset->data[GM_Q] + row * q.codes.row_stride;
        const int top = tops[(size_t)(row + group) % GM_COUNT(tops)];
        for (int64_t first = 0; first < q.k; first += GM_CHUNK_CODES) {
            const uint64_t seed = seed_at(GM_B_SCALE, group * q.codes.rows + row, first);
            uint8_t *scale =
                (uint8_t *)dataset->data[GM_Q_SCALE] + gm_operand_scale_index(&q, row, first);
            if (seed % ZERO_BLOCK_ONE_IN == 0)
                for (int64_t i = first / 2; i < gm_min(first / 2 + GM_CHUNK_BYTES, q.k / 2); i++)
                    codes[i] &= SIGNS;
            if (may_spoil && is_spoilt(dataset, row, seed))
                *scale = (uint8_t)(seed >> 63 ? UINT8_MAX : top - GM_REBASED_SPAN);
            else if (seed % ZERO_BLOCK_ONE_IN != 0 ||
                     (q.k % 2 != 0 && first + GM_CHUNK_CODES > q.k))
                *scale = (uint8_t)gm_max(0, top - (int)((seed >> 16) % GM_REBASED_SPAN));
        }
    }
}

static void fill_inputs(const gm_dataset *dataset) {
    for (gm_buffer_id id = 0; id < GM_BUFFERS; id++)
        if (dataset->operands.buffers[id].element && !dataset->operands.buffers[id].written)
            fill_bits(dataset, id);
}

/* Every matrix of a stack is given the same values, so its number goes into each row. */
static void fill_for_folding(const gm_dataset *matrix, int group) {
    const gm_buffer *codes = &matrix->operands.buffers[GM_Q];
    gm_fold_fill(matrix);
    for (int64_t row = 0; group > 0 && codes->columns > 1 && row < codes->rows; row++)
        ((uint8_t *)matrix->data[GM_Q])[row * codes->row_stride] = (uint8_t)(group % 64);
}

void gm_pack_fill(const gm_dataset *dataset) {
    const int height = gm_stack_height(dataset);
    if (dataset->problem.packed)
        fill_inputs(dataset);
    for (int group = 0; group < height; group++) {
        const gm_dataset matrix = gm_stack_member(dataset, group);
        if (!dataset->problem.packed)
            fill_for_folding(&matrix, group);
        else if (gm_is_rebased(&dataset->problem))
            bring_into_span(&matrix, group, group >= height / 2);
    }
}

void gm_unpack_fill(const gm_dataset *dataset) {
    fill_inputs(dataset);
    const gm_buffer *row_scales = &dataset->operands.buffers[GM_B_TENSOR_SCALE];
    for (int64_t row = 0; row < row_scales->rows; row++) {
        const uint64_t seed = seed_at(GM_B_TENSOR_SCALE, row, 0);
        ((float *)dataset->data[GM_B_TENSOR_SCALE])[row * row_scales->row_stride] =
            is_spoilt(dataset, row, seed) ? NAN : ldexpf(1, (int)(seed % 244) - 122);
    }
}

static int64_t all_elements(const gm_dataset *dataset) {
    return dataset->operands.buffers[GM_Q].rows * dataset->operands.size.axis[GM_N];
}

int64_t gm_pack_expect(const gm_dataset *wanted) {
    gm_sparse_verdict first = GM_NO_OFFENCE;
    for (int group = 0; group < gm_stack_height(wanted); group++) {
        gm_dataset matrix = gm_stack_member(wanted, group);
        gm_sparse_verdict verdict = GM_NO_OFFENCE;
        matrix.data[GM_VERDICT] = &verdict;
        gm_reference_pack(&matrix.problem, &matrix.operands, matrix.data);
        if (first == GM_NO_OFFENCE && verdict != GM_NO_OFFENCE)
            first = verdict + gm_verdict_at(group * gm_verdict_group_rows(&wanted->problem), 0);
    }
    if (wanted->data[GM_VERDICT])
        memcpy(wanted->data[GM_VERDICT], &first, sizeof first);
    return all_elements(wanted);
}

int64_t gm_unpack_expect(const gm_dataset *wanted) {
    for (int group = 0; group < gm_stack_height(wanted); group++) {
        const gm_dataset matrix = gm_stack_member(wanted, group);
        gm_reference_unpack(&matrix.problem, &matrix.operands, matrix.data);
    }
    return all_elements(wanted);
}

/* Under a NaN scale the codes mean nothing. A zero may have either sign. */
static bool is_folded_right(const gm_operand *source, const gm_operand *packed, int64_t row) {
    const gm_element *element = packed->format->element;
    const double scale = gm_folded_scale(source, row, element);
    const double stored = gm_operand_scale(packed, row, 0);
    if (isnan(scale))
        return isnan(stored) &&
               ((const uint32_t *)packed->scale_data)[row * packed->scales.row_stride] !=
                   UINT32_MAX;
    bool right = stored == gm_rounded(packed->format->scale, scale);
    for (int64_t column = 0; column < source->k; column++)
        right &= gm_decode(element, gm_operand_code(packed, row, column)) ==
                 gm_decode(element, gm_folded_code(source, row, column, element, scale));
    return right;
}

static gemmill_status verify_matrix(const gm_dataset *dataset, gemmill_error *error) {
    const gm_operand source =
        gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_Q);
    const gm_operand packed =
        gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_B);
    int64_t first = INT64_MAX;
#pragma omp parallel for reduction(min : first) if (source.codes.rows * source.k > 1 << 18)
    for (int64_t row = 0; row < source.codes.rows; row++)
        if (!is_folded_right(&source, &packed, row))
            first = gm_min(first, row);
    if (first == INT64_MAX)
        return GEMMILL_OK;
    return gm_fail(error, "row %" PRId64 " of the packed weights is not the reference's", first);
}

static gemmill_status verify_folding(const gm_dataset *dataset, gemmill_error *error) {
    GM_TRY(gm_verify_guards(dataset, error));
    for (int group = 0; group < gm_stack_height(dataset); group++) {
        const gm_dataset matrix = gm_stack_member(dataset, group);
        GM_TRY(verify_matrix(&matrix, error));
    }
    return GEMMILL_OK;
}

gemmill_status gm_pack_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error) {
    (void)peer;
    if (plan->problem.packed)
        return gm_verify_bits(&trial->dataset, check, error);
    check->compared = all_elements(&trial->dataset);
    check->wrong = verify_folding(&trial->dataset, error) != GEMMILL_OK;
    return check->wrong ? GEMMILL_FAILED : GEMMILL_OK;
}
