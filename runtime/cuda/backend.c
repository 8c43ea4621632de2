/* The CUDA back end's table, and its entries that are a call or two of the driver. */
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/cuda.h"

enum { LONG_STREAM_BYTES = 32 << 20 };

static void unload(gm_device *device, void *module) {
    const gm_driver *driver = device;
    driver->unload_module(module);
}

static gemmill_status load(gm_device *device, const gm_binary *binary, const gm_launch *launch,
                           void **module, void **functions, gemmill_error *error) {
    const gm_cuda_device *cuda = device;
    gemmill_error fault;
    if (gm_cuda_load_library(cuda, binary->image.data, launch, module, functions, &fault) ==
        GEMMILL_OK)
        return GEMMILL_OK;
    if (binary->compiler.major <= cuda->version.major)
        return gm_fail(error, "%s", fault.message);
    return gm_fail(error,
                   "the kernel was compiled by NVRTC %d.%d, but the driver only runs CUDA "
                   "%d.%d; update the driver, or set GEMMILL_NVRTC to a libnvrtc.so.%d (%s)",
                   binary->compiler.major, binary->compiler.minor, cuda->version.major,
                   cuda->version.minor, cuda->version.major, fault.message);
}

static gemmill_status encode_map(gm_device *device, const gm_buffer *buffer,
                                 const gm_argument *argument, gm_tensor_map *map,
                                 gemmill_error *error) {
    static const int types[] = {[1] = GM_CU_TENSOR_MAP_DATA_TYPE_UINT8,
                                [2] = GM_CU_TENSOR_MAP_DATA_TYPE_UINT16,
                                [4] = GM_CU_TENSOR_MAP_DATA_TYPE_UINT32};
    static const int swizzles[] = {[1] = GM_CU_TENSOR_MAP_SWIZZLE_32B,
                                   [2] = GM_CU_TENSOR_MAP_SWIZZLE_64B,
                                   [4] = GM_CU_TENSOR_MAP_SWIZZLE_128B};
    /* A map cannot be empty. With K = 0 the kernel copies nothing through it. */
    if (buffer->columns == 0) {
        memset(map, 0, sizeof *map);
        return GEMMILL_OK;
    }
    const gm_cuda_device *cuda = device;
    const int bytes = buffer->element->bytes;
    const uint64_t extents[] = {(uint64_t)buffer->columns, (uint64_t)buffer->rows};
    const uint64_t stride = (uint64_t)(buffer->row_stride * bytes);
    const uint32_t box[] = {(uint32_t)argument->box_columns,
                            (uint32_t)gm_box_rows(argument, buffer)};
    const uint32_t steps[] = {1, 1};
    /* Fetching two cache lines at a time delays the first bytes, but DRAM streams faster. Rows that
     * straddle lines already fetch two. */
    const bool streams =
        stride % 128 == 0 && extents[0] * extents[1] * (uint64_t)bytes > LONG_STREAM_BYTES;
    const int promotion =
        streams ? GM_CU_TENSOR_MAP_L2_PROMOTION_L2_256B : GM_CU_TENSOR_MAP_L2_PROMOTION_L2_128B;
    const int result = cuda->driver.cuTensorMapEncodeTiled(
        map, types[bytes], 2, gm_device_pointer(buffer->address), extents, &stride, box, steps,
        GM_CU_TENSOR_MAP_INTERLEAVE_NONE, swizzles[argument->box_columns * bytes / 32], promotion,
        GM_CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return gm_driver_check(&cuda->common, result, "describing a matrix to TMA", error);
}

static gemmill_status launch(gm_device *device, void *function, const gm_step *step,
                             uint32_t blocks, void **arguments, void *stream,
                             gemmill_error *error) {
    const gm_cuda_device *cuda = device;
    gm_cu_launch_attribute attributes[2];
    unsigned count = 0;
    if (step->cluster_blocks > 1)
        attributes[count++] = (gm_cu_launch_attribute){GM_CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                                       {{(unsigned)step->cluster_blocks, 1, 1}}};
    if (step->dependent_launch)
        attributes[count++] = (gm_cu_launch_attribute){
            GM_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {{1}}};
    const gm_cu_launch_config config = {{blocks, 1, 1},
                                        {(unsigned)step->threads, 1, 1},
                                        (unsigned)step->shared_bytes,
                                        stream,
                                        attributes,
                                        count};
    const int result = cuda->driver.cuLaunchKernelEx(&config, function, arguments, NULL);
    if (result == GM_CUDA_ERROR_INVALID_CLUSTER_SIZE)
        return gm_fail(error,
                       "the stream's context cannot hold this kernel's cluster of %d blocks; make "
                       "the plan while that context is current, or pin cluster=1x1,split=1",
                       step->cluster_blocks);
    return gm_driver_check(&cuda->common, result, "launching a kernel", error);
}

const gm_backend gm_cuda_backend = {
    .platform = "CUDA",
    .binary_suffix = ".cubin",
    .open_compiler = gm_nvrtc_open,
    .close_compiler = free,
    .check_target = gm_nvrtc_check_target,
    .compile = gm_nvrtc_compile,
    .find_devices = gm_cuda_find_devices,
    .open_device = gm_cuda_open,
    .close_device = gm_cuda_close,
    .enter = gm_cuda_enter,
    .leave = gm_cuda_leave,
    .load = load,
    .unload = unload,
    .encode_map = encode_map,
    .launch = launch,
    .resident_clusters = gm_cuda_resident_clusters,
    .sm_limit = gm_cuda_sm_limit,
    .admit = gm_cuda_admit,
    .synchronize = gm_cuda_synchronize,
    GM_DRIVER_ENTRIES,
};
