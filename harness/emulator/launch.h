/* One launch. It runs in a child process, so that no kernel can crash or hang the command. */
#ifndef GM_EMULATOR_LAUNCH_H
#define GM_EMULATOR_LAUNCH_H

#include "runtime/backend.h"

/* A device address is a host address plus this, so that a kernel cannot follow it unchecked. */
#define GM_DEVICE_BIAS (UINT64_C(1) << 55)

/* A host address stands for itself. */
static inline void *gm_host_pointer(uint64_t address) {
    return gm_device_pointer(address & ~GM_DEVICE_BIAS);
}

/* What the emulator keeps in a gm_tensor_map. */
typedef struct gm_emulated_map {
    uint64_t signature;
    uint64_t address;
    int64_t rows, row_bytes, stride;
    int element_bytes;
    int box_rows, box_row_bytes; /* a box is swizzled over the width of its rows */
    int clipped_rows; /* that the kernel has room for after the box, and that a load leaves
                         undefined */
} gm_emulated_map;

#define GM_TENSOR_SIGNATURE UINT64_C(0x70616d726f736e74)

typedef struct gm_emulated_launch {
    int module; /* a descriptor of the shared object */
    const gm_gpu *gpu;
    const gm_step *step;
    uint32_t blocks;
    void *const *arguments;
    const gm_operands *operands; /* in memory that a child shares */
    uint64_t seed;
} gm_emulated_launch;

gemmill_status gm_launch_run(const gm_emulated_launch *launch, gemmill_error *error);

#endif
