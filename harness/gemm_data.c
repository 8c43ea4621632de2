/* The inputs of a GEMM, or of a folding of its weights. */
#include <math.h>

#include "gen/operations.h"
#include "harness/operations.h"
#include "reference/operand.h"
#include "reference/packing.h"
#include "reference/sparse.h"

/* Elements are drawn from a table of codes, which is far quicker than encoding each. */
enum { TABLE_BITS = 12, TABLE_SIZE = 1 << TABLE_BITS, DRAWS = 64 / TABLE_BITS };

/* Up to this K, sums of products of -2..2 stay well within the 13 bits that FP8 tensor cores keep.
 * Beyond it A gets sparser. */
enum { DENSE_K = 8192 };

/* Narrow elements fill their range as a cast would; the scales bring the values back to about 1. */
static double spread_of(const gm_element *element) {
    return element->bytes > 1 ? 1 : fmin(40, gm_largest(element) / 3);
}

/* Exact data counts in this. Folding keeps only what is near the top of e5m2's range. */
static double exact_unit(const gm_format *format) {
    return format->scaling == GM_MICROSCALED && format->element == &gm_elements[GM_E5M2] ? 128 : 1;
}

/* Entries 2i and 2i + 1 of an operand's table are opposite, so that long sums do not drift. INT4
 * meets only 16-bit activations, whose sums have room for all its codes. */
static double exact_value(const gm_dataset *dataset, gm_buffer_id id, int entry) {
    const int64_t k = dataset->operands.size.axis[GM_K];
    if (id == GM_B && gm_is_int4(dataset->problem.b))
        return entry % 16 - GM_INT4_ZERO;
    if (id == GM_B_TENSOR_SCALE)
        return dataset->problem.groups.count ? ldexp(0.5, entry % 3) : 0.5;
    if (gm_is_arg(id))
        return (entry % 8 + 4) / 8.0;
    if (id == GM_BIAS || id == GM_C)
        return entry % 17 - 8;
    const int pair = entry / 2;
    const bool thinned = id == GM_A && pair > 1 && pair * k > (int64_t)TABLE_SIZE / 2 * DENSE_K;
    return thinned ? 0 : (pair + 1) % 3 * (entry % 2 ? -1 : 1);
}

static double random_value(const gm_dataset *dataset, gm_buffer_id id, int entry) {
    const uint64_t counter = (uint64_t)id * TABLE_SIZE + (uint64_t)entry;
    /* An expression may divide by an argument, or take its logarithm. */
    if (id == GM_B_TENSOR_SCALE || gm_is_arg(id))
        return 0.5 + gm_uniform(counter);
    if (id == GM_BIAS || id == GM_C)
        return gm_normal(counter);
    return spread_of(dataset->operands.buffers[id].element) *
           (dataset->kind == GM_POSITIVE_DATA ? fabs(gm_normal(counter)) : gm_normal(counter));
}

static void fill(const gm_dataset *dataset, gm_buffer_id id, double unit) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    if (!buffer->element)
        return;
    uint32_t codes[TABLE_SIZE];
    for (int entry = 0; entry < TABLE_SIZE; entry++)
        codes[entry] = gm_encode(buffer->element, dataset->kind == GM_EXACT_DATA && id != GM_Q
                                                      ? unit * exact_value(dataset, id, entry)
                                                      : random_value(dataset, id, entry));
    /* A byte gets a second code, even where that only pads a row. An odd factor permutes. */
    for (int entry = 0; gm_is_4_bit(buffer->element) && entry < TABLE_SIZE; entry++)
        codes[entry] |= codes[(entry * 1237 + 5) % TABLE_SIZE] % 16 << 4;
    const gm_element element = *buffer->element;
    void *data = dataset->data[id];
    const int64_t columns = buffer->columns;
    const int64_t column_stride = buffer->column_stride;
#pragma omp parallel for if (buffer->rows * columns > 1 << 20)
    for (int64_t row = 0; row < buffer->rows; row++) {
        const int64_t start = row * buffer->row_stride;
        uint64_t counter = gm_random((uint64_t)row * GM_BUFFERS + id);
        for (int64_t column = 0; column < columns;) {
            uint64_t bits = gm_random(counter++);
            for (int draw = 0; draw < DRAWS && column < columns; draw++, bits >>= TABLE_BITS)
                gm_store_code(&element, data, start + column++ * column_stride,
                              codes[bits % TABLE_SIZE]);
        }
    }
}

/* The low bits of an entry come from its row, and the others from its block. So the largest scales
 * of rows differ too, however long they are. */
enum { ROW_ENTRIES = 4 };

static uint32_t scale_code(const gm_dataset *dataset, const gm_format *format, int entry) {
    const int of_row = entry % ROW_ENTRIES;
    const int of_block = entry / ROW_ENTRIES;
    const bool exact = dataset->kind == GM_EXACT_DATA;
    const double value = exact ? ldexp(1, -(of_block % 4) - (format->block_columns ? of_row : 0)) /
                                     (gm_is_int4(format) ? 4 : exact_unit(format))
                               : (0.5 + gm_uniform((uint64_t)entry)) / spread_of(format->element);
    if (format->scaling != GM_MICROSCALED)
        return gm_encode(format->scale, value);
    /* Packing is hardest where a row's scales span all that FP8 holds, or lie at the ends. */
    static const int tops[ROW_ENTRIES] = {23, 127, 254, 255};
    if (exact && dataset->operands.buffers[GM_B].written)
        return (uint32_t)(tops[of_row] - of_block % 24);
    return (uint32_t)(127 + ilogb(value));
}

