/* The stand-in's face as libcuda. Like the real one, it gives a new thread no context. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gen/core/base.h"
#include "runtime/cuda/api.h"
#include "tests/hip/stand_in_core.h"

enum { MAX_DEPTH = 4, INVALID_CONTEXT = 201, PORTABLE_CLUSTER = 8 };

/* A context's handle is the address of its count of references. */
static atomic_int contexts[STAND_IN_CONTEXTS];
static _Thread_local int stack[MAX_DEPTH] = {STAND_IN_NO_CONTEXT};
static _Thread_local int depth;

/* For tests of the command: "MAJOR MINOR SMS SHARED_KIB MEMORY_MHZ BUS_BITS NAME". */
__attribute__((constructor)) static void read_environment(void) {
    char *at = getenv("STAND_IN_GPU");
    if (!at)
        return;
    stand_in.major = (int)strtol(at, &at, 10);
    stand_in.minor = (int)strtol(at, &at, 10);
    stand_in.units = (int)strtol(at, &at, 10);
    stand_in.shared_bytes = (int)strtol(at, &at, 10) << 10;
    stand_in.memory_khz = (int)strtol(at, &at, 10) * 1000;
    stand_in.bus_bits = (int)strtol(at, &at, 10);
    stand_in.name = at + 1;
}

int *current_context(void) {
    return &stack[depth];
}

int *current_device(void) {
    static _Thread_local int device;
    device = stack[depth] < STAND_IN_DEVICES ? stack[depth] : 0;
    return &device;
}

static bool is_ptx(const void *image) {
    return strncmp(image, ".version", strlen(".version")) == 0;
}

size_t image_size(const void *image) {
    return is_ptx(image) ? strlen(image) + 1 : elf_size(image, EM_CUDA);
}

bool read_kernel(const char *image, size_t size, kernel *out) {
    out->max_threads = 1024;
    out->max_shared_bytes = 48 << 10;
    return memmem(image, size, out->name, strlen(out->name) + !is_ptx(image)) != NULL;
}

int hipRuntimeGetVersion(int *version) {
    *version = stand_in.before_green ? 12020 : 12080;
    return 0;
}

static int cuDeviceGet(int *device, int index) {
    MAY_FAIL();
    REQUIRE(index >= 0 && index < stand_in.device_count);
    *device = index;
    return 0;
}

static int cuDeviceGetName(char *text, int size, int device) {
    MAY_FAIL();
    REQUIRE(device < stand_in.device_count);
    snprintf(text, (size_t)size, "%s", stand_in.name);
    return 0;
}

