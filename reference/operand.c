#include "reference/operand.h"

#include <math.h>

#include "gen/pack/weights.h"
#include "reference/cast.h"

gm_operand gm_operand_of(const gm_problem *problem, const gm_operands *operands,
                         void *const data[GM_BUFFERS], gm_buffer_id codes) {
    const gm_buffer_id scales = gm_scales_of(codes);
    const gm_format *format = codes == GM_A   ? problem->a
                              : codes == GM_B ? gm_stored_b(problem)
                                              : problem->b;
    const bool packed = codes == GM_B && problem->packed;
    const gm_buffer_id zeros = packed ? scales : gm_zeros_of(codes);
    return (gm_operand){.format = format,
                        .blocked = problem->scale_layout == GM_BLOCKED_SCALES &&
                                   gm_has_byte_scales(format) && !packed,
                        .packing = packed ? gm_packing_of(problem) : NULL,
                        .rebased = packed && gm_is_rebased(problem),
                        .k = operands->size.axis[gm_shape_axes(&problem->shape) - 1],
                        .codes = operands->buffers[codes],
                        .scales = operands->buffers[scales],
                        .zeros = operands->buffers[zeros],
                        .code_data = data[codes],
                        .scale_data = data[scales],
                        .zero_data = data[zeros]};
}

/* The first byte of the tile that has a row's scale of that number. */
static int64_t tile_start(const gm_operand *self, int64_t row, int64_t group) {
    return row / GM_PACKED_TILE_ROWS * self->scales.row_stride +
           group / gm_tile_groups(self->format) * gm_scale_tile_bytes(self->format);
}

static int64_t place_in_tile(const gm_operand *self, int64_t row, int64_t group) {
    const int groups = gm_tile_groups(self->format);
    return (row % 8 * groups + group % groups) * 2 + row / 8 % 2;
}

int64_t gm_operand_scale_index(const gm_operand *self, int64_t row, int64_t column) {
    const gm_format *format = self->format;
    const int64_t r = format->block_rows ? row / format->block_rows : 0;
    const int64_t c = format->block_columns ? column / format->block_columns : 0;
    if (self->packing)
        return tile_start(self, r, c) / format->scale->bytes + place_in_tile(self, r, c);
    if (!self->blocked || !format->block_columns)
        return r * self->scales.row_stride + c * self->scales.column_stride;
    return gm_blocked_offset(gm_ceil_div(self->k, format->block_columns), r, c);
}

double gm_operand_scale(const gm_operand *self, int64_t row, int64_t column) {
    const gm_element *scale = self->format->scale;
    if (!scale)
        return 1;
    const uint32_t code =
        gm_load_code(scale, self->scale_data, gm_operand_scale_index(self, row, column));
    return self->rebased ? ldexp(1, (int)code - 6) : gm_decode(scale, code);
}

int64_t gm_operand_zero_index(const gm_operand *self, int64_t row, int64_t column) {
    const gm_format *format = self->format;
    const int64_t group = format->block_columns ? column / format->block_columns : 0;
    if (!self->packing)
        return row * self->zeros.row_stride + group * self->zeros.column_stride;
    const int scale_bytes = GM_PACKED_TILE_ROWS * gm_tile_groups(format) * format->scale->bytes;
    return tile_start(self, row, group) + scale_bytes + place_in_tile(self, row, group);
}

double gm_operand_zero(const gm_operand *self, int64_t row, int64_t column) {
    if (!self->format->zero_points)
        return 0;
    return gm_decode(self->format->element,
                     ((const uint8_t *)self->zero_data)[gm_operand_zero_index(self, row, column)]);
}

/* The bits of an e4m3 code mean half as much in e4m3fnuz, so every GPU rounds alike. */
double gm_folded_scale(const gm_operand *self, int64_t row, const gm_element *to) {
    double largest = gm_decode(self->format->scale, 0);
    for (int64_t column = 0; column < self->k; column += self->format->block_columns) {
        const double scale = gm_operand_scale(self, row, column);
        if (isnan(scale))
            return scale;
        largest = fmax(largest, scale);
    }
    const int shift = ilogb(gm_largest(&gm_elements[GM_E4M3]) / gm_largest(self->format->element));
    return ldexp(largest, (to->class == GM_CLASS_FNUZ) - shift);
}

uint32_t gm_folded_code(const gm_operand *self, int64_t row, int64_t column, const gm_element *to,
                        double folded_scale) {
    const double value = gm_decode(self->format->element, gm_operand_code(self, row, column)) *
                         gm_operand_scale(self, row, column) / folded_scale;
    return gm_encode(to, isfinite(value) ? value : NAN);
}
