// ==== Primitives that Hopper adds: clusters, barriers that count bytes, and TMA ====

// The driver's description of a matrix in global memory, and of the box that one copy moves.
struct alignas(64) TensorMap {
    u64 opaque[16];
};

// True in one lane of a converged warp, and always in the same one.
DEVICE bool elect_one() {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// Also publishes this block's newly initialized barriers to the others.
DEVICE void sync_cluster() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    __syncthreads();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
}

// Waits for the four warps of a warpgroup, on a barrier of their own.
DEVICE void sync_warpgroup(u32 warpgroup) { asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory"); }

// The same for the block's first WARPS warps.
template <u32 WARPS, u32 BARRIER = 4> DEVICE void sync_warps() {
    asm volatile("bar.sync %0, %1;" ::"n"(BARRIER), "n"(32 * WARPS) : "memory");
}

// All four warps of a warpgroup give up registers, or take those that others gave up.
template <int COUNT> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// The same place in another block of the cluster.
DEVICE Shared in_block(Shared address, u32 rank) {
    Shared remote;
    asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
    return remote;
}

DEVICE void barrier_arrive_remote(Shared barrier) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Arrives, and announces bytes.
DEVICE void barrier_expect(Shared barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
                 ::"r"(barrier), "r"(bytes) : "memory");
}

// Like barrier_wait, for data that another block stored.
DEVICE void barrier_wait_cluster(Shared barrier, u32 parity) {
    asm volatile("{ .reg .pred ended;\n"
                 "again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 ended, [%0], %1;\n"
                 "@!ended bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

// Starts to copy four bytes, if `wanted`, which costs no branch. Unless they are `present`, it reads
// nothing and writes zeros.
DEVICE void copy_word(Shared to, const float *from, bool present, bool wanted = true) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async.ca.shared.global [%0], [%1], 4, %2; }"
                 ::"r"(to), "l"(from), "r"(present ? 4 : 0), "r"(u32(wanted)) : "memory");
}

// The same for 16 bytes, which bypass the L1. The L2 fetches their neighbours too.
DEVICE void copy_chunk(Shared to, const u8 *from, bool present, bool wanted) {
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %3, 0; @p cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2; }"
                 ::"r"(to), "l"(from), "r"(present ? 16 : 0), "r"(u32(wanted)) : "memory");
}

DEVICE void copy_wait_all() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Stores 16 bytes in another block, and counts them on a barrier of that block.
template <class T> DEVICE void store_remote(Shared address, const T *values, Shared barrier) {
    const u32 *words = reinterpret_cast<const u32 *>(values);
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32"
                 " [%0], {%1, %2, %3, %4}, [%5];"
                 ::"r"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
                 "r"(barrier) : "memory");
}

DEVICE void prefetch_map(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// Makes what a load brings in the first thing that the L2 gives up.
DEVICE u64 evict_first() {
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}

// Starts to bring a box into the L2. That is safe even while another kernel writes it.
DEVICE void tma_prefetch(const TensorMap &map, u32 row, u32 column) {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];"
                 ::"l"(&map), "r"(column), "r"(row) : "memory");
}

// Starts to copy the box at (row, column), with zeros for what lies outside the matrix. The barrier
// counts the whole box. What is read again gets no policy, since even evict_normal slows that down.
template <bool READ_ONCE> DEVICE void tma_load(Shared to, const TensorMap &map, u32 row, u32 column, Shared barrier) {
    if (READ_ONCE)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;"
                     ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier), "l"(evict_first()) : "memory");
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier) : "memory");
}

// The same, to the same address and barrier in each block whose rank is a bit of `blocks`.
template <bool READ_ONCE>
DEVICE void tma_multicast(Shared to, const TensorMap &map, u32 row, u32 column, Shared barrier, u16 blocks) {
    if (READ_ONCE)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;"
                     ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier), "h"(blocks), "l"(evict_first())
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;"
                     ::"r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier), "h"(blocks) : "memory");
}

// Completes this thread's accesses to shared memory, so that TMA or st.async may follow. An arrival on a
// barrier is not enough: it can overtake them.
DEVICE void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// Starts to copy a box out. It is clipped to the matrix, but only in whole 16-byte units of a row.
DEVICE void tma_store(const TensorMap &map, u32 row, u32 column, Shared from) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];"
                 ::"l"(&map), "r"(column), "r"(row), "r"(from) : "memory");
}

// Closes a group of this thread's TMA stores.
DEVICE void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Waits until all but the last PENDING groups have read their shared memory.
template <int PENDING> DEVICE void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// A warp stores four 8x8 matrices of 16-bit values. Lane l gives the address of row l % 8 of matrix
// l / 8, and holds, in pairs[i], columns 2 (l % 4) and the next of row l / 4 of matrix i.
DEVICE void store_matrices(Shared row, const u32 (&pairs)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 ::"r"(row), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) : "memory");
}

// Like store_matrices, but each matrix is stored transposed.
DEVICE void store_matrices_transposed(Shared row, const u32 (&pairs)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 ::"r"(row), "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3]) : "memory");
}

m4_define(«GM_LDMATRIX», «// The inverse of store_matrices$1.
DEVICE void load_matrices$1(u32 (&pairs)[4], Shared row) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4$2.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3]) : "r"(row) : "memory");
}»)m4_dnl
GM_LDMATRIX(, )

GM_LDMATRIX(_transposed, .trans)

// The value of one of the four lanes 4 n to 4 n + 3, among which this lane is.
DEVICE u32 read_in_quad(u32 value, u32 quarter) {
    asm volatile("shfl.sync.idx.b32 %0, %0, %1, 0x1c1f, ~0;" : "+r"(value) : "r"(quarter));
    return value;
}

// The same value, which the compiler can neither compute sooner nor compute again. A whole warp asks.
DEVICE u32 fixed_here(u32 value) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, 0, 0x1f, ~0;" : "+r"(value));
    return value;
}

DEVICE bool in_any_lane(bool condition) {
    u32 any;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.any.pred p, p, ~0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(any) : "r"(u32(condition)));
    return any;
}

// The low or the high half of a word, in both halves.
DEVICE u32 repeat_half(u32 word, bool high) {
    if (high)
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {high, high}; }" : "+r"(word));
    else
        asm("{ .reg .b16 low, high; mov.b32 {low, high}, %0; mov.b32 %0, {low, low}; }" : "+r"(word));
    return word;
}

// Of two unsigned 16-bit numbers, in each half.
DEVICE u32 min_u16x2(u32 a, u32 b) {
    asm("min.u16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

// Keeps subnormals.
DEVICE u32 multiply_bf16_pairs(u32 a, u32 b) {
    asm("mul.rn.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}

m4_define(«GM_PAIR_TO_BF16», «// Exact. There is no instruction that goes straight there.
DEVICE u32 $1_pair_to_bf16(u16 codes) {
    u32 pair;
    asm("{ .reg .b16 a, b; .reg .f32 low, high;\n"
        "cvt.rn.f16x2.$1x2 %0, %1; mov.b32 {a, b}, %0; cvt.f32.f16 low, a; cvt.f32.f16 high, b;\n"
        "cvt.rn.bf16x2.f32 %0, high, low; }" : "=r"(pair) : "h"(codes));
    return pair;
}»)m4_dnl
GM_PAIR_TO_BF16(e4m3)

GM_PAIR_TO_BF16(e5m2)

