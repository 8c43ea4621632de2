#include "reference/groups.h"

#include <string.h>

#include "gen/core/operation.h"

static int64_t clamp(int64_t value, int64_t least, int64_t most) {
    return gm_max(least, gm_min(value, most));
}

void gm_partition_read(gm_partition *partition, const gm_problem *problem, gm_size size,
                       const int32_t *entries) {
    const gm_grouping grouping = problem->groups.count ? problem->groups.grouping : GM_BATCHED;
    const int64_t m = size.axis[GM_M];
    const int64_t k = size.axis[GM_K];
    partition->count = (int)gm_max(1, problem->groups.count);
    partition->in_use = 0;
    partition->rows = 0;
    int64_t end = 0;
    for (int i = 0; i < partition->count; i++) {
        gm_group group = {.index = i, .first_row = i * m, .rows = m, .k_end = k};
        if (grouping == GM_BY_OFFSETS) {
            group.first_row = end;
            end = clamp(entries[i], end, m);
            group.rows = end - group.first_row;
        } else if (grouping == GM_MASKED) {
            group.rows = clamp(entries[i], 0, m);
        } else if (grouping == GM_ALONG_K) {
            group.k_begin = end;
            group.k_end = end = clamp(gm_round_up(gm_max(0, entries[i]), GM_GROUP_K), end, k);
        }
        partition->groups[i] = group;
        partition->in_use += group.rows > 0;
        partition->rows += group.rows;
    }
}

const gm_group *gm_group_of_row(const gm_partition *partition, int64_t row) {
    const gm_group *group = partition->groups; /* becomes the last that starts no later */
    for (int left = partition->count; left > 1; left -= left / 2)
        group += group[left / 2].first_row <= row ? left / 2 : 0;
    return row < group->first_row + group->rows ? group : NULL;
}

static gm_tensors tensors_of_one(const gm_problem *problem) {
    gm_problem single = *problem;
    single.groups = (gm_groups){0};
    return gm_problem_tensors(&single);
}

static void skip(gm_view *view, gm_buffer_id id, int64_t rows, int64_t columns) {
    const gm_buffer *buffer = &view->operands.buffers[id];
    view->data[id] =
        (char *)view->data[id] +
        (rows * buffer->row_stride + columns * buffer->column_stride) * buffer->element->bytes;
}

void gm_view_of_stack(gm_view *view, const gm_problem *problem, const gm_operands *operands,
                      void *const data[GM_BUFFERS], int index) {
    view->operands = *operands;
    memcpy(view->data, data, sizeof view->data);
    const gm_tensors tensors = tensors_of_one(problem);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        const int64_t rows = gm_formula_at(&each->rows, operands->size);
        if (operands->buffers[each->id].rows != rows)
            skip(view, each->id, index * rows, 0);
        view->operands.buffers[each->id].rows = rows;
    }
}

/* How far along a side its element at `start` lies. Only a side that follows an axis moves. */
static int64_t place_along(const gm_formula *side, gm_size start) {
    return side->counts[0].per || side->counts[1].per ? gm_formula_at(side, start) : 0;
}

void gm_view_of_group(gm_view *view, const gm_problem *problem, const gm_operands *operands,
                      void *const data[GM_BUFFERS], const gm_group *group) {
    gm_view_of_stack(view, problem, operands, data, group->index);
    const gm_size start = {
        {problem->groups.grouping == GM_BY_OFFSETS ? group->first_row : 0, 0, group->k_begin}};
    gm_size *size = &view->operands.size;
    size->axis[GM_M] = group->rows;
    size->axis[GM_K] = group->k_end - group->k_begin;
    const gm_tensors tensors = tensors_of_one(problem);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        gm_buffer *buffer = &view->operands.buffers[each->id];
        skip(view, each->id, place_along(&each->rows, start), place_along(&each->columns, start));
        buffer->rows = gm_formula_at(&each->rows, *size);
        buffer->columns = gm_formula_at(&each->columns, *size);
    }
}
