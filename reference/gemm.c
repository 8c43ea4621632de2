#include "reference/gemm.h"

#include "gen/gemm/pairs.h"
#include "gen/pack/weights.h"
#include "reference/activation.h"

#include <math.h>
#include <stdlib.h>

/* An MX element times a scale byte below 3 may fall between bf16's subnormals. */
static const double dequantize_slack = 0x1p-133;

static double *decode_all(const gm_element *element) {
    const uint32_t codes = UINT32_C(1) << (gm_is_4_bit(element) ? 4 : 8 * element->bytes);
    double *values = malloc(codes * sizeof *values);
    for (uint32_t code = 0; values && code < codes; code++)
        values[code] = gm_decode(element, code);
    return values;
}

/* Folding moves only the elements that become subnormal in e4m3, by half of 2^-9 at most. */
static double slack_of_a(const gm_reference *reference, int64_t row) {
    if (reference->problem->mx == GM_FOLDED)
        return ldexp(gm_folded_scale(&reference->a, row, &gm_elements[GM_E4M3]), -10);
    return reference->a.format->scaling == GM_MICROSCALED ? dequantize_slack : 0;
}

/* Each group has a reference of its own, which borrows the tables of the whole. */
typedef struct member {
    gm_view view;
    gm_reference reference;
} member;

struct gm_reference_groups {
    gm_partition partition;
    member members[];
};

static bool open_groups(gm_reference *whole, void *const data[GM_BUFFERS]) {
    const gm_problem *problem = whole->problem;
    struct gm_reference_groups *groups =
        malloc(sizeof *groups + (size_t)problem->groups.count * sizeof(member));
    if (!groups)
        return false;
    gm_partition_read(&groups->partition, problem, whole->operands->size,
                      data[gm_routing_buffer(problem)]);
    for (int i = 0; i < problem->groups.count; i++) {
        gm_view *view = &groups->members[i].view;
        gm_view_of_group(view, problem, whole->operands, data, &groups->partition.groups[i]);
        gm_reference *reference = &groups->members[i].reference;
        *reference = *whole;
        reference->operands = &view->operands;
        memcpy(reference->data, view->data, sizeof view->data);
        reference->a = gm_operand_of(problem, &view->operands, view->data, GM_A);
        reference->b = gm_operand_of(problem, &view->operands, view->data, GM_B);
    }
    whole->groups = groups;
    return true;
}

const gm_reference *gm_reference_of_row(const gm_reference *reference, int64_t *row) {
    if (!reference->groups)
        return reference;
    const gm_group *group = gm_group_of_row(&reference->groups->partition, *row);
    *row -= group->first_row;
    return &reference->groups->members[group->index].reference;
}

gemmill_status gm_reference_open(gm_reference *reference, const gm_problem *problem,
                                 const gm_operands *operands, void *const data[GM_BUFFERS],
                                 gemmill_error *error) {
    const int64_t m = operands->size.axis[GM_M];
    gm_host_expression *expression = NULL;
    if (problem->fusion.expression.hash)
        GM_TRY(gm_host_expression_get(&problem->fusion, &expression, error));
    *reference = (gm_reference){.problem = problem,
                                .expression = expression,
                                .operands = operands,
                                .a = gm_operand_of(problem, operands, data, GM_A),
                                .b = gm_operand_of(problem, operands, data, GM_B),
                                .a_values = decode_all(problem->a->element),
                                .b_values = decode_all(gm_stored_b(problem)->element),
                                .a_slack = calloc((size_t)m + 1, sizeof(double))};
    if (problem->sparse)
        reference->indices = gm_packed_nibbles(problem, operands, data);
    if (problem->packed && (reference->unpacking = malloc(sizeof(gm_shuffle))))
        gm_shuffle_init(reference->unpacking, reference->b.packing, GM_FROM_PACKED);
    for (int id = 0; id < GM_BUFFERS; id++)
        reference->data[id] = data[id];
    if (!reference->a_values || !reference->b_values || !reference->a_slack ||
        (problem->packed && !reference->unpacking) ||
        (problem->groups.count && !open_groups(reference, data))) {
        gm_reference_close(reference);
        return gm_no_memory(error);
    }
    if (problem->a->scaling == GM_MICROSCALED) {
#pragma omp parallel for if (m > 1024)
        for (int64_t row = 0; row < m; row++)
            reference->a_slack[row] = slack_of_a(reference, row);
    }
    return GEMMILL_OK;
}

