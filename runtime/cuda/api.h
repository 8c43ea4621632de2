/* The parts of the CUDA driver API (as of 12.0) that gemmill calls, beyond those that runtime/api.h
 * lists. tests/declarations.cc holds them against the real headers. */
#ifndef GM_CUDA_API_H
#define GM_CUDA_API_H

#include "runtime/api.h"

#define GM_CUDA_CONSTANTS(C)                                                                       \
    C(CUDA_ERROR_OUT_OF_MEMORY, GM_OUT_OF_MEMORY)                                                  \
    C(CUDA_ERROR_NO_DEVICE, GM_NO_DEVICE)                                                          \
    C(CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                                                        \
    C(CU_DEV_RESOURCE_TYPE_SM, 1)                                                                  \
    C(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    C(CU_DEVICE_ATTRIBUTE_INTEGRATED, 18)                                                          \
    C(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                                                   \
    C(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)                                             \
    C(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                                       \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    C(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    C(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    C(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    C(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                                    \
    C(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)                                    \
    C(CU_STREAM_NON_BLOCKING, GM_STREAM_NON_BLOCKING)                                              \
    C(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, GM_CAPTURE_THREAD_LOCAL)                                \
    C(CU_TENSOR_MAP_DATA_TYPE_UINT8, 0)                                                            \
    C(CU_TENSOR_MAP_DATA_TYPE_UINT16, 1)                                                           \
    C(CU_TENSOR_MAP_DATA_TYPE_UINT32, 2)                                                           \
    C(CU_TENSOR_MAP_INTERLEAVE_NONE, 0)                                                            \
    C(CU_TENSOR_MAP_SWIZZLE_32B, 1)                                                                \
    C(CU_TENSOR_MAP_SWIZZLE_64B, 2)                                                                \
    C(CU_TENSOR_MAP_SWIZZLE_128B, 3)                                                               \
    C(CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 2)                                                       \
    C(CU_TENSOR_MAP_L2_PROMOTION_L2_256B, 3)                                                       \
    C(CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, 0)

enum { GM_CUDA_CONSTANTS(GM_VENDOR_CONSTANT) };

typedef struct gm_cu_launch_attribute {
    int id;
    union {
        unsigned words[16];
        void *alignment;
    } value;
} gm_cu_launch_attribute;

typedef struct gm_cu_launch_config {
    unsigned grid[3], block[3];
    unsigned shared_bytes;
    void *stream;
    gm_cu_launch_attribute *attributes;
    unsigned attribute_count;
} gm_cu_launch_config;

typedef struct gm_cu_resource {
    int type;
    unsigned char internal[92];
    unsigned sms;
    unsigned char rest[44];
} gm_cu_resource;

// clang-format off
#define GM_CUDA_OWN_FUNCTIONS(F)                                                                   \
    F(int, cuDeviceGet, (int *, int))                                                              \
    F(int, cuDeviceGetName, (char *, int, int))                                                    \
    F(int, cuDeviceGetAttribute, (int *, int, int))                                                \
    F(int, cuDevicePrimaryCtxRetain, (void **, int))                                               \
    F(int, cuDevicePrimaryCtxRelease, (int))                                                       \
    F(int, cuCtxGetCurrent, (void **))                                                             \
    F(int, cuCtxGetDevice, (int *))                                                                \
    F(int, cuCtxPushCurrent, (void *))                                                             \
    F(int, cuCtxPopCurrent, (void **))                                                             \
    F(int, cuStreamGetCtx, (void *, void **))                                                      \
    F(int, cuLibraryLoadData, (void **, const void *, int *, void **, unsigned, int *, void **,    \
                               unsigned))                                                          \
    F(int, cuKernelSetAttribute, (int, int, void *, int))                                          \
    F(int, cuKernelGetFunction, (void **, void *))                                                 \
    F(int, cuOccupancyMaxActiveClusters, (int *, void *, const gm_cu_launch_config *))             \
    F(int, cuOccupancyMaxPotentialClusterSize, (int *, void *, const gm_cu_launch_config *))       \
    F(int, cuTensorMapEncodeTiled, (void *, int, uint32_t, void *, const uint64_t *,               \
                                    const uint64_t *, const uint32_t *, const uint32_t *, int,     \
                                    int, int, int))                                                \
    F(int, cuLaunchKernelEx, (const gm_cu_launch_config *, void *, void **, void **))
// clang-format on

/* These came with green contexts. An older driver lacks them. */
enum { GM_CUDA_GREEN_VERSION = 12040 };
#define GM_CUDA_GREEN_FUNCTIONS(F) F(int, cuCtxGetDevResource, (void *, gm_cu_resource *, int))

#define GM_CUDA_FUNCTIONS(F) GM_DRIVER_FUNCTIONS(GM_NVIDIA_NAME, F) GM_CUDA_OWN_FUNCTIONS(F)
#define GM_NVRTC_FUNCTIONS(F) GM_RTC_FUNCTIONS(GM_NVIDIA_NAME, F)

#endif
