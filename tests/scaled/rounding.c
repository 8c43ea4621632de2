/* A weight is rounded once to the type of A. Rows of A that pick one column each show its bits. */
#include "tests/support/test.h"

#include <math.h>
#include <string.h>

#include "reference/operand.h"
#include "tests/scaled/checks.h"
#include "tests/support/job.h"

enum { BINADES = 42, LARGEST_WEIGHT = 60000, HUGE_SCALE = 16384 };

/* The last column comes first. */
static int64_t picked_column(int64_t row, int64_t k) {
    return k - 1 - row * 37 % k;
}

static void pick_columns(const gm_dataset *dataset, int64_t k) {
    const gm_buffer *a = &dataset->operands.buffers[GM_A];
    for (int64_t row = 0; row < a->rows; row++)
        for (int64_t column = 0; column < k; column++)
            gm_store_code(a->element, dataset->data[GM_A], row * a->row_stride + column,
                          gm_encode(a->element, column == picked_column(row, k)));
}

static void set_scale(const gm_dataset *dataset, const gm_operand *b, int64_t row, int64_t column,
                      double value) {
    gm_store_code(b->format->scale, dataset->data[GM_B_SCALE],
                  gm_operand_scale_index(b, row, column), gm_encode(b->format->scale, value));
}

/* With all of their bits, from where the weights nearly overflow fp16 to where they vanish in it.
 */
static void spread_scales(const gm_dataset *dataset, const gm_operand *b) {
    const gm_format *format = b->format;
    const int top = ilogb(LARGEST_WEIGHT / (gm_is_int4(format) ? 15 : gm_largest(format->element)));
    const int64_t group = format->block_columns ? format->block_columns : b->k;
    for (int64_t row = 0; row < b->codes.rows; row += format->block_rows)
        for (int64_t column = 0; column < b->k; column += group) {
            const uint64_t bits = gm_random((uint64_t)(row * b->k + column));
            const double fraction =
                gm_has_byte_scales(format) ? 0 : ldexp((double)(bits >> 32), -32);
            set_scale(dataset, b, row, column,
                      ldexp(1 + fraction, top - 1 - (int)(bits % BINADES)));
        }
}

/* Row 0 gets weights of -1 times a scale with which the zero bits past K would overflow fp16. */
static void plant_huge_row(const gm_dataset *dataset, const gm_operand *b) {
    uint8_t *codes = dataset->data[GM_B];
    memset(codes, 0x77, (size_t)b->k / 2);
    if (b->k % 2)
        codes[b->k / 2] = 0x07;
    if (b->packing) {
        gm_shuffle shuffle;
        gm_shuffle_init(&shuffle, b->packing, GM_TO_PACKED);
        gm_pack_row(&shuffle, codes, b->k, codes);
    }
    uint8_t *zeros = dataset->data[b->packing ? GM_B_SCALE : GM_B_ZERO];
    for (int64_t column = 0; column < b->k; column++) {
        set_scale(dataset, b, 0, column, HUGE_SCALE);
        if (b->format->zero_points)
            zeros[gm_operand_zero_index(b, 0, column)] = 8;
    }
}

void test_check_rounding(gemmill_context *context, const char *problem, const char *config) {
    test_job self = test_job_open(context, problem, config, GM_RANDOM_DATA);
    const gm_dataset *dataset = &self.trial.dataset;
    const gm_operand b = gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, GM_B);
    pick_columns(dataset, b.k);
    spread_scales(dataset, &b);
    if (gm_is_int4(b.format))
        plant_huge_row(dataset, &b);
    test_job_verify(&self);

    const gm_element *type = dataset->problem.a->element;
    const gm_buffer *d = &dataset->operands.buffers[GM_D];
    for (int64_t i = 0; i < d->rows; i++)
        for (int64_t row = 0; row < d->columns; row++) {
            const int64_t column = picked_column(i, b.k);
            const double code = gm_decode(b.format->element, gm_operand_code(&b, row, column)) -
                                gm_operand_zero(&b, row, column);
            const float product = (float)(code * gm_operand_scale(&b, row, column));
            const float *results = dataset->data[GM_D];
            assert_true(results[i * d->row_stride + row] ==
                        gm_decode(type, gm_encode(type, product)));
        }
    test_job_close(&self);
}
