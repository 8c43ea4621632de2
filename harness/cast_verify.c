/* The inputs of a cast, or of the blocking of scales, and the verification of its results.
 *
 * From 2^25 elements on, a cast is compared in chunks of 128 lines: the first, the last and a
 * seeded choice. The others must only have been written. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "gen/cast/problem.h"
#include "harness/cast_groups.h"
#include "harness/operations.h"
#include "reference/cast.h"
#include "reference/element.h"

/* The reference takes a matrix in chunks of whole tiles, so that many cores can share it. */
enum { CHUNK_ROWS = GM_SCALE_TILE_ROWS, TABLE_BITS = 12, STRETCH = 32, MOST_COMPARED = 1 << 24 };

/* Inputs */

/* Neighbours in both directions share an exponent, so that blocks have scales of every size. Some
 * have few mantissa bits, which makes ties. */
static uint32_t hard_value(const gm_problem *problem, int64_t row, int64_t column) {
    const gm_cast *cast = &problem->cast;
    const gm_element *wide = cast->wide;
    const uint64_t own = gm_random((uint64_t)row << 32 | (uint64_t)column);
    const uint64_t area =
        gm_random(~((uint64_t)(row / STRETCH) << 32 | (uint64_t)(column / STRETCH)));
    const int64_t top = (1 << wide->exponent_bits) - 1;
    const int bits = wide->mantissa_bits;
    /* A prologue's squares and products must stay within fp32. */
    const bool int4 = gm_is_int4(cast->format);
    const bool small_blocks =
        (cast->format->scaling == GM_MICROSCALED && !problem->prologue.kind) ||
        (int4 && cast->format->block_columns);
    const int64_t exponents[] = {0, top - 1, (int64_t)(area >> 8 & 0xFF) % top,
                                 top / 2 + (int64_t)(area >> 8 & 7) - 4};
    /* Or else all groups would have the same amax. */
    const int64_t fade = problem->groups.count ? row / STRETCH % 12 : 0;
    int64_t field = gm_max(0, exponents[small_blocks ? gm_min((int64_t)(area % 8), 3) : 3] - fade -
                                  (int64_t)(own >> 32 & 0xFF) % 14);
    const int cleared = (int)(area >> 16 & 0xFF) % (bits + 1);
    uint32_t mantissa = ((uint32_t)own & ((1U << bits) - 1)) >> cleared << cleared;
    if (row % 29 == 7 || column % 31 == 5 || (own >> 40 & 63) == 0)
        field = mantissa = 0;
    const bool spoils_all = gm_has_tensor_scale(cast->format) && !cast->given_scale;
    if (!spoils_all && row % 256 == 3 && column % 256 < 2 + row / 256 % 2 && column % 256 > 0) {
        field = top;
        mantissa = (uint32_t)(column % 2 ? 0 : 1);
    }
    /* Values of one sign put a zero point at an end of its range. */
    const bool one_sign = int4 && (row % 29 == 11 || column % 31 == 9);
    const uint64_t sign =
        one_sign ? (uint64_t)(row / 29 + column / 31 * (row % 29 != 11)) % 2 : own >> 63;
    return (uint32_t)sign << (bits + wide->exponent_bits) | (uint32_t)field << bits | mantissa;
}

/* What random data draws from: values of a bell curve, or scales near 1. */
static void make_table(const gm_element *element, bool scales, uint32_t *table) {
    const double spread =
        element->bytes == 1 && element->exponent_bits != 8 ? gm_largest(element) / 4 : 1;
    for (uint64_t i = 0; i < 1 << TABLE_BITS; i++) {
        table[i] =
            element == &gm_elements[GM_E8M0]
                ? 120 + (uint32_t)i % 8
                : gm_encode(element, scales ? (0.5 + gm_uniform(i)) / 64 : spread * gm_normal(i));
        if (gm_is_4_bit(element))
            table[i] |= table[i / 2] % 16 << 4;
    }
}

static void fill(const gm_dataset *dataset, gm_buffer_id id) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const gm_element *element = buffer->element;
    const bool hard = dataset->kind == GM_EXACT_DATA;
    uint32_t table[1 << TABLE_BITS];
    make_table(element, id == GM_Q_SCALE || id == GM_QT_SCALE || id == GM_TENSOR_SCALE, table);
    /* fp6 and zero points leave the top of their byte zero. */
    const bool zeros = id == GM_Q_ZERO || id == GM_QT_ZERO;
    const uint32_t codes = zeros                                                  ? 16
                           : element->exponent_bits + element->mantissa_bits == 5 ? 64
                                                                                  : 256;
