#include "reference/packing.h"

#include <math.h>

#include "gen/core/sparsity.h"
#include "reference/cast.h"
#include "reference/operand.h"

/* `b.scale_2` is 2^(base - BASE_BIAS). */
enum { BASE_BIAS = 121, NAN_16 = 0x7FFF, LARGEST_CODE = 15 };

/* One matrix in both its forms. */
typedef struct forms {
    gm_operand plain, packed;
    void *const *data;
    int64_t groups, row_scale_stride;
    gm_shuffle shuffle;
} forms;

static void open_forms(forms *self, const gm_problem *problem, const gm_operands *operands,
                       void *const data[GM_BUFFERS], gm_direction direction) {
    self->plain = gm_operand_of(problem, operands, data, GM_Q);
    self->packed = gm_operand_of(problem, operands, data, GM_B);
    self->data = data;
    self->groups = gm_scale_buffer(problem->b, GM_PLAIN_SCALES, 1, self->plain.k).columns;
    self->row_scale_stride = operands->buffers[GM_B_TENSOR_SCALE].row_stride;
    gm_shuffle_init(&self->shuffle, self->packed.packing, direction);
}

static uint8_t *plain_row(const forms *self, int64_t row) {
    return (uint8_t *)self->data[GM_Q] + row * self->plain.codes.row_stride;
}

static uint8_t *packed_row(const forms *self, int64_t row) {
    return (uint8_t *)self->data[GM_B] + row * self->packed.codes.row_stride;
}

static float *row_scale(const forms *self, int64_t row) {
    return (float *)self->data[GM_B_TENSOR_SCALE] + row * self->row_scale_stride;
}

static uint32_t scale_code(const gm_operand *operand, int64_t row, int64_t column) {
    return gm_load_code(operand->format->scale, operand->scale_data,
                        gm_operand_scale_index(operand, row, column));
}

static uint8_t zero_code(const gm_operand *operand, int64_t row, int64_t column) {
    return ((const uint8_t *)operand->zero_data)[gm_operand_zero_index(operand, row, column)];
}

static bool is_all_zeros(const gm_operand *plain, int64_t row, int64_t first) {
    for (int64_t column = first; column < gm_min(first + GM_CHUNK_CODES, plain->k); column++)
        if (gm_decode(plain->format->element, gm_operand_code(plain, row, column)) != 0)
            return false;
    return true;
}

/* Writes the row's scale, and returns its base. */
static int rebase(const forms *self, int64_t row, gm_sparse_verdict *verdict) {
    const gm_operand *plain = &self->plain;
    int64_t top = 0;
    for (int64_t column = 0; column < plain->k; column += GM_CHUNK_CODES)
        if (scale_code(plain, row, column) != GM_E8M0_NAN && !is_all_zeros(plain, row, column))
            top = gm_max(top, scale_code(plain, row, column));
    const int base = (int)gm_max(top - GM_REBASED_SPAN, -1);
    *row_scale(self, row) = ldexpf(1, base - BASE_BIAS);
    for (int64_t column = 0; column < plain->k; column += GM_CHUNK_CODES) {
        const int scale = (int)scale_code(plain, row, column);
        if ((scale == GM_E8M0_NAN || scale <= base) && !is_all_zeros(plain, row, column)) {
            *verdict = gm_min(*verdict, gm_verdict_at(row, column));
            *row_scale(self, row) = gm_float_of(GM_FP32_NAN);
        }
    }
    return base;
}

static void pack_scales(const forms *self, int64_t row, int base) {
    const gm_format *format = self->plain.format;
    uint8_t *tiles = self->data[GM_B_SCALE];
    for (int64_t group = 0; group < self->groups; group++) {
        const int64_t column = group * format->block_columns;
        uint32_t scale = scale_code(&self->plain, row, column) - (uint32_t)base;
        if (format->zero_points) {
            const uint8_t zero = zero_code(&self->plain, row, column);
            tiles[gm_operand_zero_index(&self->packed, row, column)] = zero;
            scale = zero > LARGEST_CODE ? NAN_16 : scale;
        }
        gm_store_code(format->scale, tiles, gm_operand_scale_index(&self->packed, row, column),
                      scale);
    }
}

void gm_clear_scale_tiles(const gm_operands *operands, void *const data[GM_BUFFERS]) {
    const gm_buffer *tiles = &operands->buffers[GM_B_SCALE];
    for (int64_t row = 0; row < tiles->rows; row++)
        memset((char *)data[GM_B_SCALE] + row * tiles->row_stride, 0, (size_t)tiles->columns);
}

void gm_reference_pack(const gm_problem *problem, const gm_operands *operands,
                       void *const data[GM_BUFFERS]) {
    forms self;
    open_forms(&self, problem, operands, data, GM_TO_PACKED);
    gm_clear_scale_tiles(operands, data);
    const int64_t rows = self.plain.codes.rows;
    gm_sparse_verdict verdict = GM_NO_OFFENCE;
#pragma omp parallel for reduction(min : verdict) if (rows * self.plain.k > 1 << 20)
    for (int64_t row = 0; row < rows; row++) {
        gm_pack_row(&self.shuffle, plain_row(&self, row), self.plain.k, packed_row(&self, row));
        pack_scales(&self, row, self.packed.rebased ? rebase(&self, row, &verdict) : 0);
    }
    if (self.packed.rebased)
        memcpy(data[GM_VERDICT], &verdict, sizeof verdict);
}

static void unpack_scales(const forms *self, int64_t row) {
    const gm_format *format = self->plain.format;
    const bool refused = self->packed.rebased && isnan(*row_scale(self, row));
    const int base =
        self->packed.rebased && !refused ? ilogbf(*row_scale(self, row)) + BASE_BIAS : 0;
    for (int64_t group = 0; group < self->groups; group++) {
        const int64_t column = group * format->block_columns;
        gm_store_code(format->scale, self->data[GM_Q_SCALE],
                      gm_operand_scale_index(&self->plain, row, column),
                      refused ? GM_E8M0_NAN
                              : scale_code(&self->packed, row, column) + (uint32_t)base);
        if (format->zero_points)
            ((uint8_t *)self->data[GM_Q_ZERO])[gm_operand_zero_index(&self->plain, row, column)] =
                zero_code(&self->packed, row, column);
    }
}

void gm_reference_unpack(const gm_problem *problem, const gm_operands *operands,
                         void *const data[GM_BUFFERS]) {
    forms self;
    open_forms(&self, problem, operands, data, GM_FROM_PACKED);
    if (self.plain.blocked)
        memset(data[GM_Q_SCALE], 0, (size_t)self.plain.scales.columns);
    const int64_t rows = self.plain.codes.rows;
#pragma omp parallel for if (rows * self.plain.k > 1 << 20)
    for (int64_t row = 0; row < rows; row++) {
        gm_unpack_row(&self.shuffle, packed_row(&self, row), self.plain.k, plain_row(&self, row));
        unpack_scales(&self, row);
    }
}