void gm_reference_close(gm_reference *reference) {
    free(reference->a_values);
    free(reference->b_values);
    free(reference->a_slack);
    free(reference->unpacking);
    free(reference->groups);
    reference->unpacking = NULL;
    reference->groups = NULL;
    reference->a_values = reference->b_values = reference->a_slack = NULL;
}

static double bias_at(const gm_reference *reference, int64_t column) {
    const gm_buffer *bias = &reference->operands->buffers[GM_BIAS];
    if (!bias->element)
        return 0;
    return gm_decode(bias->element, gm_load_code(bias->element, reference->data[GM_BIAS],
                                                 column * bias->column_stride));
}

/* The c in: error of the sum <= c * sum of |a * b|.
 *
 * A tensor core aligns the products of one instruction, and the running sum, to the largest of them
 * and drops the bits below: it keeps 14 for FP8 and at least 24 for 16-bit inputs.
 * - FP8 loses half of 2^-13 a product on average, relative to a running sum that averages at most
 *   half of the whole: 128 * 2^-14 / 2 = 2^-8 for every 128 of K that are not promoted.
 * - 16-bit inputs lose under 2^-23 for each product, and for each running sum among 16 of them.
 * - AMD's matrix cores keep as many bits for their FP8 as for 16-bit inputs, so it has that bound.
 * - Integers are summed exactly.
 * Adding promoted or split sums in fp32 costs 2^-24 for each, and there is at most one in 128 of K.
 * Tile scales round each twice more: in the product of the two scales, and in applying that. */
static double accumulation_bound(const gm_problem *problem, int64_t k) {
    const double k_blocks = (double)gm_ceil_div(k, 128);
    const double in_fp32 = ldexp(k_blocks + (problem->a->scaling == GM_PER_TILE ? 3 : 1), -24);
    switch (gm_multiplied_a(problem)->element->class) {
    case GM_CLASS_FP8:
        return in_fp32 + ldexp(problem->accumulation == GM_FAST ? k_blocks : 1, -8);
    case GM_CLASS_INT8:
        return in_fp32;
    default:
        return in_fp32 + ldexp((double)k * 17 / 16, -23);
    }
}

typedef struct sums {
    double products, magnitudes;
    double a_magnitudes, b_magnitudes;
} sums;

/* So many elements are decoded at a time. */
enum { RUN = 128 };

/* The values, unscaled, of a row's elements from `first` on. */
static void decode_run(const gm_operand *operand, const double *values, int64_t row, int64_t first,
                       int64_t count, double run[RUN]) {
    const gm_element *element = operand->format->element;
    const int64_t start = row * operand->codes.row_stride + first;
    if (gm_is_4_bit(element))
        for (int64_t i = 0; i < count; i++)
            run[i] = values[gm_operand_code(operand, row, first + i)];
    else if (element->bytes == 1)
        for (int64_t i = 0; i < count; i++)
            run[i] = values[((const uint8_t *)operand->code_data)[start + i]];
    else
        for (int64_t i = 0; i < count; i++)
            run[i] = values[((const uint16_t *)operand->code_data)[start + i]];
}

/* The same for packed weights, whose runs start within a chunk only if they end there. */
static void unpack_run(const gm_reference *reference, const double *values, int64_t row,
                       int64_t first, int64_t count, double run[RUN]) {
    const gm_operand *b = &reference->b;
    const int64_t skipped = first % GM_CHUNK_CODES;
    const uint8_t *chunks =
        (const uint8_t *)b->code_data + row * b->codes.row_stride + (first - skipped) / 2;
    uint8_t plain[RUN / 2] = {0};
    for (int64_t at = 0; 2 * at < skipped + count; at += GM_CHUNK_BYTES)
        gm_shuffle_chunk(reference->unpacking, chunks + at, plain + at);
    for (int64_t i = skipped; i < skipped + count; i++)
        run[i - skipped] = values[plain[i / 2] >> (i % 2 * 4) & 0xF];
}

