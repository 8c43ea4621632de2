#include "gen/core/buffer.h"

#include <inttypes.h>
#include <string.h>

#include "gen/core/operation.h"

/* In elements. Times the widest element, this is the most that a tensor map takes. */
#define MAX_STRIDE ((INT64_C(1) << 38) - 1)

/* No memory is as large as this, which only keeps the arithmetic in range. */
#define MAX_BYTES (UINT64_C(1) << 62)

gm_buffer gm_tensor_at(const gm_tensor *tensor, gm_size size) {
    if (!tensor)
        return (gm_buffer){0};
    const int64_t columns = gm_formula_at(&tensor->columns, size);
    /* Both are powers of two. */
    const int64_t spare = (tensor->alignment >> __builtin_ctz(tensor->element->bytes)) - 1;
    return (gm_buffer){.element = tensor->element,
                       .rows = gm_formula_at(&tensor->rows, size),
                       .columns = columns,
                       .alignment = tensor->alignment,
                       .strided = tensor->strided,
                       .written = tensor->written,
                       .tag = tensor->layout->tag,
                       .row_stride = (columns + spare) & ~spare,
                       .column_stride = 1};
}

static gm_buffer sized(gm_tensor tensor, int64_t rows, int64_t columns) {
    return gm_tensor_at(&tensor, (gm_size){{rows, columns}});
}

gm_buffer gm_matrix_buffer(const gm_element *element, int64_t rows, int64_t columns,
                           int alignment) {
    return sized(gm_matrix(GM_X, element, gm_along(GM_M), gm_along(GM_N), alignment), rows,
                 columns);
}

gm_buffer gm_strided_buffer(const gm_element *element, int64_t rows, int64_t columns) {
    return sized(gm_strided_matrix(GM_X, element, gm_along(GM_M), gm_along(GM_N)), rows, columns);
}

gm_buffer gm_scale_buffer(const gm_format *format, gm_scale_layout layout, int64_t rows,
                          int64_t columns) {
    if (!format->scale)
        return (gm_buffer){0};
    return sized(gm_scale_matrix(GM_X, format, layout, gm_along(GM_M), gm_along(GM_N)), rows,
                 columns);
}

void gm_lay_out_scales(const gm_format *format, gm_buffer *scales) {
    if (gm_has_1x128_scales(format) && scales->rows > 1) {
        scales->row_stride = 1;
        scales->column_stride = scales->rows;
    }
}

static int64_t bytes_before(const gm_workspace *workspace, int part, gm_size size) {
    uint64_t bytes = 0;
    for (int i = 0; i < part; i++) {
        const gm_buffer each = gm_tensor_at(&workspace->parts[i], size);
        bytes += gm_buffer_bytes(&each);
        bytes = bytes < MAX_BYTES ? bytes : MAX_BYTES;
    }
    return (int64_t)bytes;
}

gm_buffer gm_workspace_of(int64_t bytes) {
    gm_buffer buffer = gm_matrix_buffer(&gm_elements[GM_BYTE], 1, bytes, GM_MAX_ALIGN);
    buffer.written = true;
    return buffer;
}

gm_buffer gm_workspace_at(const gm_workspace *workspace, gm_size size) {
    return gm_workspace_of(bytes_before(workspace, workspace->count, size));
}

gm_buffer gm_operand_buffer(const gm_operands *operands, const gm_workspace *workspace,
                            gm_buffer_id id) {
    if (id < GM_BUFFERS)
        return operands->buffers[id];
    int part = 0;
    while (part < workspace->count && workspace->parts[part].id != id)
        part++;
    gm_buffer buffer =
        gm_tensor_at(part < workspace->count ? &workspace->parts[part] : NULL, operands->size);
    buffer.address = operands->buffers[GM_WORKSPACE].address +
                     (uint64_t)bytes_before(workspace, part, operands->size);
    return buffer;
}

uint64_t gm_buffer_bytes(const gm_buffer *buffer) {
    if (!buffer->element || buffer->columns == 0)
        return 0;
    /* A single row of scales is bound with a row stride of 0. */
    const bool by_columns = buffer->rows > 0 && (buffer->columns > 1 || buffer->row_stride == 0) &&
                            buffer->row_stride < buffer->column_stride;
    const int64_t lines = by_columns ? buffer->columns : buffer->rows;
    const int64_t stride = by_columns ? buffer->column_stride : buffer->row_stride;
    uint64_t bytes;
    const bool wraps = __builtin_mul_overflow(lines, stride, &bytes) ||
                       __builtin_mul_overflow(bytes, buffer->element->bytes, &bytes);
    return wraps || bytes > MAX_BYTES ? MAX_BYTES : bytes;
}

