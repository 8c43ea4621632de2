/* Global and shared memory. Every function faults on an access that a GPU would not allow, or whose
 * outcome would depend on timing. */
#ifndef GM_EMULATOR_MEMORY_H
#define GM_EMULATOR_MEMORY_H

#include "harness/emulator/machine.h"

void gm_global_read(const gm_thread *thread, uint64_t address, void *to, uint32_t bytes,
                    uint32_t alignment);
void gm_global_write(const gm_thread *thread, uint64_t address, const void *from, uint32_t bytes,
                     uint32_t alignment);

/* As on Hopper, a shared address has its block's rank in the top byte, and the system keeps the
 * first kilobyte. */
enum { GM_RANK_SHIFT = 24, GM_SHARED_START = 1024, GM_UNIT_BYTES = 16 };

struct gm_shared *gm_shared_create(const gm_machine *machine);
void gm_shared_reset(gm_block *block);

/* In any block of the cluster, or only in the thread's own. */
gm_span gm_cluster_span(const gm_thread *thread, uint64_t address, uint32_t bytes,
                        uint32_t alignment);
gm_span gm_own_span(const gm_thread *thread, uint64_t address, uint32_t bytes, uint32_t alignment);

/* Faults if the block has exited. */
void gm_require_alive(const gm_thread *thread, const gm_block *block);

void gm_shared_read(const gm_thread *thread, gm_span span, void *to);
void gm_shared_write(const gm_thread *thread, gm_span span, const void *from);

/* Asynchronous work moves its bytes as it begins. That is as good as any later time, because until
 * it ends any access that could tell the difference is a fault. */
void gm_shared_begin_write(const gm_thread *thread, gm_span span, const void *from);
void gm_shared_end_write(gm_span span, gm_moment moment, bool async_proxy);
/* Through the async proxy, in whole units. */
void gm_shared_begin_read(const gm_thread *thread, gm_span span, void *to);
void gm_shared_end_read(const gm_thread *thread, gm_span span);

/* Gives 8 bytes to the mbarrier that is `agent`; and finds that again, or -1. */
void gm_shared_hold_mbarrier(const gm_thread *thread, gm_span span, uint16_t agent);
int gm_shared_find_mbarrier(gm_span span);

void gm_backlog_add(gm_backlog *backlog, gm_span span);

/* Calls `end` on each span of all but the last `pending` committed groups. */
void gm_backlog_wait(gm_backlog *backlog, uint32_t pending, const gm_thread *thread,
                     void (*end)(const gm_thread *, gm_span));

/* Moves an address's 16-byte unit within its row of 32, 64 or 128 bytes, as TMA and wgmma do. */
static inline uint32_t gm_swizzle(uint32_t address, uint32_t row_bytes) {
    return address ^ (address >> 3 & (row_bytes - GM_UNIT_BYTES));
}

/* Starts to write `span`. The mbarrier at `barrier`, in the same block, counts the bytes when they
 * land, which is as late as can be, but for `uncounted` of them. */
void gm_mbarrier_copy(gm_thread *thread, gm_span span, const void *from, uint32_t barrier,
                      uint32_t uncounted);

#endif