/* Whether a weight times its block's scale may need rounding to A's type. NVFP4's never does, and
 * MX's in bf16 only by dequantize_slack. */
static bool rounds_weights(const gm_problem *problem) {
    const gm_scaling scaling = problem->b->scaling;
    return !problem->a->scale &&
           (scaling == GM_PER_GROUP || scaling == GM_PER_TILE ||
            (scaling == GM_MICROSCALED && problem->a->element->class == GM_CLASS_FP16));
}

static void dequantize(const gm_reference *reference, int64_t row, int64_t first,
                       const double *values, int64_t count, double *weights) {
    const double scale = gm_operand_scale(&reference->b, row, first);
    const double zero = gm_operand_zero(&reference->b, row, first);
    for (int64_t i = 0; i < count; i++)
        weights[i] =
            gm_rounded(reference->problem->a->element, (float)((values[i] - zero) * scale));
}

/* Weights of one block. They have its scale only if they are rounded. */
static void decode_weights(const gm_reference *reference, int64_t row, int64_t first, int64_t count,
                           double run[RUN]) {
    const bool rounds = rounds_weights(reference->problem);
    const bool by_table = rounds && gm_is_4_bit(reference->b.format->element);
    double table[16];
    if (by_table)
        dequantize(reference, row, first, reference->b_values, GM_COUNT(table), table);
    const double *values = by_table ? table : reference->b_values;
    if (reference->b.packing)
        unpack_run(reference, values, row, first, count, run);
    else
        decode_run(&reference->b, values, row, first, count, run);
    if (rounds && !by_table)
        dequantize(reference, row, first, run, count, run);
}

/* Moves to the front of `a` the elements that sparse weights have a value for, and counts them. The
 * others are dropped, so a NaN among them has no effect. */
static int64_t keep_partners(const gm_nibbles *indices, int64_t column, int64_t first,
                             int64_t count, double a[RUN]) {
    int64_t kept = 0;
    for (int64_t left = 0; left < count; left += GM_GROUP) {
        const unsigned nibble = gm_nibble_load(indices, column, (first + left) / GM_GROUP);
        if (left + nibble % 4 < count)
            a[kept++] = a[left + nibble % 4];
        if (left + nibble / 4 < count)
            a[kept++] = a[left + nibble / 4];
    }
    return kept;
}

static void add_run(const gm_reference *reference, int64_t row, int64_t column, int64_t first,
                    int64_t count, sums *block) {
    double a[RUN];
    double b[RUN];
    decode_run(&reference->a, reference->a_values, row, first, count, a);
    if (reference->problem->sparse) {
        count = keep_partners(&reference->indices, column, first, count, a);
        first = gm_kept_columns(first);
    }
    decode_weights(reference, column, first, count, b);
    double products = 0;
    double magnitudes = 0;
    double of_a = 0;
    double of_b = 0;
#pragma omp simd reduction(+ : products, magnitudes, of_a, of_b)
    for (int64_t i = 0; i < count; i++) {
        products += a[i] * b[i];
        magnitudes += fabs(a[i] * b[i]);
        of_a += fabs(a[i]);
        of_b += fabs(b[i]);
    }
    block->products += products;
    block->magnitudes += magnitudes;
    block->a_magnitudes += of_a;
    block->b_magnitudes += of_b;
}

/* What decode_weights leaves for the sums. */
static double scale_of_b(const gm_reference *reference, int64_t row, int64_t first) {
    if (rounds_weights(reference->problem))
        return 1;
    const gm_buffer *second = &reference->operands->buffers[GM_B_TENSOR_SCALE];
    const float *seconds = reference->data[GM_B_TENSOR_SCALE];
    return gm_operand_scale(&reference->b, row, first) *
           (second->element ? seconds[reference->b.rebased ? row * second->row_stride : 0] : 1);
}