double gm_dense_bytes(const gm_buffer *buffer) {
    return buffer->element ? (double)buffer->rows * (double)buffer->columns * buffer->element->bytes
                           : 0;
}

double gm_bytes_read(const gm_buffer buffers[GM_BUFFERS]) {
    double bytes = 0;
    for (const gm_buffer *each = buffers; each < buffers + GM_BUFFERS; each++)
        bytes += each->written ? 0 : gm_dense_bytes(each);
    return bytes;
}

gemmill_status gm_size_resolve(const gm_problem *problem, const int64_t *extents, size_t count,
                               gm_size *size, gemmill_error *error) {
    const gm_extent *axes = problem->shape.axis;
    const size_t ranges = (size_t)axes[GM_M].ranged + axes[GM_N].ranged + axes[GM_K].ranged;
    if (count != ranges || (count > 0 && !extents))
        return gm_invalid(error,
                          "the shape %s takes %zu extents, one for each range, but %zu were "
                          "given",
                          gm_shape_text(&problem->shape).text, ranges, extents ? count : 0);
    size_t next = 0;
    for (int axis = 0; axis < GM_AXES; axis++) {
        const int64_t value = axes[axis].ranged && next < count ? extents[next++] : axes[axis].low;
        if (value < axes[axis].low || value > axes[axis].high)
            return gm_invalid(error, "%s=%" PRId64 " is outside the plan's range, %s",
                              gm_extent_name(problem->operation, axis), value,
                              gm_extent_text(axes[axis]).text);
        size->axis[axis] = value;
    }
    return GEMMILL_OK;
}

/* Whether two elements have one address. The least such pair is the strides' least common multiple
 * apart. */
static bool repeats_a_place(const gm_buffer *buffer) {
    if (buffer->rows < 2 || buffer->columns < 2)
        return false;
    int64_t divisor = buffer->row_stride;
    for (int64_t rest = buffer->column_stride, next; rest; rest = next) {
        next = divisor % rest;
        divisor = rest;
    }
    return buffer->column_stride / divisor < buffer->rows &&
           buffer->row_stride / divisor < buffer->columns;
}

static gemmill_status check_layout(const char *name, const gm_buffer *buffer,
                                   gemmill_error *error) {
    if (!buffer->strided && buffer->column_stride != 1)
        return gm_invalid(error,
                          "'%s' has a column stride of %" PRId64 ", as a transposed view "
                          "has; it must be row-major, with a column stride of 1",
                          name, buffer->column_stride);
    if (!buffer->strided && buffer->row_stride < buffer->columns)
        return gm_invalid(error,
                          "'%s' has a row stride of %" PRId64 ", so its rows of %" PRId64
                          " elements overlap",
                          name, buffer->row_stride, buffer->columns);
    if (buffer->strided && buffer->written && repeats_a_place(buffer))
        return gm_invalid(error,
                          "'%s' is written, but with strides of %" PRId64 " and %" PRId64
                          " some of its %" PRId64 "x%" PRId64 " elements share a place; if it is "
                          "column-major, give both strides",
                          name, buffer->row_stride, buffer->column_stride, buffer->rows,
                          buffer->columns);
    if (buffer->address % (uint64_t)buffer->alignment != 0)
        return gm_invalid(error,
                          "'%s' is at 0x%" PRIx64 ", but this plan needs it aligned to %d "
                          "bytes",
                          name, buffer->address, buffer->alignment);
    if (buffer->row_stride * buffer->element->bytes % buffer->alignment != 0)
        return gm_invalid(
            error,
            "'%s' has a row stride of %" PRId64 " elements, but this plan needs "
            "rows aligned to %d bytes; pad them to %" PRId64,
            name, buffer->row_stride, buffer->alignment,
            gm_round_up(buffer->row_stride, buffer->alignment / buffer->element->bytes));
    return GEMMILL_OK;
}

