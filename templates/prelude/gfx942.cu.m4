// ==== Primitives: everything that touches the hardware ====
m4_dnl Those of CDNA 3, from the compiler's builtins alone: no HIP header is needed.

// The names are NVIDIA's: a warp is a wave of 64 lanes, an SM a compute unit, and shared memory LDS.
#define DEVICE __attribute__((device, always_inline)) inline

// Begins a kernel whose registers must leave room for that many blocks on an SM's four SIMDs.
#define KERNEL(threads, blocks)                                                                    \
    extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads),               \
                              amdgpu_waves_per_eu((threads * blocks + 255) / 256))) void

#define memcpy __builtin_memcpy

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// An address in shared memory.
using Shared = u32;

DEVICE u32 thread_index() { return __builtin_amdgcn_workitem_id_x(); }

DEVICE u32 block_index() { return __builtin_amdgcn_workgroup_id_x(); }

DEVICE u32 block_count() { return __builtin_amdgcn_grid_size_x() / __builtin_amdgcn_workgroup_size_x(); }

// Reading one lane proves to the compiler that all agree, so what follows uses scalar registers.
DEVICE u32 warp_index() { return __builtin_amdgcn_readfirstlane(thread_index() / 64); }

// Waits for all threads of the block, and makes their stores to shared memory visible.
DEVICE void sync_block() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// The start of the block's shared memory.
DEVICE Shared shared_base() {
    extern __attribute__((shared, aligned(1024))) u8 shared_memory[];
    return Shared(u64((__attribute__((address_space(3))) u8 *)shared_memory));
}

// There is no instruction for it.
DEVICE void prefetch_global(const void *) {}

// A structure is moved as one vector, or the compiler would take its members apart. The hardware
// needs no alignment for that.
template <class T> DEVICE T load_global(const T *address) {
    if constexpr (sizeof(T) <= 4) {
        return *address;
    } else {
        typedef u32 Vector __attribute__((ext_vector_type(sizeof(T) / 4), aligned(1)));
        return __builtin_bit_cast(T, *reinterpret_cast<const Vector *>(address));
    }
}

template <class T> DEVICE void store_global(T *address, T value) { *address = value; }

template <class T> DEVICE T load_shared(Shared address) {
    using Vector = u32 __attribute__((ext_vector_type(sizeof(T) / 4)));
    const Vector vector = *(__attribute__((address_space(3))) const Vector *)u64(address);
    return __builtin_bit_cast(T, vector);
}

template <class T> DEVICE void store_shared(Shared address, T value) {
    using Vector = u32 __attribute__((ext_vector_type(sizeof(T) / 4)));
    *(__attribute__((address_space(3))) Vector *)u64(address) = __builtin_bit_cast(Vector, value);
}

// It never becomes part of a fused multiply-add.
DEVICE float add_unfused(float a, float b) {
#pragma clang fp contract(off)
    return a + b;
}

GM_IF(GM_OUT_BYTES == 2)
// The bits of an element of the result.
using Out = u16;

GM_IF(GM_OUT_IS_BF16)
// Rounds to nearest, ties to even. There is no instruction for it.
DEVICE Out narrow(float value) {
    const u32 bits = __builtin_bit_cast(u32, value);
    return value != value ? 0x7FFF : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

DEVICE float widen(Out bits) { return __builtin_bit_cast(float, u32(bits) << 16); }
GM_ELSE
// Rounds to nearest, ties to even.
DEVICE Out narrow(float value) { return __builtin_bit_cast(Out, _Float16(value)); }

DEVICE float widen(Out bits) { return __builtin_bit_cast(_Float16, bits); }
GM_END

DEVICE u32 narrow_pair(float low, float high) { return narrow(low) | u32(narrow(high)) << 16; }
GM_ELSE
using Out = float;

DEVICE Out narrow(float value) { return value; }

DEVICE float widen(Out value) { return value; }
GM_END

