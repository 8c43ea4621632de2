#include "reference/cast.h"

#include <math.h>

#include "reference/element.h"
#include "reference/int4.h"

enum { FP32_MANTISSA_BITS = 23, FP32_MANTISSA = (1 << FP32_MANTISSA_BITS) - 1, E8M0_BIAS = 127 };
static const float least_amax = 1e-12F;

/* A cast, seen so that its blocks run along the rows of `wide`. */
typedef struct view {
    const gm_cast *cast;
    gm_cast_shape shape;
    gm_strided wide;
    const gm_quantized *quantized;
    float tensor_amax;
} view;

/* Rows from `top` up to `bottom`, and columns from `left` up to `right`. */
typedef struct block {
    int64_t top, bottom, left, right;
} block;

typedef struct scale {
    uint32_t code;    /* what is stored */
    float multiplier; /* element = x * multiplier; NaN under a NaN scale */
} scale;

static int64_t offset_of(gm_strided matrix, int64_t row, int64_t column) {
    return row * matrix.row_stride + column * matrix.column_stride;
}

int64_t gm_blocked_offset(int64_t columns, int64_t row, int64_t column) {
    const int64_t tile = row / 128 * gm_ceil_div(columns, 4) + column / 4;
    return 512 * tile + 16 * (row % 32) + 4 * (row % 128 / 32) + column % 4;
}

void gm_to_blocked(int64_t rows, int64_t columns, gm_strided plain, uint8_t *blocked) {
    memset(blocked, 0, (size_t)(gm_round_up(rows, 128) * gm_round_up(columns, 4)));
    const uint8_t *scales = plain.data;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            blocked[gm_blocked_offset(columns, row, column)] =
                scales[offset_of(plain, row, column)];
}

void gm_from_blocked(int64_t rows, int64_t columns, const uint8_t *blocked, gm_strided plain) {
    uint8_t *scales = plain.data;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            scales[offset_of(plain, row, column)] =
                blocked[gm_blocked_offset(columns, row, column)];
}

static view view_of(const gm_cast *cast, gm_orientation orientation, int64_t rows, int64_t columns,
                    gm_strided wide, const gm_quantized *quantized) {
    if (orientation == GM_COLUMNWISE)
        wide = (gm_strided){wide.data, wide.column_stride, wide.row_stride};
    return (view){cast, gm_cast_shape_of(cast, orientation, rows, columns), wide, quantized, 0};
}

/* What the scale at `row` and `column` of the scale matrix covers. */
static block block_of(const view *self, int64_t row, int64_t column) {
    const gm_format *format = self->cast->format;
    const int64_t height = format->block_rows ? format->block_rows : self->shape.rows;
    const int64_t width = format->block_columns ? format->block_columns : self->shape.columns;
    return (block){row * height, gm_min((row + 1) * height, self->shape.rows), column * width,
                   gm_min((column + 1) * width, self->shape.columns)};
}

static int64_t scale_offset(const view *self, int64_t row, int64_t column) {
    return self->cast->scale_layout == GM_BLOCKED_SCALES
               ? gm_blocked_offset(self->shape.scale_columns, row, column)
               : offset_of(self->quantized->scales, row, column);
}

static float value_at(const view *self, int64_t row, int64_t column) {
    const gm_element *wide = self->cast->wide;
    return (float)gm_decode(
        wide, gm_load_code(wide, self->wide.data, offset_of(self->wide, row, column)));
}

static float amax_of(const view *self, block area) {
    float amax = 0;
    for (int64_t row = area.top; row < area.bottom; row++) {
        for (int64_t column = area.left; column < area.right; column++) {
            const float value = value_at(self, row, column);
            if (!isfinite(value))
                return gm_float_of(GM_FP32_NAN);
            amax = fabsf(value) > amax ? fabsf(value) : amax;
        }
    }
    return amax;
}

static scale fp32_scale(const gm_cast *cast, float amax) {
    if (isnan(amax))
        return (scale){GM_FP32_NAN, NAN};
    if (cast->scale_ub > 0)
        amax = fminf(amax, cast->scale_ub);
    float multiplier = (float)gm_largest(cast->format->element) / fmaxf(amax, least_amax);
    if (cast->pow2)
        multiplier = ldexpf(1, ilogbf(multiplier));
    return (scale){gm_bits_of(1 / multiplier), multiplier};
}

