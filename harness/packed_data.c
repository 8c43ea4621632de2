/* Turns the test data of a GEMM into packed weights. */
#include <math.h>

#include "harness/operations.h"
#include "reference/operand.h"

enum { ZERO_BLOCK_ONE_IN = 16, EXACT_WINDOW = 4, SIGNS = 0x88 };

/* Exact sums leave room for only a window of the span in each row, so rows have different windows.
 * Random data has all of it in a row, but most blocks near the top, as real weights do. */
static void rebase_row(const gm_view *view, const gm_operand *b, int64_t row, int index,
                       bool exact) {
    const uint64_t seed =
        gm_random((uint64_t)(index * b->codes.rows + row) * GM_BUFFERS + GM_B_SCALE);
    const int top =
        GM_REBASED_SPAN - (exact ? (int)((row + index) % (GM_REBASED_SPAN - EXACT_WINDOW + 1)) : 0);
    uint8_t *codes = (uint8_t *)view->data[GM_B] + row * b->codes.row_stride;
    uint8_t *scales = view->data[GM_B_SCALE];
    for (int64_t column = 0; column < b->k; column += GM_CHUNK_CODES) {
        const uint64_t bits = gm_random(seed + (uint64_t)column);
        const unsigned window = exact ? EXACT_WINDOW : bits >> 62 ? 2 : GM_REBASED_SPAN;
        uint8_t *scale = &scales[gm_operand_scale_index(b, row, column)];
        *scale = (uint8_t)(top - (int)((bits >> 16) % window));
        if (bits % ZERO_BLOCK_ONE_IN != 0)
            continue;
        /* A block of zeros, of either sign, may have any scale. */
        *scale = (uint8_t)(bits >> 8);
        for (int i = 0; i < GM_CHUNK_BYTES; i++)
            codes[column / 2 + i] &= SIGNS;
    }
    float *row_scales = view->data[GM_B_TENSOR_SCALE];
    row_scales[row * view->operands.buffers[GM_B_TENSOR_SCALE].row_stride] =
        ldexpf(1, 6 - top - (int)(seed >> 62));
}

void gm_pack_filled_weights(const gm_dataset *dataset) {
    const gm_problem *problem = &dataset->problem;
    gm_shuffle packing;
    gm_shuffle_init(&packing, gm_packing_of(problem), GM_TO_PACKED);
    for (int index = 0; index < gm_max(1, problem->groups.count); index++) {
        gm_view view;
        gm_view_of_stack(&view, problem, &dataset->operands, dataset->data, index);
        const gm_operand b = gm_operand_of(problem, &view.operands, view.data, GM_B);
#pragma omp parallel for if (b.codes.rows * b.k > 1 << 20)
        for (int64_t row = 0; row < b.codes.rows; row++) {
            uint8_t *codes = (uint8_t *)view.data[GM_B] + row * b.codes.row_stride;
            if (b.rebased)
                rebase_row(&view, &b, row, index, dataset->kind == GM_EXACT_DATA);
            gm_pack_row(&packing, codes, b.k, codes);
        }
    }
}
