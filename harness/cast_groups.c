#include "harness/cast_groups.h"

#include <stdlib.h>
#include <string.h>

#include "gen/cast/groups.h"

static char *entry_at(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t column) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    return (char *)dataset->data[id] +
           (row * buffer->row_stride + column * buffer->column_stride) * buffer->element->bytes;
}

static void select_member(gm_dataset *view, gm_buffer_id id, int group, int height) {
    view->operands.buffers[id].rows /= height;
    view->data[id] = entry_at(view, id, group * view->operands.buffers[id].rows, 0);
}

gm_dataset gm_stack_member(const gm_dataset *dataset, int group) {
    gm_dataset member = *dataset;
    member.problem.groups = (gm_groups){0};
    for (gm_buffer_id id = 0; id < GM_WORKSPACE; id++)
        if (member.operands.buffers[id].element && id != GM_VERDICT)
            select_member(&member, id, group, gm_stack_height(dataset));
    return member;
}

/* Where a group ends, as gen/core/grouping.h says. */
static int64_t group_end(const gm_dataset *dataset, int group, int64_t begin) {
    const int32_t *offsets = dataset->data[GM_OFFSETS];
    return gm_min(gm_max(offsets[group], begin), dataset->operands.size.axis[GM_M]);
}

int64_t gm_cast_rows_in_use(const gm_dataset *dataset) {
    if (!dataset->data[GM_OFFSETS])
        return dataset->operands.size.axis[GM_M];
    int64_t end = 0;
    for (int group = 0; group < dataset->problem.groups.count; group++)
        end = group_end(dataset, group, end);
    return end;
}

/* One in 16 of the hard ones may be anything. */
static void fill_sources(const gm_dataset *dataset) {
    uint32_t *sources = dataset->data[GM_SOURCES];
    for (int64_t row = 0; row < dataset->operands.size.axis[GM_M]; row++) {
        const uint64_t bits = gm_random((uint64_t)row);
        const bool wild = dataset->kind == GM_EXACT_DATA && row % 16 == 5;
        sources[row] =
            (uint32_t)(wild ? bits : bits % (uint64_t)dataset->operands.buffers[GM_X].rows);
    }
}

static void poison_row(const gm_dataset *dataset, int64_t row) {
    static const gm_buffer_id inputs[] = {GM_X, GM_UP, GM_DY};
    const gm_buffer *buffers = dataset->operands.buffers;
    const size_t bytes = (size_t)dataset->problem.cast.wide->bytes;
    for (size_t i = 0; i < GM_COUNT(inputs); i++)
        if (buffers[inputs[i]].element)
            memset(entry_at(dataset, inputs[i], row, 0), GM_POISON,
                   (size_t)buffers[inputs[i]].columns * bytes);
    if (buffers[GM_ROW_WEIGHT].element)
        memset(entry_at(dataset, GM_ROW_WEIGHT, 0, row), GM_POISON, bytes);
}

void gm_fill_cast_offsets(const gm_dataset *dataset) {
    const int groups = dataset->problem.groups.count;
    const bool hard = dataset->kind == GM_EXACT_DATA;
    const int64_t all_rows = dataset->operands.size.axis[GM_M];
    const int64_t rows = hard ? all_rows - all_rows / 8 : all_rows;
    int32_t *offsets = dataset->data[GM_OFFSETS];
    int64_t end = 0;
    for (int group = 0; group < groups; group++) {
        const double jitter = group < groups - 1 ? gm_uniform((uint64_t)group) - 0.5 : 0;
        const int64_t even = (int64_t)((double)rows * ((group + 1 + jitter) / groups));
        const int64_t choices[] = {even, end, end + 1, even, -1 - even, even, end / 2};
        offsets[group] = (int32_t)choices[hard ? (size_t)group % GM_COUNT(choices) : 0];
        end = group_end(dataset, group, end);
    }
    if (dataset->problem.cast.gather) {
        fill_sources(dataset);
        return;
    }
    for (int64_t row = end; row < all_rows; row++)
        poison_row(dataset, row);
}

