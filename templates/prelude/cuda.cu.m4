// ==== Primitives: everything that touches the hardware ====
m4_dnl Those of every NVIDIA GPU.

#define DEVICE __device__ __forceinline__

// Begins a kernel whose registers must leave room for that many blocks on an SM.
#define KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// An address in shared memory.
using Shared = u32;

DEVICE u32 thread_index() { return threadIdx.x; }

DEVICE u32 block_index() { return blockIdx.x; }

DEVICE u32 block_count() { return gridDim.x; }

// The shuffle proves to the compiler that all lanes agree, so what follows uses uniform registers.
DEVICE u32 warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

DEVICE void sync_warp() { __syncwarp(); }

// Waits for all threads of the block, and makes their stores to shared memory visible.
DEVICE void sync_block() { __syncthreads(); }

// From sm_90 on, a kernel may start while the one before it in the stream still runs. Until this returns,
// it may prefetch global memory, but neither read nor write it.
DEVICE void await_previous_results() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

// Lets the next kernel in the stream start, up to its own wait, once a thread of every block has said so.
DEVICE void release_next_kernel() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }

DEVICE void await_previous_kernel() {
    await_previous_results();
    release_next_kernel();
}

// The start of the block's shared memory, aligned for the widest swizzle.
DEVICE Shared shared_base() {
    extern __shared__ __align__(1024) unsigned char shared_memory[];
    return Shared(__cvta_generic_to_shared(shared_memory));
}

// A phase of a barrier ends when `arrivals` have come and every byte that they announced has landed.
DEVICE void barrier_init(Shared barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

DEVICE void barrier_arrive(Shared barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

// Waits until the phase of this parity has ended. On a new barrier, parity 1 passes at once.
DEVICE void barrier_wait(Shared barrier, u32 parity) {
    asm volatile("{ .reg .pred ended;\n"
                 "again: mbarrier.m4_ifelse(m4_eval(GM_SM >= 90), 1, try, test)_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                 "@!ended bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

// Arrives when this thread's asynchronous copies so far have landed.
DEVICE void barrier_arrive_after_copies(Shared barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

// Starts to bring that address into L2.
DEVICE void prefetch_global(const void *address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// The same for a run of bytes, from sm_90 on. Its address and its length are multiples of 16.
DEVICE void prefetch_bulk(const void *address, u32 bytes) {
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(address), "r"(bytes) : "memory");
}

template <class T> DEVICE T load_global(const T *address) { return *address; }

template <class T> DEVICE void store_global(T *address, T value) { *address = value; }

template <class T> DEVICE T load_shared(Shared address) {
    return *static_cast<const T *>(__cvta_shared_to_generic(address));
}

template <class T> DEVICE void store_shared(Shared address, T value) {
    *static_cast<T *>(__cvta_shared_to_generic(address)) = value;
}

// It never becomes part of a fused multiply-add.
DEVICE float add_unfused(float a, float b) { return __fadd_rn(a, b); }

GM_IF(GM_OUT_BYTES == 2)
// The bits of an element of the result.
using Out = u16;

// Rounds to nearest, ties to even.
DEVICE u32 narrow_pair(float low, float high) {
    u32 pair;
    asm("cvt.rn.GM_OUT_PTX«»x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

DEVICE Out narrow(float value) { return Out(narrow_pair(value, 0)); }

DEVICE float widen(Out bits) {
    float value;
    asm("cvt.f32.GM_OUT_PTX %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
GM_ELSE
using Out = float;

DEVICE Out narrow(float value) { return value; }

DEVICE float widen(Out value) { return value; }
GM_END