/* Adds elements that share both scales. */
static void add_block(const gm_reference *reference, int64_t row, int64_t column, int64_t first,
                      int64_t end, sums *total) {
    sums block = {0};
    for (int64_t at = first; at < end; at += RUN)
        add_run(reference, row, column, at, gm_min(RUN, end - at), &block);
    const double a_scale = gm_operand_scale(&reference->a, row, first);
    const double b_scale = scale_of_b(reference, column, first);
    total->products += block.products * (a_scale * b_scale);
    total->magnitudes += block.magnitudes * fabs(a_scale * b_scale);
    total->a_magnitudes += block.a_magnitudes * fabs(a_scale);
    total->b_magnitudes += block.b_magnitudes * fabs(b_scale);
}

/* With its scales and its bias, for that row of B. */
static gm_expected linear_element(const gm_reference *reference, int64_t row, int64_t column) {
    const int64_t k = reference->operands->size.axis[GM_K];
    const gm_format *a = reference->a.format;
    const gm_format *b = reference->b.format;
    const int64_t block =
        gm_min(a->block_columns ? a->block_columns : k, b->block_columns ? b->block_columns : k);
    sums total = {0};
    for (int64_t first = 0; first < k; first += block)
        add_block(reference, row, column, first, gm_min(k, first + block), &total);
    const double bias = bias_at(reference, column);
    const double value = total.products + bias;
    const double moved = reference->a_slack[row] * total.b_magnitudes +
                         (b->scaling == GM_MICROSCALED ? dequantize_slack * total.a_magnitudes : 0);
    const double three_fp32_roundings = ldexp(3, -24) * (fabs(total.products) + moved + fabs(bias));
    const double drift = moved + three_fp32_roundings +
                         accumulation_bound(reference->problem, k) * (total.magnitudes + moved);
    return (gm_expected){value, drift};
}

static gm_expected add_c(const gm_reference *reference, gm_expected x, int64_t row,
                         int64_t column) {
    const gm_buffer *c = &reference->operands->buffers[GM_C];
    x.value += gm_decode(
        c->element, gm_load_code(c->element, reference->data[GM_C], row * c->row_stride + column));
    x.bound += ldexp(fabs(x.value) + x.bound, -24);
    return x;
}

/* A finite value with an infinite bound admits any result, a NaN too. */
static gm_expected apply_expression(const gm_reference *reference, gm_expected x, int64_t row,
                                    int64_t column) {
    const gm_fusion *fusion = &reference->problem->fusion;
    if (!fusion->expression.hash)
        return x;
    double args[GM_MAX_EXPRESSION_ARGS];
    for (int i = 0; i < fusion->args.count; i++) {
        const gm_buffer *buffer = &reference->operands->buffers[GM_FIRST_ARG + i];
        const gm_arg_kind kind = fusion->args.items[i].kind;
        const int64_t index = kind == GM_ROW_ARG   ? row * buffer->row_stride
                              : kind == GM_COL_ARG ? column * buffer->column_stride
                                                   : 0;
        args[i] = ((const float *)reference->data[GM_FIRST_ARG + i])[index];
    }
    reference->expression(&x.value, &x.bound, (int)row, (int)column, args);
    return x;
}

/* The row of B behind a column of D. For a gated activation, `up` picks the second of its two. */
static int64_t weight_row(const gm_reference *reference, int64_t column, bool up) {
    return reference->problem->fusion.interleaved
               ? 2 * column + up
               : column + up * (reference->operands->size.axis[GM_N] / 2);
}

gm_expected gm_reference_element(const gm_reference *reference, int64_t row, int64_t column) {
    const bool exact_sums = reference->exact_sums;
    reference = gm_reference_of_row(reference, &row);
    const gm_fusion *fusion = &reference->problem->fusion;
    gm_expected x = linear_element(reference, row, weight_row(reference, column, false));
    gm_expected up = {0};
    if (gm_is_gated(fusion))
        up = linear_element(reference, row, weight_row(reference, column, true));
    if (exact_sums)
        x.bound = up.bound = 0;
    x = gm_is_gated(fusion) ? gm_gate(fusion, x, up) : gm_activate(fusion->activation, x);
    x = apply_expression(reference, x, row, column);
    if (fusion->add)
        x = add_c(reference, x, row, column);
    x.bound += gm_rounding_error(reference->problem->out, fabs(x.value) + x.bound);
    return x;
}
