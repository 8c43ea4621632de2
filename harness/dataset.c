#include "harness/dataset.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gen/operations.h"
#include "harness/operations.h"
#include "harness/out_format.h"

double gm_uniform(uint64_t counter) {
    return ldexp((double)(gm_random(counter) >> 11) + 0.5, -53);
}

double gm_normal(uint64_t counter) {
    return sqrt(-2 * log(gm_uniform(2 * counter))) * cos(2 * M_PI * gm_uniform(2 * counter + 1));
}

static gm_buffer describe(const gm_problem *problem, const gm_operands *dense, gm_data_kind kind,
                          gm_buffer_id id) {
    gm_buffer buffer = dense->buffers[id];
    if (buffer.element && kind != GM_EXACT_DATA && (id == GM_A_SCALE || id == GM_B_SCALE))
        gm_lay_out_scales(id == GM_A_SCALE ? problem->a : problem->b, &buffer);
    if (id == GM_D_SCALE && buffer.element && kind != GM_EXACT_DATA)
        gm_lay_out_scales(problem->fusion.out_format, &buffer);
    if (!buffer.element || kind != GM_EXACT_DATA)
        return buffer;
    if (buffer.strided) {
        buffer.column_stride = 2;
        buffer.row_stride = 2 * buffer.columns + 1;
    } else {
        buffer.row_stride += buffer.alignment / buffer.element->bytes;
    }
    return buffer;
}

uint64_t gm_dataset_bytes(const gm_problem *problem, gm_size size, gm_data_kind kind) {
    const gm_operands dense = gm_operands_describe(problem, size);
    double total = 0;
    for (int id = 0; id < GM_BUFFERS; id++) {
        const gm_buffer buffer = describe(problem, &dense, kind, (gm_buffer_id)id);
        if (buffer.element)
            total += (double)buffer.rows * (double)gm_max(buffer.row_stride, buffer.columns) *
                         buffer.element->bytes +
                     3 * GM_GUARD_BYTES;
    }
    return total < 0x1p62 ? (uint64_t)total : UINT64_C(1) << 62;
}

uint64_t gm_host_bytes(void) {
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Faulting in small pages on one core would take longer than filling them, above all in a virtual
 * machine. */
unsigned char *gm_poisoned_block(size_t bytes) {
    const size_t huge_page = 2 << 20;
    const bool large = bytes > 2 * huge_page;
    void *block;
    if (posix_memalign(&block, large ? huge_page : _Alignof(max_align_t), bytes) != 0)
        return NULL;
    if (large)
        madvise(block, bytes, MADV_HUGEPAGE);
#pragma omp parallel for if (large)
    for (size_t at = 0; at < bytes; at += huge_page)
        memset((char *)block + at, GM_POISON, bytes - at < huge_page ? bytes - at : huge_page);
    return block;
}

gemmill_status gm_dataset_create(gm_dataset *dataset, const gm_problem *problem, gm_size size,
                                 gm_data_kind kind, gemmill_error *error) {
    const gm_operands dense = gm_operands_describe(problem, size);
    *dataset = (gm_dataset){.problem = *problem, .kind = kind, .operands.size = size};
    GM_TRY(gm_require_harness_row(problem, error));
    dataset->routing = kind == GM_EXACT_DATA ? GM_RAGGED_ROUTING : GM_UNIFORM_ROUTING;
    for (int id = 0; id < GM_BUFFERS; id++) {
        const gm_buffer buffer = describe(problem, &dense, kind, (gm_buffer_id)id);
        dataset->operands.buffers[id] = buffer;
        if (!buffer.element)
            continue;
        dataset->offsets[id] =
            GM_GUARD_BYTES + (kind == GM_EXACT_DATA ? (size_t)buffer.alignment : 0);
        dataset->block_bytes[id] = dataset->offsets[id] + gm_buffer_bytes(&buffer) + GM_GUARD_BYTES;
        dataset->blocks[id] = gm_poisoned_block(dataset->block_bytes[id]);
        if (!dataset->blocks[id]) {
            gm_dataset_free(dataset);
            return gm_no_memory(error);
        }
        dataset->data[id] = dataset->blocks[id] + dataset->offsets[id];
    }
    gm_harness_row_of(problem)->fill(dataset);
    gm_fill_given_scale(dataset);
    return GEMMILL_OK;
}

void gm_dataset_partition(const gm_dataset *dataset, gm_partition *partition) {
    gm_partition_read(partition, &dataset->problem, dataset->operands.size,
                      dataset->data[gm_routing_buffer(&dataset->problem)]);
}

gm_load gm_dataset_load(const gm_dataset *dataset) {
    if (dataset->problem.router.experts)
        return gm_router_load(dataset);
    if (dataset->problem.operation != &gm_gemm_op)
        return (gm_load){0};
    gm_partition partition;
    gm_dataset_partition(dataset, &partition);
    return (gm_load){(double)partition.rows, partition.in_use};
}

void gm_dataset_free(gm_dataset *dataset) {
    for (int id = 0; id < GM_BUFFERS; id++) {
        free(dataset->blocks[id]);
        dataset->blocks[id] = NULL;
    }
}
