/* Asynchronous copies: TMA, st.async and cp.async. */
#include <string.h>

#include "harness/dataset.h"
#include "harness/emulator/instruction.h"
#include "harness/emulator/memory.h"

enum { BOX_ALIGNMENT = 128, MAX_BOX_BYTES = 256 * 128 };

/* A tensor map with the coordinates that follow it, which are signed. */
typedef struct tma_box {
    gm_emulated_map tensor;
    int64_t row, column_byte;
    uint32_t bytes;
} tma_box;

static gm_emulated_map tensor_of(const gm_thread *thread, int field) {
    gm_emulated_map tensor;
    memcpy(&tensor, gm_device_pointer(gm_get(thread, field, 0)), sizeof tensor);
    return tensor;
}

static tma_box box_of(const gm_thread *thread, int field) {
    const gm_emulated_map tensor = tensor_of(thread, field);
    if (tensor.signature != GM_TENSOR_SIGNATURE)
        gm_fault(thread, "copies through something that is not a tensor map");
    const tma_box box = {tensor, (int32_t)gm_get32(thread, field, 2),
                         (int64_t)(int32_t)gm_get32(thread, field, 1) * tensor.element_bytes,
                         (uint32_t)(tensor.box_rows * tensor.box_row_bytes)};
    if (box.column_byte % GM_UNIT_BYTES != 0)
        gm_fault(thread, "copies a box whose first column is misaligned for 16 bytes");
    return box;
}

/* How many bytes of the unit at `offset` of the unswizzled box lie in the matrix, and where. */
static uint32_t locate_unit(const tma_box *box, uint32_t offset, uint64_t *address) {
    const gm_emulated_map *tensor = &box->tensor;
    const int64_t row = box->row + offset / (uint32_t)tensor->box_row_bytes;
    const int64_t column = box->column_byte + offset % (uint32_t)tensor->box_row_bytes;
    if (row < 0 || row >= tensor->rows || column < 0 || column >= tensor->row_bytes)
        return 0;
    *address = tensor->address + (uint64_t)(row * tensor->stride + column);
    return (uint32_t)gm_min(GM_UNIT_BYTES, tensor->row_bytes - column);
}

static uint32_t in_rank(uint32_t address, uint32_t rank) {
    return rank << GM_RANK_SHIFT | address % (1 << GM_RANK_SHIFT);
}

static void tma_load(gm_thread *thread) {
    static unsigned char data[MAX_BOX_BYTES];
    const tma_box box = box_of(thread, 1);
    const uint32_t to = gm_get32(thread, 0, 0);
    const uint32_t barrier = gm_get32(thread, 2, 0);
    const uint32_t undefined = (uint32_t)(box.tensor.clipped_rows * box.tensor.box_row_bytes);
    const gm_span span = gm_cluster_span(thread, to, box.bytes + undefined, BOX_ALIGNMENT);
    memset(data, 0, box.bytes);
    memset(data + box.bytes, GM_POISON, undefined);
    for (uint32_t offset = 0; offset < box.bytes; offset += GM_UNIT_BYTES) {
        uint64_t address;
        const uint32_t bytes = locate_unit(&box, offset, &address);
        const uint32_t place = gm_swizzle(to + offset, (uint32_t)box.tensor.box_row_bytes) - to;
        if (bytes > 0)
            gm_global_read(thread, address, data + place, bytes, GM_UNIT_BYTES);
    }
    if (!gm_opcode_has(thread, ".multicast")) {
        gm_mbarrier_copy(thread, span, data, barrier, undefined);
        return;
    }
    const uint16_t ranks = (uint16_t)gm_get(thread, 3, 0);
    for (uint32_t rank = 0; ranks >> rank; rank++)
        if (ranks >> rank & 1)
            gm_mbarrier_copy(thread,
                             gm_cluster_span(thread, in_rank(to, rank), span.bytes, BOX_ALIGNMENT),
                             data, in_rank(barrier, rank), undefined);
}

/* A unit that begins inside the matrix is written whole. */
static void tma_store(gm_thread *thread) {
    const tma_box box = box_of(thread, 0);
    const uint32_t from = gm_get32(thread, 1, 0);
    gm_own_span(thread, from, box.bytes, BOX_ALIGNMENT);
    if (box.row < 0 || box.column_byte < 0)
        gm_fault(thread, "stores a box at a negative coordinate");
    for (uint32_t offset = 0; offset < box.bytes; offset += GM_UNIT_BYTES) {
        uint64_t address;
        if (locate_unit(&box, offset, &address) == 0)
            continue;
        const uint32_t place = gm_swizzle(from + offset, (uint32_t)box.tensor.box_row_bytes);
        const gm_span unit = gm_own_span(thread, place, GM_UNIT_BYTES, GM_UNIT_BYTES);
        unsigned char data[GM_UNIT_BYTES];
        gm_shared_begin_read(thread, unit, data);
        gm_backlog_add(&thread->stores, unit);
        gm_global_write(thread, address, data, GM_UNIT_BYTES, GM_UNIT_BYTES);
    }
}

