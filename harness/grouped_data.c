/* Gives the data of a grouped GEMM its routing, and NaNs wherever that leaves padding. */
#include <math.h>

#include "harness/operations.h"
#include "reference/element.h"

static void set_columns(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t first,
                        uint32_t code) {
    const gm_buffer *buffer = &dataset->operands.buffers[id];
    for (int64_t column = first; column < buffer->columns; column++)
        gm_store_code(buffer->element, dataset->data[id],
                      row * buffer->row_stride + column * buffer->column_stride, code);
}

/* Not GM_POISON, for then a result that is made from padding might look unwritten. */
static void spoil_columns(const gm_dataset *dataset, gm_buffer_id id, int64_t row, int64_t first) {
    const gm_element *element = dataset->operands.buffers[id].element;
    if (element->specials != GM_NO_SPECIALS)
        set_columns(dataset, id, row, first, gm_encode(element, NAN));
}

/* C's padding is poison, so that D has the same bits there when it is its own C. */
static void spoil_rows(const gm_dataset *dataset, const gm_partition *partition) {
    const gm_problem *problem = &dataset->problem;
    const int64_t rows = dataset->operands.buffers[GM_A].rows;
#pragma omp parallel for schedule(static, 16) if (rows - partition->rows > 1024)
    for (int64_t row = 0; row < rows; row++) {
        if (gm_group_of_row(partition, row))
            continue;
        spoil_columns(dataset, GM_A, row, 0);
        if (problem->a->block_rows == 1)
            spoil_columns(dataset, GM_A_SCALE, row, 0);
        if (problem->fusion.add)
            set_columns(dataset, GM_C, row, 0, UINT32_MAX);
    }
}

static void spoil_k_from(const gm_dataset *dataset, gm_buffer_id id, int64_t end) {
    const int block = dataset->problem.a->block_columns;
    for (int64_t row = 0; row < dataset->operands.buffers[id].rows; row++) {
        spoil_columns(dataset, id, row, end);
        if (block)
            spoil_columns(dataset, gm_scales_of(id), row, gm_ceil_div(end, block));
    }
}

void gm_route_filled_groups(const gm_dataset *dataset) {
    const gm_problem *problem = &dataset->problem;
    gm_routing_write(dataset->routing, &problem->groups, dataset->operands.size,
                     dataset->data[gm_routing_buffer(problem)]);
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    if (problem->groups.grouping != GM_ALONG_K) {
        spoil_rows(dataset, &partition);
        return;
    }
    const int64_t end = partition.groups[partition.count - 1].k_end;
    spoil_k_from(dataset, GM_A, end);
    spoil_k_from(dataset, GM_B, end);
}