static int ceil_log2(float value) {
    return ilogbf(value) + (value > ldexpf(1, ilogbf(value)));
}

static scale mx_scale(const gm_cast *cast, float amax) {
    const gm_element *element = cast->format->element;
    const float largest = (float)gm_largest(element);
    uint32_t bits = gm_bits_of(amax);
    if (cast->rounding == GM_EVEN)
        bits += UINT32_C(1) << (FP32_MANTISSA_BITS - 1 - element->mantissa_bits);
    if (isnan(amax) || !isfinite(gm_float_of(bits)))
        return (scale){GM_E8M0_NAN, NAN};
    int code = (int)(bits >> FP32_MANTISSA_BITS) - ilogbf(largest);
    if (cast->rounding == GM_CEIL)
        code += (bits & FP32_MANTISSA) != 0;
    if (cast->rounding == GM_RCEIL) {
        const float ratio = amax * (1 / largest);
        code = ratio > 0 ? E8M0_BIAS + ceil_log2(ratio) : 0;
    }
    code = (int)gm_min(gm_max(code, 0), GM_E8M0_NAN - 1);
    return (scale){(uint32_t)code, ldexpf(1, E8M0_BIAS - code)};
}

static float tensor_scale_of(const gm_format *format, float amax) {
    const float range = (float)(gm_largest(format->element) * gm_largest(format->scale));
    return isnan(amax) ? gm_float_of(GM_FP32_NAN) : fmaxf(amax, least_amax) / range;
}

static scale two_level_scale(const gm_format *format, float amax, float tensor_scale) {
    if (isnan(tensor_scale))
        return (scale){GM_E4M3_NAN, NAN};
    const float wanted = amax / (float)gm_largest(format->element) / tensor_scale;
    /* The least is e4m3's least normal number; gm_encode saturates at its largest. */
    const uint32_t code = gm_encode(format->scale, fmaxf(wanted, 0x1p-6F));
    return (scale){code, 1 / tensor_scale / (float)gm_decode(format->scale, code)};
}

static scale scale_of(const view *self, block area) {
    const gm_cast *cast = self->cast;
    const float amax =
        cast->format->scaling == GM_PER_TENSOR ? self->tensor_amax : amax_of(self, area);
    if (cast->format->scaling == GM_MICROSCALED)
        return mx_scale(cast, amax);
    if (cast->format->scaling == GM_TWO_LEVEL)
        return two_level_scale(cast->format, amax, *self->quantized->tensor_scale);
    return fp32_scale(cast, amax);
}

static uint32_t code_of(const gm_element *element, double largest, float value, float multiplier) {
    if (isnan(multiplier))
        return GM_CODE_UNDER_NAN;
    const float product = value * multiplier;
    if (!isfinite(value) || isnan(product))
        return gm_encode(element, NAN);
    return gm_encode(element, fabsf(product) > largest ? copysign(largest, product) : product);
}

/* Columns must come in order: an even one clears the nibble beside it, which pads an odd row. */
static void put_code(const view *self, int64_t row, int64_t column, uint32_t code) {
    uint8_t *codes = self->quantized->codes + row * self->quantized->code_stride;
    if (!gm_is_4_bit(self->cast->format->element))
        codes[column] = (uint8_t)code;
    else
        codes[column / 2] = (uint8_t)(column % 2 ? codes[column / 2] | code << 4 : code);
}

static uint32_t get_code(const view *self, int64_t row, int64_t column) {
    const uint8_t *codes = self->quantized->codes + row * self->quantized->code_stride;
    return gm_is_4_bit(self->cast->format->element) ? codes[column / 2] >> (column % 2 * 4) & 0xF
                                                    : codes[column];
}

