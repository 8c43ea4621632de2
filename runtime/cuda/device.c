/* Opening the CUDA driver and one of its devices. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/cuda/cuda.h"

enum { API_VERSION = 12000 };

#define GM_FUNCTIONS gm_cuda_driver
static const gm_symbol symbols[] = {GM_CUDA_FUNCTIONS(GM_FUNCTION_SYMBOL)};
static const gm_symbol green_symbols[] = {GM_CUDA_GREEN_FUNCTIONS(GM_FUNCTION_SYMBOL)};
static const gm_symbol common_symbols[] = {GM_DRIVER_FUNCTIONS(GM_NVIDIA_SYMBOL, gm_driver)};

static const char remedy[] = "install NVIDIA's driver, version 525 or later";

typedef int resolver(const char *name, void **address, int version, uint64_t flags, int *outcome);

static gemmill_status bind(resolver *resolve, int version, const gm_symbol *list, size_t count,
                           void *functions, gemmill_error *error) {
    for (size_t i = 0; i < count; i++) {
        void *address = NULL;
        int outcome;
        if (resolve(list[i].name, &address, version, 0, &outcome) != 0 || !address)
            return gm_fail(error, "the CUDA driver lacks %s; %s", list[i].name, remedy);
        memcpy((char *)functions + list[i].offset, &address, sizeof address);
    }
    return GEMMILL_OK;
}

/* Not by dlsym, which gives the oldest version of a function: cuMemAlloc's has 32-bit addresses. */
static gemmill_status bind_driver(gm_cuda_device *cuda, gemmill_error *error) {
    void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    if (!handle)
        return gm_fail(error, "the CUDA driver (libcuda.so.1) was not found; %s", remedy);
    resolver *resolve;
    void *address = dlsym(handle, "cuGetProcAddress_v2");
    if (!address)
        return gm_fail(error, "the CUDA driver is older than CUDA 12.0; %s", remedy);
    memcpy(&resolve, &address, sizeof resolve);
    GM_TRY(bind(resolve, API_VERSION, symbols, GM_COUNT(symbols), &cuda->driver, error));
    GM_TRY(
        bind(resolve, API_VERSION, common_symbols, GM_COUNT(common_symbols), &cuda->common, error));
    int version = 0;
    cuda->common.get_version(&version);
    cuda->version = (gm_version){version / 1000, version % 1000 / 10};
    if (version >= GM_CUDA_GREEN_VERSION)
        (void)bind(resolve, GM_CUDA_GREEN_VERSION, green_symbols, GM_COUNT(green_symbols),
                   &cuda->driver, NULL);
    return GEMMILL_OK;
}

static gemmill_status start(gm_cuda_device *cuda, int index, gemmill_error *error) {
    *cuda = (gm_cuda_device){.common.platform = gm_cuda_backend.platform};
    GM_TRY(bind_driver(cuda, error));
    GM_TRY(
        gm_driver_start(&cuda->common, index, "check nvidia-smi and CUDA_VISIBLE_DEVICES", error));
    return gm_driver_check(&cuda->common, cuda->driver.cuDeviceGet(&cuda->common.handle, index),
                           "opening the device", error);
}

gemmill_status gm_cuda_find_devices(gemmill_error *error) {
    gm_cuda_device cuda;
    return start(&cuda, 0, error);
}

/* A minor version that the table lacks runs the cubins of an earlier one, unless those are for an
 * architecture whose name ends in "a". */
static gm_label name_capability(int major, int minor) {
    gm_label own = {""};
    gm_append(own.text, sizeof own.text, "sm_%d%d", major, minor);
    for (int earlier = minor; earlier >= 0; earlier--) {
        gm_label name = {""};
        gm_gpu usual;
        gm_append(name.text, sizeof name.text, "sm_%d%d", major, earlier);
        if (gm_gpu_for_arch(name.text, &usual, NULL) == GEMMILL_OK && !strchr(usual.arch, 'a'))
            return name;
    }
    return own;
}

static gemmill_status describe(const gm_cuda_device *cuda, gm_identity *identity, gm_gpu *gpu,
                               gemmill_error *error) {
    enum { MAJOR, MINOR, SMS, L2_BYTES, SHARED_BYTES, MEMORY_KHZ, BUS_BITS, INTEGRATED, FACTS };
    static const int attributes[FACTS] = {GM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                          GM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
                                          GM_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                          GM_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                                          GM_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                                          GM_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
                                          GM_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
                                          GM_CU_DEVICE_ATTRIBUTE_INTEGRATED};
    const int handle = cuda->common.handle;
    int facts[FACTS] = {0};
    *identity = (gm_identity){.version = cuda->version};
    int result = cuda->driver.cuDeviceGetName(identity->name, sizeof identity->name, handle);
    for (int i = 0; i < FACTS && result == 0; i++)
        result = cuda->driver.cuDeviceGetAttribute(&facts[i], attributes[i], handle);
    GM_TRY(gm_driver_check(&cuda->common, result, "describing the device", error));
    const gm_label capability = name_capability(facts[MAJOR], facts[MINOR]);
    /* Of memory that a GPU shares with the host, the driver's clock and bus are wrong or 0. */
    const gm_device_facts device = {
        .name = identity->name,
        .capability = capability.text,
        .sms = facts[SMS],
        .l2_mib = facts[L2_BYTES] >> 20,
        .shared_kib = facts[SHARED_BYTES] >> 10,
        .terabytes_per_second =
            facts[INTEGRATED] ? 0 : gm_driver_bandwidth(facts[MEMORY_KHZ], facts[BUS_BITS], 2)};
    return gm_gpu_for_device(&device, gpu, error);
}

/* The probe is PTX. Where the driver may not compile that, the cost model's estimate stays. */
static void count_clusters(gm_cuda_device *cuda, gm_gpu *gpu) {
    if (gm_cuda_push_primary(cuda, NULL) != GEMMILL_OK)
        return;
    gm_gpu counted = *gpu;
    if (gm_cuda_describe_clusters(cuda, &counted, NULL) == GEMMILL_OK)
        *gpu = counted;
    gm_cuda_pop(cuda);
}

gemmill_status gm_cuda_open(int index, gm_device **device, gm_identity *identity, gm_gpu *gpu,
                            gemmill_error *error) {
    gm_cuda_device found;
    GM_TRY(start(&found, index, error));
    GM_TRY(describe(&found, identity, gpu, error));
    /* Only Hopper's kernels have clusters, and a listed GPU's configs must be those of its row. */
    const bool counts = !gpu->listed && strcmp(gpu->arch, "sm_90a") == 0;
    if (!device && !counts)
        return GEMMILL_OK;
    GM_TRY(gm_driver_check(
        &found.common, found.driver.cuDevicePrimaryCtxRetain(&found.primary, found.common.handle),
        "opening the device's context", error));
    if (counts)
        count_clusters(&found, gpu);
    const gemmill_status status =
        device ? gm_duplicate(&found, sizeof found, device, error) : GEMMILL_OK;
    if (!device || status != GEMMILL_OK)
        found.driver.cuDevicePrimaryCtxRelease(found.common.handle);
    return status;
}

void gm_cuda_close(gm_device *device) {
    gm_cuda_device *cuda = device;
    cuda->driver.cuDevicePrimaryCtxRelease(cuda->common.handle);
    free(cuda);
}