/* Those of matrix number `index` of a stack, unless they are the first one's. */
static void fill_scales(const gm_dataset *dataset, gm_buffer_id id, int index,
                        const uint32_t codes[TABLE_SIZE]) {
    gm_view view;
    gm_view_of_stack(&view, &dataset->problem, &dataset->operands, dataset->data, index);
    void *scales = view.data[gm_scales_of(id)];
    if (index > 0 && scales == dataset->data[gm_scales_of(id)])
        return;
    const gm_operand operand = gm_operand_of(&dataset->problem, &view.operands, view.data, id);
    const gm_format *format = operand.format;
    uint8_t *zeros = operand.packing ? scales : view.data[gm_zeros_of(id)];
    const gm_buffer plain = gm_scale_buffer(format, GM_PLAIN_SCALES, operand.codes.rows, operand.k);
#pragma omp parallel for if (plain.rows * plain.columns > 1 << 18)
    for (int64_t row = 0; row < plain.rows; row++) {
        const uint64_t seed = gm_random(~((uint64_t)(index * plain.rows + row) * GM_BUFFERS + id));
        for (int64_t column = 0; column < plain.columns; column++) {
            const uint64_t entry =
                gm_random(seed + (uint64_t)column) * ROW_ENTRIES + (seed >> 32) % ROW_ENTRIES;
            gm_store_code(format->scale, scales,
                          gm_operand_scale_index(&operand, row * format->block_rows,
                                                 column * format->block_columns),
                          codes[entry % TABLE_SIZE]);
            if (format->zero_points)
                zeros[gm_operand_zero_index(&operand, row, column * format->block_columns)] =
                    (uint8_t)(entry >> 60);
        }
    }
}

/* The padding of blocked scales stays poisoned. That of packed ones is zero. */
static void fill_operand(const gm_dataset *dataset, gm_buffer_id id) {
    const gm_operand operand =
        gm_operand_of(&dataset->problem, &dataset->operands, dataset->data, id);
    fill(dataset, id, exact_unit(operand.format));
    if (!operand.format->scale)
        return;
    if (operand.packing)
        gm_clear_scale_tiles(&dataset->operands, dataset->data);
    uint32_t codes[TABLE_SIZE];
    for (int entry = 0; entry < TABLE_SIZE; entry++)
        codes[entry] = scale_code(dataset, operand.format, entry);
    for (int index = 0; index < gm_max(1, dataset->problem.groups.count); index++)
        fill_scales(dataset, id, index, codes);
}

/* All six patterns, equally often. A value of `b` whose index points past K becomes zero. */
void gm_fill_packed_indices(const gm_dataset *dataset) {
    const gm_operands *operands = &dataset->operands;
    const gm_nibbles nibbles = gm_packed_nibbles(&dataset->problem, operands, dataset->data);
    const gm_buffer *kept = &operands->buffers[GM_B];
    const int64_t k = operands->size.axis[gm_shape_axes(&dataset->problem.shape) - 1];
    const int64_t groups = gm_ceil_div(k, GM_GROUP);
    const int64_t padded_rows = gm_round_up(kept->rows, GM_INDEX_TILE_ROWS);
    /* A thread takes whole tiles. */
#pragma omp parallel for schedule(static, GM_INDEX_TILE_ROWS) if (kept->rows * k > 1 << 20)
    for (int64_t row = 0; row < padded_rows; row++) {
        const uint64_t seed = gm_random((uint64_t)row * GM_BUFFERS + GM_B_INDICES);
        for (int64_t group = 0; group < gm_round_up(groups, GM_INDEX_TILE_GROUPS); group++)
            gm_nibble_store(&nibbles, row, group,
                            row < kept->rows && group < groups
                                ? gm_patterns[gm_random(seed + (uint64_t)group) % GM_PATTERNS]
                                : GM_PADDING_NIBBLE);
        for (int64_t i = k / GM_GROUP * GM_KEPT; row < kept->rows && i < kept->columns; i++)
            if (gm_kept_position(&nibbles, row, i) >= k)
                gm_store_code(kept->element, dataset->data[GM_B], row * kept->row_stride + i, 0);
    }
}

void gm_fold_fill(const gm_dataset *dataset) {
    fill_operand(dataset, GM_Q);
}

void gm_gemm_fill(const gm_dataset *dataset) {
    fill_operand(dataset, GM_A);
    fill_operand(dataset, GM_B);
    if (dataset->problem.sparse)
        gm_fill_packed_indices(dataset);
    fill(dataset, GM_B_TENSOR_SCALE, 1);
    if (dataset->problem.packed)
        gm_pack_filled_weights(dataset);
    fill(dataset, GM_BIAS, 1);
    fill(dataset, GM_C, 1);
    for (gm_buffer_id id = GM_FIRST_ARG; id <= GM_LAST_ARG; id++)
        fill(dataset, id, 1);
    if (gm_is_routed_gemm(&dataset->problem))
        gm_route_filled_groups(dataset);
}

void gm_gemm_reroute(const gm_dataset *dataset) {
    fill_operand(dataset, GM_A);
    if (dataset->problem.groups.grouping == GM_ALONG_K)
        fill_operand(dataset, GM_B);
    fill(dataset, GM_C, 1);
    gm_route_filled_groups(dataset);
}