/* The cast, in one orientation, of the rows from `begin` to `end`. */
static gm_dataset rows_of(const gm_dataset *dataset, gm_orientation way, int64_t begin,
                          int64_t end) {
    gm_dataset view = *dataset;
    view.problem.groups = (gm_groups){0};
    view.problem.cast.both = false;
    view.problem.cast.transpose = way == GM_COLUMNWISE;
    view.operands.size.axis[GM_M] = view.operands.buffers[GM_X].rows = end - begin;
    view.data[GM_X] = entry_at(dataset, GM_X, begin, 0);
    return view;
}

static void expect_transpose(const gm_dataset *view) {
    const gm_buffer *x = &view->operands.buffers[GM_X];
    for (int64_t row = 0; row < x->rows; row++)
        for (int64_t column = 0; column < x->columns; column++)
            memcpy(entry_at(view, GM_QT, column, row), entry_at(view, GM_X, row, column),
                   (size_t)x->element->bytes);
}

/* `first` and `width` are the group's columns of qt, with its padding. */
static void expect_group(gm_dataset *view, int group, int groups, int64_t first, int64_t width) {
    const gm_format *format = view->problem.cast.format;
    view->data[GM_QT] = entry_at(view, GM_QT, 0, first);
    for (int64_t row = 0; row < view->operands.buffers[GM_QT].rows; row++)
        memset(entry_at(view, GM_QT, row, 0), 0, (size_t)width * format->element->bytes);
    if (!format->scale) {
        expect_transpose(view);
        return;
    }
    if (format->block_columns)
        view->data[GM_QT_SCALE] = entry_at(view, GM_QT_SCALE, 0, first / format->block_columns);
    else
        select_member(view, GM_QT_SCALE, group, groups);
    view->data[GM_TENSOR_SCALE] = view->data[GM_QT_SCALE];
    gm_expect_matrix(view, 1);
}

static void expect_padded(const gm_dataset *wanted) {
    const int groups = wanted->problem.groups.count;
    int32_t *padded_ends = wanted->data[GM_QT_OFFSETS];
    int64_t begin = 0;
    int64_t first = 0;
    for (int group = 0; group < groups; group++) {
        const int64_t end = group_end(wanted, group, begin);
        const int64_t width = gm_round_up(end - begin, GM_GROUP_K);
        gm_dataset view = rows_of(wanted, GM_COLUMNWISE, begin, end);
        expect_group(&view, group, groups, first, width);
        begin = end;
        first += width;
        padded_ends[group] = (int32_t)first;
    }
}

static int64_t expect_groups(const gm_dataset *wanted) {
    const gm_dataset rowwise = rows_of(wanted, GM_ROWWISE, 0, gm_cast_rows_in_use(wanted));
    if (gm_cast_has(&wanted->problem.cast, GM_ROWWISE))
        gm_expect_matrix(&rowwise, 1);
    if (gm_cast_pads(&wanted->problem))
        expect_padded(wanted);
    return rowwise.operands.size.axis[GM_M] * rowwise.operands.size.axis[GM_N];
}

/* The cast of a copy of the rows that the sources name. */
static int64_t expect_gathered(const gm_dataset *wanted) {
    const gm_buffer *x = &wanted->operands.buffers[GM_X];
    const uint32_t *sources = wanted->data[GM_SOURCES];
    const int64_t rows = wanted->operands.size.axis[GM_M];
    gm_dataset copy = *wanted;
    copy.data[GM_X] = malloc((size_t)gm_max(1, rows * x->row_stride * x->element->bytes));
    if (!copy.data[GM_X])
        return 0; /* Nothing is then expected, so the comparison fails. */
    for (int64_t row = 0; row < rows; row++)
        memcpy(entry_at(&copy, GM_X, row, 0),
               entry_at(wanted, GM_X, gm_min(sources[row], x->rows - 1), 0),
               (size_t)x->columns * x->element->bytes);
    const int64_t covered = expect_groups(&copy);
    free(copy.data[GM_X]);
    return covered;
}

int64_t gm_expect_ragged_cast(const gm_dataset *wanted) {
    return wanted->problem.cast.gather ? expect_gathered(wanted) : expect_groups(wanted);
}