#pragma omp parallel for if (buffer->rows * buffer->columns > 1 << 20)
    for (int64_t row = 0; row < buffer->rows; row++) {
        for (int64_t column = 0; column < buffer->columns; column++) {
            const uint64_t bits = gm_random(((uint64_t)row << 32 | (uint64_t)column) + id);
            uint32_t code = table[bits >> (64 - TABLE_BITS)];
            if (hard && id == GM_X)
                code = hard_value(&dataset->problem, row, column);
            else if (hard && id == GM_ROW_WEIGHT && column % 11 == 2)
                code = 0;
            else if (zeros || (hard && element->bytes == 1))
                code = (uint32_t)(bits % codes);
            gm_store_code(element, dataset->data[id],
                          row * buffer->row_stride + column * buffer->column_stride, code);
        }
    }
}

/* GM_EXACT_DATA is hard: ties, zeros, subnormals, huge values and, where they do not spoil every
 * scale, NaN and infinity. The other kinds are bell-shaped. */
void gm_cast_fill(const gm_dataset *dataset) {
    for (int id = 0; id < GM_BUFFERS; id++)
        if (dataset->operands.buffers[id].element && !dataset->operands.buffers[id].written &&
            id != GM_OFFSETS && id != GM_SOURCES)
            fill(dataset, (gm_buffer_id)id);
    if (dataset->data[GM_OFFSETS])
        gm_fill_cast_offsets(dataset);
}

/* The reference's results, in a dataset that shares the inputs */

static gm_strided view_of(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    const int64_t offset = row * buffer->row_stride + column * buffer->column_stride;
    return (gm_strided){(char *)dataset->data[id] + offset * buffer->element->bytes,
                        buffer->row_stride, buffer->column_stride};
}

/* The codes and scales from line `first` on. */
static gm_quantized quantized_from(const gm_dataset *dataset, gm_orientation way, int64_t first) {
    const gm_cast *cast = &dataset->problem.cast;
    const gm_strided codes = view_of(dataset, gm_codes_id(way), first, 0);
    gm_quantized result = {.codes = codes.data,
                           .code_stride = codes.row_stride,
                           .scales = {dataset->data[GM_TENSOR_SCALE], 0, 0},
                           .tensor_scale = dataset->data[GM_TENSOR_SCALE]};
    if (cast->format->zero_points)
        result.zeros = view_of(dataset, gm_zeros_of(gm_codes_id(way)), first, 0);
    const int64_t length = dataset->operands.size.axis[way == GM_ROWWISE ? GM_N : GM_M];
    if (cast->scale_layout == GM_BLOCKED_SCALES)
        result.scales = view_of(dataset, gm_scales_id(way), 0,
                                gm_cast_shape_of(cast, GM_ROWWISE, first, length).scale_bytes);
    else if (cast->format->block_rows)
        result.scales = view_of(dataset, gm_scales_id(way), first / cast->format->block_rows, 0);
    return result;
}

static float amax_of(const gm_dataset *dataset) {
    const gm_buffer *x = &dataset->operands.buffers[GM_X];
    const uint32_t magnitude = UINT32_MAX >> (33 - 8 * x->element->bytes);
    int64_t most = 0;
#pragma omp parallel for reduction(max : most) if (x->rows * x->columns > 1 << 20)
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t column = 0; column < x->columns; column++)
            most = gm_max(
                most, gm_load_code(x->element, dataset->data[GM_X], row * x->row_stride + column) &
                          magnitude);
    const float amax = (float)gm_decode(x->element, (uint32_t)most);
    return isfinite(amax) ? amax : gm_float_of(GM_FP32_NAN);
}

/* Takes a result on trust, but for its padding and for a long run that was not written, where it
 * expects a zero. A prologue's rows past the last group must not have been written. */
