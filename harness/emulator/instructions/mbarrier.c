/* A phase of an mbarrier ends when it lacks neither arrivals nor bytes. */
#include "harness/emulator/instruction.h"
#include "harness/emulator/memory.h"

enum { MBARRIER_BYTES = 8, MAX_COUNT = (1 << 20) - 1 };

typedef struct gm_mbarrier {
    gm_span span;
    gm_moment initialized;
    gm_moment phase_end; /* of the present phase; its time counts phases from 1 */
    int64_t expected, arrivals_left, bytes_left;
    gm_thread *sleepers;
    gm_knowledge gathered, released;
} gm_mbarrier;

static void initialize(gm_thread *thread) {
    gm_machine *machine = thread->machine;
    const gm_span span = gm_own_span(thread, gm_get(thread, 0, 0), MBARRIER_BYTES, MBARRIER_BYTES);
    const uint32_t count = gm_get32(thread, 1, 0);
    if (count < 1 || count > MAX_COUNT)
        gm_fault(thread, "expects %u arrivals, but an mbarrier takes 1 to %d", count, MAX_COUNT);
    if (machine->agents == GM_MAX_AGENTS)
        gm_fault(thread, "makes more mbarriers than the emulator has room for");
    const uint16_t agent = (uint16_t)machine->agents++;
    gm_shared_hold_mbarrier(thread, span, agent);
    if (!machine->mbarriers[agent])
        machine->mbarriers[agent] = gm_zeroed(1, sizeof(gm_mbarrier));
    *machine->mbarriers[agent] = (gm_mbarrier){.span = span,
                                               .initialized = gm_now(thread->warp),
                                               .phase_end = {1, agent},
                                               .expected = count,
                                               .arrivals_left = count};
}

static gm_mbarrier *find(const gm_thread *thread, uint64_t address, bool anywhere) {
    const gm_span span =
        (anywhere ? gm_cluster_span : gm_own_span)(thread, address, MBARRIER_BYTES, MBARRIER_BYTES);
    const int agent = gm_shared_find_mbarrier(span);
    gm_mbarrier *barrier = agent < 0 ? NULL : thread->machine->mbarriers[agent];
    if (!barrier || !gm_knows(&thread->warp->knowledge, barrier->initialized))
        gm_fault(thread, "uses the mbarrier at byte %u of block %u, which may not be initialized",
                 span.offset, span.block->index);
    return barrier;
}

static void account(const gm_thread *thread, gm_mbarrier *barrier, int64_t arrivals,
                    int64_t bytes) {
    barrier->arrivals_left -= arrivals;
    barrier->bytes_left -= bytes;
    if (barrier->arrivals_left < 0)
        gm_fault(thread, "is one arrival too many for the mbarrier at byte %u of block %u",
                 barrier->span.offset, barrier->span.block->index);
    if (barrier->bytes_left > MAX_COUNT || barrier->bytes_left < -MAX_COUNT)
        gm_fault(thread, "overflows the byte count of the mbarrier at byte %u of block %u",
                 barrier->span.offset, barrier->span.block->index);
    if (barrier->arrivals_left > 0 || barrier->bytes_left != 0)
        return;
    gm_learn(&barrier->released, &barrier->gathered);
    gm_learn_moment(&barrier->released, barrier->phase_end);
    barrier->phase_end.time++;
    barrier->arrivals_left = barrier->expected;
    gm_wake(&barrier->sleepers);
}

/* The last operand, if any, counts bytes with expect_tx and arrivals without. */
static void arrive(gm_thread *thread) {
    gm_mbarrier *barrier = find(thread, gm_get(thread, 1, 0), gm_opcode_has(thread, "::cluster"));
    if (barrier->span.block != thread->block)
        gm_learn_moment(&barrier->span.block->visits, gm_now(thread->warp));
    gm_publish(thread->warp, &barrier->gathered);
    const int64_t count = gm_term_count(thread, 2) ? gm_get32(thread, 2, 0) : 1;
    if (gm_opcode_has(thread, ".expect_tx"))
        account(thread, barrier, 1, -count);
    else
        account(thread, barrier, count, 0);
}

