/* A matrix in any format, in host memory, and what folding it must give. */
#ifndef GM_REFERENCE_OPERAND_H
#define GM_REFERENCE_OPERAND_H

#include "gen/core/buffer.h"
#include "reference/element.h"
#include "reference/shuffle.h"

typedef struct gm_operand {
    const gm_format *format;
    bool blocked;              /* the scales' layout */
    const gm_packing *packing; /* NULL unless the codes are packed, and the scales in tiles */
    bool rebased;
    int64_t k;
    gm_buffer codes, scales, zeros; /* for their strides */
    const void *code_data, *scale_data, *zero_data;
} gm_operand;

/* A or B of a GEMM, as its buffers hold them, or Q or B of a packing. */
gm_operand gm_operand_of(const gm_problem *problem, const gm_operands *operands,
                         void *const data[GM_BUFFERS], gm_buffer_id codes);

static inline uint32_t gm_operand_code(const gm_operand *self, int64_t row, int64_t column) {
    const gm_element *element = self->format->element;
    const int64_t start = row * self->codes.row_stride;
    if (self->packing)
        return gm_packed_code(self->packing, (const uint8_t *)self->code_data + start, column);
    if (gm_is_4_bit(element))
        return gm_load_code(element, self->code_data, start + column / 2) >> (column % 2 * 4) & 0xF;
    return gm_load_code(element, self->code_data, start + column);
}

/* The index of the scale that covers an element. */
int64_t gm_operand_scale_index(const gm_operand *self, int64_t row, int64_t column);

/* Its value: 1 if the format has none, and without the second level that `b.scale_2` holds. */
double gm_operand_scale(const gm_operand *self, int64_t row, int64_t column);

/* The index of the zero point that covers an element. Those of packed weights are among the scales.
 */
int64_t gm_operand_zero_index(const gm_operand *self, int64_t row, int64_t column);

/* What the element's decoded code is too large by: 0 if the format has no zero points. */
double gm_operand_zero(const gm_operand *self, int64_t row, int64_t column);

/* What a row of an MX matrix is scaled by once it is folded to `to`: its largest scale, over the
 * power of two that takes the largest element nearest below e4m3's. NaN if one of its scales is. */
double gm_folded_scale(const gm_operand *self, int64_t row, const gm_element *to);

/* The code of one of that row's elements. One that is not finite gives NaN. */
uint32_t gm_folded_code(const gm_operand *self, int64_t row, int64_t column, const gm_element *to,
                        double folded_scale);

#endif