static void trust(const gm_dataset *found, const gm_dataset *wanted, gm_buffer_id id) {
    const gm_buffer *buffer = &found->operands.buffers[id];
    const int bytes = buffer->element->bytes;
    const int64_t rows = id == GM_Y ? gm_cast_rows_in_use(found) : buffer->rows;
    const int64_t columns = id == GM_DROW_WEIGHT ? gm_cast_rows_in_use(found) : buffer->columns;
    const size_t row_bytes = (size_t)(columns * bytes);
    char poison[32];
    memset(poison, GM_POISON, sizeof poison);
    const bool holds_values = id == GM_X || id == GM_Y || id == GM_SUM || id == GM_Q || id == GM_QT;
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++) {
        if (buffer->column_stride != 1) {
            for (int64_t column = 0; column < columns; column++)
                memcpy(view_of(wanted, id, row, column).data, view_of(found, id, row, column).data,
                       (size_t)bytes);
            continue;
        }
        const char *from = view_of(found, id, row, 0).data;
        char *to = memcpy(view_of(wanted, id, row, 0).data, from, row_bytes);
        const char *gap = holds_values ? memmem(from, row_bytes, poison, sizeof poison) : NULL;
        if (gap)
            to[gap - from] = 0;
    }
}

/* One chunk in this many is compared. Only a cast, which has x, is ever sampled. One with
 * offsets is not, because it leaves parts of its results unwritten. */
static int64_t chunk_spacing(const gm_dataset *dataset) {
    const int64_t *size = dataset->operands.size.axis;
    if (!dataset->data[GM_X] || dataset->data[GM_OFFSETS])
        return 1;
    return gm_max(1, dataset->operands.buffers[GM_X].rows * size[GM_N] / MOST_COMPARED);
}

/* Returns how many elements it covered. The first chunk, which is always among them, writes what
 * the whole tensor shares. */
static int64_t expect_cast(const gm_dataset *wanted, gm_orientation way, float amax,
                           uint64_t spacing) {
    const gm_cast *cast = &wanted->problem.cast;
    const bool transposed = way == GM_COLUMNWISE;
    const int64_t lines = wanted->operands.size.axis[transposed ? GM_N : GM_M];
    const int64_t length = wanted->operands.size.axis[transposed ? GM_M : GM_N];
    const int64_t chunks = gm_max(1, gm_ceil_div(lines, CHUNK_ROWS));
    int64_t covered = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : covered) if (lines * length > 1 << 20)
    for (int64_t chunk = 0; chunk < chunks; chunk++) {
        if (chunk > 0 && chunk < chunks - 1 &&
            gm_random((uint64_t)chunk + wanted->kind * (uint64_t)chunks) % spacing != 0)
            continue;
        const int64_t first = chunk * CHUNK_ROWS;
        const int64_t count = gm_min(CHUNK_ROWS, lines - first);
        const int64_t rows = transposed ? length : count;
        const int64_t columns = transposed ? count : length;
        const gm_strided wide =
            view_of(wanted, GM_X, transposed ? 0 : first, transposed ? first : 0);
        gm_quantized quantized = quantized_from(wanted, way, first);
        float spare;
        if (chunk > 0 && cast->format->scaling == GM_PER_TENSOR && !cast->inverse &&
            !cast->given_scale)
            quantized.scales.data = &spare;
        if (chunk > 0 && !cast->inverse)
            quantized.tensor_scale = &spare;
        if (cast->inverse)
            gm_reference_uncast(cast, way, rows, columns, &quantized, wide);
        else
            gm_reference_cast_part(cast, way, rows, columns, wide, amax, &quantized);
        covered += count * length;
    }
    return covered;
}

int64_t gm_to_blocked_expect(const gm_dataset *wanted) {
    const int64_t *size = wanted->operands.size.axis;
    gm_to_blocked(size[GM_M], size[GM_N], view_of(wanted, GM_PLAIN, 0, 0),
                  wanted->data[GM_BLOCKED]);
    return size[GM_M] * size[GM_N];
}

int64_t gm_from_blocked_expect(const gm_dataset *wanted) {
    const int64_t *size = wanted->operands.size.axis;
    gm_from_blocked(size[GM_M], size[GM_N], wanted->data[GM_BLOCKED],
                    view_of(wanted, GM_PLAIN, 0, 0));
    return size[GM_M] * size[GM_N];
}