static void cast_block(const view *self, int64_t scale_row, int64_t scale_column) {
    const gm_format *format = self->cast->format;
    const block area = block_of(self, scale_row, scale_column);
    void *scales = self->quantized->scales.data;
    float multiplier;
    if (self->cast->given_scale) {
        multiplier = 1 / *(const float *)scales;
    } else {
        const scale chosen = scale_of(self, area);
        gm_store_code(format->scale, scales, scale_offset(self, scale_row, scale_column),
                      chosen.code);
        multiplier = chosen.multiplier;
    }
    const double largest = gm_largest(format->element);
    for (int64_t row = area.top; row < area.bottom; row++)
        for (int64_t column = area.left; column < area.right; column++)
            put_code(self, row, column,
                     code_of(format->element, largest, value_at(self, row, column), multiplier));
}

static uint8_t *zero_at(const view *self, int64_t row, int64_t column) {
    const gm_strided zeros = self->quantized->zeros;
    return (uint8_t *)zeros.data + offset_of(zeros, row, column);
}

static void cast_int4_group(const view *self, int64_t row, int64_t group) {
    const gm_format *format = self->cast->format;
    const block area = block_of(self, row, group);
    float min = 0;
    float max = 0;
    for (int64_t column = area.left; column < area.right; column++) {
        const float value = value_at(self, row, column);
        min = fminf(min, value);
        max = fmaxf(max, isnan(value) ? INFINITY : value);
    }
    const gm_int4_scale chosen = gm_int4_scale_for(self->cast, min, max);
    gm_store_code(format->scale, self->quantized->scales.data, scale_offset(self, row, group),
                  chosen.code);
    if (format->zero_points)
        *zero_at(self, row, group) = (uint8_t)chosen.zero_code;
    for (int64_t column = area.left; column < area.right; column++)
        put_code(self, row, column, gm_int4_code(self->cast, chosen, value_at(self, row, column)));
}

void gm_reference_cast_part(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                            int64_t columns, gm_strided wide, float amax,
                            const gm_quantized *result) {
    view self = view_of(cast, orientation, rows, columns, wide, result);
    self.tensor_amax = amax;
    if (cast->format->scaling == GM_TWO_LEVEL)
        *result->tensor_scale = tensor_scale_of(cast->format, amax);
    if (cast->scale_layout == GM_BLOCKED_SCALES && self.shape.scale_bytes > 0)
        memset(result->scales.data, 0, (size_t)self.shape.scale_bytes);
    for (int64_t row = 0; row < self.shape.scale_rows; row++)
        for (int64_t column = 0; column < self.shape.scale_columns; column++)
            (gm_is_int4(cast->format) ? cast_int4_group : cast_block)(&self, row, column);
}

float gm_reference_cast(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                        int64_t columns, gm_strided wide, const gm_quantized *result) {
    const view self = view_of(cast, orientation, rows, columns, wide, result);
    const float amax = amax_of(&self, (block){0, self.shape.rows, 0, self.shape.columns});
    gm_reference_cast_part(cast, orientation, rows, columns, wide, amax, result);
    return amax;
}

static void uncast_block(const view *self, int64_t scale_row, int64_t scale_column) {
    const gm_format *format = self->cast->format;
    const gm_element *wide = self->cast->wide;
    const block area = block_of(self, scale_row, scale_column);
    float factor =
        (float)gm_decode(format->scale, gm_load_code(format->scale, self->quantized->scales.data,
                                                     scale_offset(self, scale_row, scale_column)));
    if (format->scaling == GM_TWO_LEVEL)
        factor *= *self->quantized->tensor_scale;
    const double zero = format->zero_points
                            ? gm_decode(format->element, *zero_at(self, scale_row, scale_column))
                            : 0;
    for (int64_t row = area.top; row < area.bottom; row++) {
        for (int64_t column = area.left; column < area.right; column++) {
            const float value =
                (float)(gm_decode(format->element, get_code(self, row, column)) - zero) * factor;
            gm_store_code(wide, self->wide.data, offset_of(self->wide, row, column),
                          gm_encode(wide, value));
        }
    }
}

void gm_reference_uncast(const gm_cast *cast, gm_orientation orientation, int64_t rows,
                         int64_t columns, const gm_quantized *source, gm_strided wide) {
    const view self = view_of(cast, orientation, rows, columns, wide, source);
    for (int64_t row = 0; row < self.shape.scale_rows; row++)
        for (int64_t column = 0; column < self.shape.scale_columns; column++)
            uncast_block(&self, row, column);
}
