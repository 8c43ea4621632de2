// What a kernel for any target is compiled against. It includes nothing large, to compile quickly.
#ifndef GM_EMULATOR_KERNEL_HH
#define GM_EMULATOR_KERNEL_HH

#include "abi.h"
#include "math.hh"

namespace gm {

inline const gm_services *services;

template <class To, class From> To bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// As fminf and fmaxf, with no library: a NaN loses.
inline float min_number(float a, float b) {
    return a < b || __builtin_isnan(b) ? a : b;
}

inline float max_number(float a, float b) {
    return a > b || __builtin_isnan(b) ? a : b;
}

template <class T> gm_register in(T value) {
    static_assert(sizeof value <= sizeof(uint64_t)); // NOLINT(bugprone-sizeof-expression)
    gm_register operand = {0, nullptr, sizeof(T)};   // NOLINT(bugprone-sizeof-expression)
    __builtin_memcpy(&operand.bits, &value, operand.bytes);
    return operand;
}

// The emulator fetches the present value itself.
template <class T> gm_register out(T &variable) {
    static_assert(sizeof variable <= sizeof(uint64_t));
    return {0, &variable, sizeof variable};
}

template <class T> T load(gm_access access, uint64_t address) {
    T value;
    services->access(access, address, &value, sizeof value, alignof(T));
    return value;
}

template <class T> void store(gm_access access, uint64_t address, T value) {
    services->access(access, address, &value, sizeof value, alignof(T));
}

template <auto KERNEL> struct Entry;

template <class... Parameters, void (*KERNEL)(Parameters...)> struct Entry<KERNEL> {
    // NOLINTNEXTLINE(bugprone-sizeof-expression)
    static constexpr uint32_t bytes[] = {sizeof(Parameters)..., 0};

    static void run(const gm_services *given, void *const *arguments) {
        // Braces, unlike a call, evaluate from left to right.
        struct Call {
            explicit Call(Parameters... values) {
                KERNEL(values...);
            }
        };
        services = given;
        Call{*static_cast<Parameters *>(*arguments++)...};
    }

    static constexpr gm_export describe(int most_threads = 0, int least_blocks = 0) {
        return {run, bytes, most_threads, least_blocks};
    }
};

} // namespace gm

// The translation turns each asm statement into this. Every operand is followed by a comma.
#define GM_ASM(text, ...)                                                                          \
    do {                                                                                           \
        static gm_statement gm_this = {text, __func__, nullptr};                                   \
        gm_register gm_registers[] = {__VA_ARGS__{}};                                              \
        gm::services->execute(&gm_this, gm_registers,                                              \
                              sizeof gm_registers / sizeof(gm_register) - 1);                      \
    } while (0)

// The translation ends with one of these for each kernel.
#define GM_EXPORT(kernel, bounds)                                                                  \
    extern "C" __attribute__((visibility("default"))) const gm_export kernel##_emulated =          \
        gm::Entry<kernel>::describe bounds;

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

#define GM_SPECIAL_REGISTER(function, name)                                                        \
    inline unsigned function() {                                                                   \
        unsigned value = 0;                                                                        \
        GM_ASM("mov.u32 %0, " name ";", gm::out(value), );                                         \
        return value;                                                                              \
    }

namespace gm {

GM_SPECIAL_REGISTER(thread_index, "%tid.x")
GM_SPECIAL_REGISTER(thread_count, "%ntid.x")
GM_SPECIAL_REGISTER(block_index, "%ctaid.x")
GM_SPECIAL_REGISTER(block_count, "%nctaid.x")

// Grids have one dimension.
struct Index {
    unsigned x;
};

} // namespace gm

#define threadIdx (gm::Index{gm::thread_index()})
#define blockDim (gm::Index{gm::thread_count()})
#define blockIdx (gm::Index{gm::block_index()})
#define gridDim (gm::Index{gm::block_count()})

// These take the place of the prelude's five primitives that reach memory from C++.

GM_SPECIAL_REGISTER(shared_base, "%shared_base")

template <class T> T load_global(const T *address) {
    return gm::load<T>(GM_LOAD_GLOBAL, reinterpret_cast<uintptr_t>(address));
}

template <class T> void store_global(T *address, T value) {
    gm::store(GM_STORE_GLOBAL, reinterpret_cast<uintptr_t>(address), value);
}

template <class T> T load_shared(unsigned address) {
    return gm::load<T>(GM_LOAD_SHARED, address);
}

template <class T> void store_shared(unsigned address, T value) {
    gm::store(GM_STORE_SHARED, address, value);
}

#endif