/* Whoever writes packed weights need not repeat their tag. */
static gemmill_status check_tag(const gemmill_buffer *given, const gm_buffer *buffer,
                                const char *maker, gemmill_error *error) {
    if (given->tag && !buffer->tag)
        return gm_invalid(error,
                          "'%s' is packed as %.80s, but this plan does not take it packed; give "
                          "it as its cast wrote it, with no tag",
                          given->name, given->tag);
    if (given->tag && strcmp(given->tag, buffer->tag) != 0)
        return gm_invalid(error,
                          "'%s' is packed as %.80s, but this plan needs %s; pack it again, with "
                          "%s",
                          given->name, given->tag, buffer->tag, maker);
    if (!given->tag && buffer->tag && !buffer->written)
        return gm_invalid(error,
                          "'%s' has no tag, but this plan needs it packed as %s; pack it with "
                          "%s, and give the tag that comes with the result",
                          given->name, buffer->tag, maker);
    return GEMMILL_OK;
}

static gemmill_status bind(const gemmill_buffer *given, bool workspace, gm_buffer *buffer,
                           gemmill_error *error) {
    /* A workspace may be larger than a launch needs. */
    if ((given->rows || given->columns) &&
        !(workspace && given->rows == 1 && given->columns >= buffer->columns) &&
        (given->rows != buffer->rows || given->columns != buffer->columns))
        return gm_invalid(
            error, "'%s' is %" PRId64 "x%" PRId64 ", but this launch needs %" PRId64 "x%" PRId64,
            given->name, given->rows, given->columns, buffer->rows, buffer->columns);
    if (gm_buffer_bytes(buffer) == 0)
        return GEMMILL_OK;
    if (gm_min(given->row_stride, given->column_stride) < 0 ||
        gm_max(given->row_stride, given->column_stride) > MAX_STRIDE)
        return gm_invalid(error,
                          "'%s' has strides of %" PRId64 " and %" PRId64 "; each must be from "
                          "0 to %" PRId64,
                          given->name, given->row_stride, given->column_stride, MAX_STRIDE);
    buffer->address = (uint64_t)(uintptr_t)given->data;
    if (buffer->rows > 1)
        buffer->row_stride = given->row_stride ? given->row_stride : buffer->columns;
    else if (buffer->strided)
        buffer->row_stride = 0;
    if (buffer->columns > 1 && given->column_stride)
        buffer->column_stride = given->column_stride;
    return check_layout(given->name, buffer, error);
}

/* So that a program written for a later version is refused, and not misunderstood. */
static gemmill_status check_reserved(const gemmill_buffer *given, gemmill_error *error) {
    for (size_t i = 0; i < GM_COUNT(given->reserved); i++)
        if (given->reserved[i])
            return gm_invalid(error,
                              "'%s' has a reserved field that is not 0; clear the whole struct "
                              "before filling it in, or use a later gemmill",
                              given->name);
    return GEMMILL_OK;
}

/* Says whether the name is no buffer's, or only none of this problem's. */
static gemmill_status refuse_name(const gm_problem *problem, const char *name,
                                  gemmill_error *error) {
    const char *names[GM_BUFFERS];
    for (gm_buffer_id id = 0; id < GM_BUFFERS; id++)
        names[id] = *gm_buffer_name(problem, id) ? gm_buffer_name(problem, id) : NULL;
    int id;
    GM_TRY(GM_PARSE_CHOICE("buffer", name, names, &id, error));
    return gm_invalid(error, "%s has no buffer '%s'", gm_problem_key(problem).text, name);
}

/* The workspace counts as one more tensor, after the last. */
static gm_buffer_id id_at(const gm_tensors *tensors, int index) {
    return index < tensors->count ? tensors->items[index].id : GM_WORKSPACE;
}

static gemmill_status match(const gm_problem *problem, const gm_tensors *tensors,
                            const gemmill_buffer *given, const gemmill_buffer **matched,
                            gemmill_error *error) {
    int index = 0;
    while (strcmp(given->name, gm_buffer_name(problem, id_at(tensors, index))) != 0)
        if (index++ == tensors->count)
            return refuse_name(problem, given->name, error);
    if (matched[index])
        return gm_invalid(error, "the buffer '%s' is given twice", given->name);
    matched[index] = given;
    return check_reserved(given, error);
}