static int cuDeviceGetAttribute(int *value, int attribute, int device) {
    MAY_FAIL();
    const int values[] = {[GM_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = stand_in.units,
                          [GM_CU_DEVICE_ATTRIBUTE_INTEGRATED] = stand_in.integrated,
                          [GM_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = stand_in.memory_khz,
                          [GM_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = stand_in.bus_bits,
                          [GM_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = stand_in.l2_bytes,
                          [GM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = stand_in.major,
                          [GM_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = stand_in.minor,
                          [GM_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] =
                              stand_in.shared_bytes};
    REQUIRE(device < stand_in.device_count && attribute < (int)GM_COUNT(values));
    *value = values[attribute];
    return 0;
}

static int cuDevicePrimaryCtxRetain(void **context, int device) {
    MAY_FAIL();
    contexts[device]++;
    stand_in.live_objects++;
    *context = &contexts[device];
    return 0;
}

static int cuDevicePrimaryCtxRelease(int device) {
    REQUIRE(contexts[device]-- > 0);
    stand_in.live_objects--;
    return 0;
}

static int cuCtxGetCurrent(void **context) {
    *context = stack[depth] < 0 ? NULL : &contexts[stack[depth]];
    return 0;
}

static int cuCtxGetDevice(int *device) {
    *device = *current_device();
    return *device < 0 ? INVALID_CONTEXT : 0;
}

static int cuCtxPushCurrent(void *context) {
    const atomic_int *references = context;
    REQUIRE(*references > 0 && depth + 1 < MAX_DEPTH);
    stack[++depth] = (int)(references - contexts);
    return 0;
}

static int cuCtxPopCurrent(void **context) {
    REQUIRE(depth > 0);
    *context = &contexts[stack[depth--]];
    return 0;
}

static int cuStreamGetCtx(void *stream, void **context) {
    REQUIRE(context_of(stream) >= 0);
    *context = &contexts[context_of(stream)];
    return 0;
}

static int cuCtxGetDevResource(void *context, gm_cu_resource *resource, int type) {
    REQUIRE(context && type == GM_CU_DEV_RESOURCE_TYPE_SM);
    const int units = context == &contexts[STAND_IN_SMALL] ? STAND_IN_SMALL_UNITS : stand_in.units;
    *resource = (gm_cu_resource){.type = type, .sms = (unsigned)units};
    return 0;
}

static int cuLibraryLoadData(void **library, const void *image, int *jit_options, void **jit_values,
                             unsigned jit_count, int *options, void **values, unsigned count) {
    REQUIRE(!jit_options && !jit_values && !jit_count && !options && !values && !count);
    return hipModuleLoadData(library, image);
}

static int cuKernelSetAttribute(int attribute, int value, void *handle, int device) {
    MAY_FAIL();
    kernel *self = handle;
    REQUIRE(attribute == GM_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    REQUIRE(value <= stand_in.shared_bytes && device == self->device);
    self->max_shared_bytes = (unsigned)value;
    return 0;
}

static int cuKernelGetFunction(void **function, void *handle) {
    MAY_FAIL();
    kernel *self = handle;
    REQUIRE(self->device == *current_device());
    self->loaded_contexts |= 1 << *current_context();
    *function = self;
    return 0;
}

static int gpc_units(void) {
    return stand_in.gpc_units ? stand_in.gpc_units : stand_in.units;
}

static int largest_cluster(void *stream) {
    return context_of(stream) == STAND_IN_NARROW ? STAND_IN_NARROW_CLUSTER
                                                 : (int)gm_min(PORTABLE_CLUSTER, gpc_units());
}

static int cuOccupancyMaxActiveClusters(int *clusters, void *function,
                                        const gm_cu_launch_config *config) {
    MAY_FAIL();
    REQUIRE(config->attribute_count == 1 && *current_context() < STAND_IN_DEVICES);
    REQUIRE(config->shared_bytes <= ((kernel *)function)->max_shared_bytes);
    const int blocks = (int)config->attributes->value.words[0];
    const int per_sm = (stand_in.shared_bytes + 1024) / ((int)config->shared_bytes + 1024);
    *clusters = stand_in.units / gpc_units() * (gpc_units() * per_sm / blocks);
    return blocks > largest_cluster(config->stream) ? GM_CUDA_ERROR_INVALID_CLUSTER_SIZE : 0;
}

static int cuOccupancyMaxPotentialClusterSize(int *blocks, void *function,
                                              const gm_cu_launch_config *config) {
    MAY_FAIL();
    REQUIRE(config->shared_bytes <= ((kernel *)function)->max_shared_bytes);
    *blocks = largest_cluster(config->stream);
    return 0;
}

static int cuTensorMapEncodeTiled(void *map, int type, uint32_t rank, void *address,
                                  const uint64_t *extents, const uint64_t *strides,
                                  const uint32_t *box, const uint32_t *steps, int interleave,
                                  int swizzle, int promotion, int fill) {
    MAY_FAIL();
    REQUIRE(stand_in.major >= 9 && rank == 2 && interleave == 0 && fill == 0);
    REQUIRE((uintptr_t)map % 64 == 0 && (uintptr_t)address % 16 == 0 && *strides % 16 == 0);
    REQUIRE(extents[0] > 0 && extents[1] > 0 && steps[0] == 1 && steps[1] == 1);
    REQUIRE(box[0] << type == 16U << swizzle && box[1] <= 256);
    const uint64_t record[16] = {(uint64_t)type, (uintptr_t)address, extents[0],
                                 extents[1],     *strides,           box[0],
                                 box[1],         (uint64_t)swizzle,  (uint64_t)promotion};
    memcpy(map, record, sizeof record);
    return 0;
}

static int cuLaunchKernelEx(const gm_cu_launch_config *config, void *function, void **arguments,
                            void **extra) {
    REQUIRE(arguments && !extra);
    stand_in_launch launch = {.blocks = config->grid[0],
                              .threads = config->block[0],
                              .shared_bytes = config->shared_bytes,
                              .stream = config->stream};
    for (unsigned i = 0; i < config->attribute_count; i++) {
        const gm_cu_launch_attribute *attribute = &config->attributes[i];
        REQUIRE(stand_in.major >= 9);
        if (attribute->id == GM_CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            launch.dependent_launch = true;
        else
            launch.cluster_blocks = attribute->value.words[0];
    }
    REQUIRE(launch.cluster_blocks == 0 || launch.blocks % launch.cluster_blocks == 0);
    if ((int)launch.cluster_blocks > largest_cluster(launch.stream))
        return GM_CUDA_ERROR_INVALID_CLUSTER_SIZE;
    return enqueue(function, &launch, arguments);
}

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                        int *outcome);

int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags,
                        int *outcome) {
#define SHARED(unused, result, ours, nvidia, amd, parameters) {#nvidia, (void (*)(void))(amd)},
#define OWN(result, nvidia, parameters) {#nvidia, (void (*)(void))(nvidia)},
    static const struct {
        const char *name;
        void (*function)(void);
    } table[] = {GM_DRIVER_FUNCTIONS(SHARED, ) GM_CUDA_OWN_FUNCTIONS(OWN)
                     GM_CUDA_GREEN_FUNCTIONS(OWN)};
    const bool green = strcmp(name, "cuCtxGetDevResource") == 0;
    REQUIRE(version == (green ? 12040 : 12000) && flags == 0 && !(green && stand_in.before_green));
    for (size_t i = 0; i < GM_COUNT(table); i++)
        if (strcmp(table[i].name, name) == 0) {
            memcpy(address, &table[i].function, sizeof *address);
            *outcome = 0;
            return 0;
        }
    return NOT_FOUND;
}