static void tma_commit(gm_thread *thread) {
    thread->stores.open_group++;
}

static void tma_wait(gm_thread *thread) {
    gm_backlog_wait(&thread->stores, gm_get32(thread, 0, 0), thread, gm_shared_end_read);
}

static void tma_prefetch(gm_thread *thread) {
    box_of(thread, 0);
}

static void create_policy(gm_thread *thread) {
    gm_put(thread, 0, 0, 0);
}

static void prefetch_bulk(gm_thread *thread) {
    const uint32_t bytes = gm_get32(thread, 1, 0);
    if (gm_get(thread, 0, 0) % 16 != 0 || bytes % 16 != 0)
        gm_fault(thread, "prefetches %u bytes, but they and their address must be multiples of 16",
                 bytes);
}

static void prefetch_map(gm_thread *thread) {
    tensor_of(thread, 0);
}

static void store_async(gm_thread *thread) {
    uint32_t words[4];
    const int count = gm_opcode_has(thread, ".v4") ? 4 : gm_opcode_has(thread, ".v2") ? 2 : 1;
    for (int i = 0; i < count; i++)
        words[i] = gm_get32(thread, 1, i);
    const uint32_t bytes = 4 * (uint32_t)count;
    gm_mbarrier_copy(thread, gm_cluster_span(thread, gm_get(thread, 0, 0), bytes, bytes), words,
                     gm_get32(thread, 2, 0), 0);
}

/* A fourth operand says how many bytes to read; the rest are zeros. */
static void copy_async(gm_thread *thread) {
    const uint32_t bytes = gm_get32(thread, 2, 0);
    const uint32_t read = gm_term_count(thread, 3) ? gm_get32(thread, 3, 0) : bytes;
    const bool narrow_allowed = gm_opcode_has(thread, ".ca.");
    if (!(bytes == 16 || (narrow_allowed && (bytes == 4 || bytes == 8))) || read > bytes)
        gm_fault(thread, "reads %u bytes to copy %u, which %s cannot do", read, bytes,
                 thread->instruction->opcode);
    const uint64_t from = gm_get(thread, 1, 0);
    unsigned char data[GM_UNIT_BYTES] = {0};
    if (read > 0)
        gm_global_read(thread, from, data, read, bytes);
    else if (from % bytes != 0)
        gm_fault(thread, "gives a source that is misaligned for %u bytes", bytes);
    const gm_span span = gm_own_span(thread, gm_get(thread, 0, 0), bytes, bytes);
    gm_shared_begin_write(thread, span, data);
    gm_backlog_add(&thread->copies, span);
}

static void copy_commit(gm_thread *thread) {
    thread->copies.open_group++;
}

static void end_copy(const gm_thread *thread, gm_span span) {
    gm_shared_end_write(span, gm_now(thread->warp), false);
}

static void copy_wait(gm_thread *thread) {
    gm_backlog_wait(&thread->copies, gm_get32(thread, 0, 0), thread, end_copy);
}

static void copy_wait_all(gm_thread *thread) {
    copy_commit(thread);
    gm_backlog_wait(&thread->copies, 0, thread, end_copy);
}

#define TENSOR "cp.async.bulk.tensor.2d"
#define HINT "?(.L2::cache_hint)"
#define COUNTED ".mbarrier::complete_tx::bytes"

const gm_model gm_copy_models[] = {
    {TENSOR ".shared::@(cta|cluster).global?(.tile)" COUNTED "?(.multicast::cluster)" HINT,
     GM_EACH_THREAD, tma_load},
    {TENSOR ".global.shared::cta?(.tile).bulk_group" HINT, GM_EACH_THREAD, tma_store},
    {"cp.async.bulk.commit_group", GM_EACH_THREAD, tma_commit},
    {"cp.async.bulk.wait_group?(.read)", GM_EACH_THREAD, tma_wait},
    {"cp.async.bulk.prefetch.tensor.2d.L2.global?(.tile)" HINT, GM_EACH_THREAD, tma_prefetch},
    {"cp.async.bulk.prefetch.L2.global" HINT, GM_EACH_THREAD, prefetch_bulk},
    {"createpolicy.fractional.L2::evict_@(first|normal|last).b64", GM_EACH_THREAD, create_policy},
    {"prefetch.tensormap", GM_EACH_THREAD, prefetch_map},
    {"st.async?(.weak).shared::cluster" COUNTED "?(.v2|.v4).[bsuf]32", GM_EACH_THREAD, store_async},
    {"cp.async.c[ag].shared?(::cta).global?(.L2::@(64|128|256)B)", GM_EACH_THREAD, copy_async},
    {"cp.async.commit_group", GM_EACH_THREAD, copy_commit},
    {"cp.async.wait_group", GM_EACH_THREAD, copy_wait},
    {"cp.async.wait_all", GM_EACH_THREAD, copy_wait_all},
    {0}};