bool gm_gives_workspace(const gemmill_buffer *given, size_t count) {
    for (size_t i = 0; given && i < count; i++)
        if (given[i].data && given[i].name &&
            strcmp(given[i].name, gm_buffer_names[GM_WORKSPACE]) == 0)
            return true;
    return false;
}

static gemmill_status refuse_missing(const gm_problem *problem, gm_buffer_id id,
                                     const gm_buffer *buffer, gemmill_error *error) {
    if (id != GM_WORKSPACE)
        return gm_invalid(error, "the buffer '%s' is missing", gm_buffer_name(problem, id));
    return gm_invalid(error,
                      "the buffer 'workspace' is missing, and this launch needs one of %" PRIu64
                      " bytes: with this problem and these pinned keys, no kernel does without",
                      gm_buffer_bytes(buffer));
}

/* Whether two row-major matrices share a byte. `later` must not begin before `first`. */
static bool overlap(const gm_buffer *first, const gm_buffer *later) {
    const uint64_t stride = (uint64_t)(first->row_stride * first->element->bytes);
    const uint64_t width = (uint64_t)(first->columns * first->element->bytes);
    const uint64_t later_stride = (uint64_t)(later->row_stride * later->element->bytes);
    const uint64_t later_width = (uint64_t)(later->columns * later->element->bytes);
    uint64_t offset = later->address - first->address;
    /* With equal strides, every row falls as the first does. */
    for (int64_t rows = stride == later_stride ? 1 : later->rows; rows > 0; rows--) {
        const uint64_t row = offset / stride;
        if (row >= (uint64_t)first->rows)
            break;
        if (offset % stride < width ||
            (row + 1 < (uint64_t)first->rows && offset % stride + later_width > stride))
            return true;
        offset += later_stride;
    }
    return false;
}

/* A block reads an element of C just before it writes the same one of D. It could not know when
 * another block writes any other. */
static gemmill_status check_c(const gm_buffer *c, const gm_buffer *d, gemmill_error *error) {
    const bool same =
        c->element == d->element && c->address == d->address && c->row_stride == d->row_stride;
    if (same || !(c->address < d->address ? overlap(c, d) : overlap(d, c)))
        return GEMMILL_OK;
    if (c->element != d->element)
        return gm_invalid(error, "'c' overlaps 'd', but with an out-format they must lie apart");
    return gm_invalid(error,
                      "'c' overlaps 'd' only in part: they are at 0x%" PRIx64 " and 0x%" PRIx64
                      ", with row strides of %" PRId64 " and %" PRId64 "; give both the same "
                      "address and stride, or keep them apart",
                      c->address, d->address, c->row_stride, d->row_stride);
}

gemmill_status gm_operands_bind(const gm_problem *problem, const gm_tensors *tensors,
                                int64_t workspace_bytes, gm_size size, const gemmill_buffer *given,
                                size_t count, gm_operands *operands, gemmill_error *error) {
    const gemmill_buffer *matched[GM_MAX_TENSORS + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        if (!given || !given[i].name)
            return gm_invalid(error, "buffer %zu has no name", i);
        GM_TRY(match(problem, tensors, &given[i], matched, error));
    }

    *operands = (gm_operands){.size = size};
    operands->buffers[GM_WORKSPACE] = gm_workspace_of(workspace_bytes);
    bool has_work = false;
    for (const gm_tensor *each = tensors->items; each < tensors->items + tensors->count; each++) {
        operands->buffers[each->id] = gm_tensor_at(each, size);
        has_work |= each->written && gm_buffer_bytes(&operands->buffers[each->id]) > 0;
    }

    operands->idle = !has_work;
    for (int i = 0; i <= tensors->count; i++) {
        const gm_buffer_id id = id_at(tensors, i);
        gm_buffer *buffer = &operands->buffers[id];
        if (has_work && gm_buffer_bytes(buffer) > 0 && !(matched[i] && matched[i]->data))
            return refuse_missing(problem, id, buffer, error);
        if (!matched[i])
            continue;
        GM_TRY(check_tag(matched[i], buffer,
                         i < tensors->count ? tensors->items[i].layout->maker : "", error));
        GM_TRY(bind(matched[i], id == GM_WORKSPACE, buffer, error));
    }
    if (has_work && problem->fusion.add)
        return check_c(&operands->buffers[GM_C], &operands->buffers[GM_D], error);
    return GEMMILL_OK;
}