static void explain_wait(const gm_thread *thread, char *text, size_t size) {
    const gm_mbarrier *barrier = thread->awaited;
    gm_append(text, size, "phase %u of the mbarrier at byte %u, which lacks %d of %d arrivals",
              barrier->phase_end.time - 1, barrier->span.offset, (int)barrier->arrivals_left,
              (int)barrier->expected);
    if (barrier->bytes_left > 0)
        gm_append(text, size, " and %d bytes", (int)barrier->bytes_left);
    if (barrier->bytes_left < 0)
        gm_append(text, size, " and has %d bytes too many", (int)-barrier->bytes_left);
}

/* try_wait may suspend a thread for as long as it likes; here it never gives up. test_wait, whose
 * only use is in a loop, is taken alike. */
static void try_wait(gm_thread *thread) {
    gm_mbarrier *barrier = find(thread, gm_get(thread, 1, 0), false);
    const uint32_t parity = gm_get32(thread, 2, 0);
    if (parity > 1)
        gm_fault(thread, "waits for parity %u, which is neither 0 nor 1", parity);
    while ((barrier->phase_end.time - 1) % 2 == parity)
        gm_sleep(thread, &barrier->sleepers, explain_wait, barrier);
    const gm_moment ended = {barrier->phase_end.time - 1, barrier->phase_end.agent};
    if (!gm_knows(&thread->warp->knowledge, ended))
        gm_learn(&thread->warp->knowledge, &barrier->released);
    gm_put(thread, 0, 0, 1);
}

static void end_copy(const gm_event *event, bool async_proxy) {
    gm_require_alive(event->issuer, event->span.block);
    gm_shared_end_write(event->span, event->barrier->phase_end, async_proxy);
    account(event->issuer, event->barrier, 0, event->span.bytes);
}

static void land(const gm_event *event) {
    end_copy(event, true);
}

static void land_generic(const gm_event *event) {
    end_copy(event, false);
}

/* The phase counts the bytes of the thread's cp.asyncs, and from here on only waiting for it shows
 * them. Nothing else that the thread did is released. Without .noinc the arrival is an extra. */
static void arrive_after_copies(gm_thread *thread) {
    gm_mbarrier *barrier = find(thread, gm_get(thread, 0, 0), false);
    int64_t bytes = 0;
    for (size_t i = 0; i < thread->copies.count; i++) {
        const gm_span span = thread->copies.items[i].span;
        bytes += span.bytes;
        gm_schedule_event(thread->machine,
                          (gm_event){land_generic, thread, thread->primitive, span, barrier});
    }
    thread->copies.count = 0;
    account(thread, barrier, gm_opcode_has(thread, ".noinc"), -bytes);
}

void gm_mbarrier_copy(gm_thread *thread, gm_span span, const void *from, uint32_t barrier,
                      uint32_t uncounted) {
    gm_mbarrier *counter = find(thread, barrier, true);
    if (counter->span.block != span.block)
        gm_fault(thread, "writes to block %u, but counts the bytes in block %u", span.block->index,
                 counter->span.block->index);
    gm_shared_begin_write(thread, span, from);
    counter->bytes_left += uncounted;
    gm_schedule_event(thread->machine, (gm_event){land, thread, thread->primitive, span, counter});
}

const gm_model gm_mbarrier_models[] = {
    {"mbarrier.init.shared?(::cta).b64", GM_EACH_THREAD, initialize},
    {"mbarrier.arrive?(.expect_tx)?(.release)?(.cta|.cluster).shared?(::cta|::cluster).b64",
     GM_EACH_THREAD, arrive},
    {"mbarrier.@(try|test)_wait.parity?(.acquire)?(.cta|.cluster).shared?(::cta).b64",
     GM_EACH_THREAD, try_wait},
    {"cp.async.mbarrier.arrive?(.noinc).shared?(::cta).b64", GM_EACH_THREAD, arrive_after_copies},
    {0}};