int64_t gm_expect_matrix(const gm_dataset *wanted, int64_t spacing) {
    const gm_cast *cast = &wanted->problem.cast;
    int64_t covered = 0;
    const float amax = gm_has_tensor_scale(cast->format) && !cast->inverse ? amax_of(wanted) : 0;
    if (cast->given_scale)
        memcpy(wanted->data[GM_AMAX], &amax, sizeof amax);
    for (gm_orientation way = 0; way < GM_ORIENTATIONS; way++)
        if (gm_cast_has(cast, way))
            covered = expect_cast(wanted, way, amax, (uint64_t)spacing);
    return covered;
}

int64_t gm_cast_expect(const gm_dataset *wanted) {
    if (wanted->data[GM_OFFSETS])
        return gm_expect_ragged_cast(wanted);
    int64_t covered = 0;
    for (int group = 0; group < gm_stack_height(wanted); group++) {
        const gm_dataset matrix = gm_stack_member(wanted, group);
        covered += gm_expect_matrix(&matrix, chunk_spacing(wanted));
    }
    return covered;
}

/* Verification */

static gemmill_status compare(const gm_dataset *found, const gm_dataset *wanted, gm_buffer_id id,
                              gemmill_error *error) {
    if (memcmp(found->blocks[id], wanted->blocks[id], found->block_bytes[id]) == 0)
        return GEMMILL_OK;
    size_t at = 0;
    while (found->blocks[id][at] == wanted->blocks[id][at])
        at++;
    const gm_buffer *buffer = &found->operands.buffers[id];
    const char *name = gm_buffer_names[id];
    if (at < found->offsets[id] || at - found->offsets[id] >= gm_buffer_bytes(buffer))
        return gm_fail(error, "the guard band %s %s was written",
                       at < found->offsets[id] ? "before" : "after", name);
    const int64_t index = (int64_t)(at - found->offsets[id]) / buffer->element->bytes;
    const int64_t row = index / buffer->row_stride;
    const int64_t column = index % buffer->row_stride / buffer->column_stride;
    if (column >= buffer->columns || index % buffer->row_stride % buffer->column_stride != 0)
        return gm_fail(error, "the padding in row %" PRId64 " of %s was written", row, name);
    return gm_fail(error,
                   "%s[%" PRId64 ", %" PRId64 "] has the bits 0x%02" PRIX32
                   ", but the reference has 0x%02" PRIX32,
                   name, row, column, gm_load_code(buffer->element, found->data[id], index),
                   gm_load_code(buffer->element, wanted->data[id], index));
}

static gemmill_status verify_results(const gm_dataset *dataset, gm_dataset *wanted, gm_check *check,
                                     gemmill_error *error) {
    const gm_buffer *buffers = dataset->operands.buffers;
    for (int id = 0; id < GM_BUFFERS; id++) {
        if (!buffers[id].written)
            continue;
        wanted->blocks[id] = gm_poisoned_block(wanted->block_bytes[id]);
        if (!wanted->blocks[id])
            return gm_no_memory(error);
        wanted->data[id] = wanted->blocks[id] + wanted->offsets[id];
        /* A workspace may end up holding anything. A prologue's results are verified apart. */
        if (id == GM_WORKSPACE)
            memcpy(wanted->data[id], dataset->data[id], gm_buffer_bytes(&buffers[id]));
        else if (chunk_spacing(dataset) > 1 ||
                 (dataset->problem.prologue.kind && id >= GM_DWEIGHT && id <= GM_Y))
            trust(dataset, wanted, (gm_buffer_id)id);
    }
    check->compared = gm_harness_row_of(&dataset->problem)->expect(wanted);
    for (int id = GM_BUFFERS - 1; id >= 0 && !check->wrong; id--)
        check->wrong =
            buffers[id].written && compare(dataset, wanted, (gm_buffer_id)id, error) != GEMMILL_OK;
    return check->wrong ? GEMMILL_FAILED : GEMMILL_OK;
}

gemmill_status gm_verify_bits(const gm_dataset *dataset, gm_check *check, gemmill_error *error) {
    gm_dataset wanted = *dataset;
    memset(wanted.blocks, 0, sizeof wanted.blocks);
    const gemmill_status status = verify_results(dataset, &wanted, check, error);
    gm_dataset_free(&wanted);
    return status;
}
