/* The inputs of `pack` and `unpack`, and the verification of their results.
 *
 * A 4-bit layout only moves bits, so its inputs are any bits at all, but for what packing looks at.
 * Exact data has zero points above 15 and, in the second half of its rows, blocks to be refused. */
#include <math.h>

#include "harness/operations.h"
#include "harness/verify.h"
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
static void bring_into_span(const gm_dataset *dataset) {
    static const int tops[] = {127, 254, GM_REBASED_SPAN - 1, 4, GM_REBASED_SPAN, 130};
    const gm_operand q = gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_Q);
#pragma omp parallel for if (q.codes.rows * q.k > 1 << 20)
    for (int64_t row = 0; row < q.codes.rows; row++) {
        uint8_t *codes = (uint8_t *)dataset->data[GM_Q] + row * q.codes.row_stride;
        const int top = tops[(size_t)row % GM_COUNT(tops)];
        for (int64_t first = 0; first < q.k; first += GM_CHUNK_CODES) {
            const uint64_t seed = seed_at(GM_B_SCALE, row, first);
            uint8_t *scale =
                (uint8_t *)dataset->data[GM_Q_SCALE] + gm_operand_scale_index(&q, row, first);
            if (seed % ZERO_BLOCK_ONE_IN == 0)
                for (int64_t i = first / 2; i < gm_min(first / 2 + GM_CHUNK_BYTES, q.k / 2); i++)
                    codes[i] &= SIGNS;
            if (is_spoilt(dataset, row, seed))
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

void gm_pack_fill(const gm_dataset *dataset) {
    if (!dataset->problem.packed) {
        gm_fold_fill(dataset);
        return;
    }
    fill_inputs(dataset);
    if (gm_is_rebased(&dataset->problem))
        bring_into_span(dataset);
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
    return dataset->operands.size.axis[GM_M] * dataset->operands.size.axis[GM_N];
}

int64_t gm_pack_expect(const gm_dataset *wanted) {
    gm_reference_pack(&wanted->problem, &wanted->operands, wanted->data);
    return all_elements(wanted);
}

int64_t gm_unpack_expect(const gm_dataset *wanted) {
    gm_reference_unpack(&wanted->problem, &wanted->operands, wanted->data);
    return all_elements(wanted);
}

gemmill_status gm_pack_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                              gm_check *check, gemmill_error *error) {
    (void)peer;
    if (plan->problem.packed)
        return gm_verify_bits(&trial->dataset, check, error);
    check->compared = all_elements(&trial->dataset);
    check->wrong = gm_verify_packing(&trial->dataset, error) != GEMMILL_OK;
    return check->wrong ? GEMMILL_FAILED : GEMMILL_OK;
}
