/* Working in whichever context is current: the primary one, a green one, or one of the caller's
 * own. A default stream means nothing but in its context, so switching would lose the caller's
 * order. Kernels are therefore loaded as libraries, whose handles serve in every context. */
#include <limits.h>

#include "runtime/cuda/cuda.h"

/* The default streams are NULL, 1 for the legacy one, and this. */
enum { PER_THREAD_STREAM = 2 };

static bool is_primary_current(const gm_cuda_device *cuda) {
    void *current = NULL;
    cuda->driver.cuCtxGetCurrent(&current);
    return current == cuda->primary;
}

gemmill_status gm_cuda_push_primary(const gm_cuda_device *cuda, gemmill_error *error) {
    return gm_driver_check(&cuda->common, cuda->driver.cuCtxPushCurrent(cuda->primary),
                           "selecting the device", error);
}

void gm_cuda_pop(const gm_cuda_device *cuda) {
    void *popped;
    cuda->driver.cuCtxPopCurrent(&popped);
}

/* The thread's context if that is one of this device, or else NULL. Asking for the device of no
 * context is an error that compute-sanitizer would report. */
static void *own_context(const gm_cuda_device *cuda) {
    void *context = NULL;
    int device;
    cuda->driver.cuCtxGetCurrent(&context);
    return context && cuda->driver.cuCtxGetDevice(&device) == 0 && device == cuda->common.handle
               ? context
               : NULL;
}

/* The entry says whether the primary context was pushed. */
gemmill_status gm_cuda_enter(gm_device *device, gm_entry *entry, gemmill_error *error) {
    const gm_cuda_device *cuda = device;
    *entry = !own_context(cuda);
    return *entry ? gm_cuda_push_primary(cuda, error) : GEMMILL_OK;
}

void gm_cuda_leave(gm_device *device, gm_entry entry) {
    if (entry)
        gm_cuda_pop(device);
}

static int sms_of(const gm_cuda_device *cuda, void *context) {
    gm_cu_resource resource = {0};
    if (context == cuda->primary ||
        cuda->driver.cuCtxGetDevResource(context, &resource, GM_CU_DEV_RESOURCE_TYPE_SM) != 0 ||
        resource.sms == 0)
        return INT_MAX;
    return (int)resource.sms;
}

/* The count only makes plans quicker, so a driver that will not give it is no error. */
int gm_cuda_sm_limit(gm_device *device, void *stream) {
    const gm_cuda_device *cuda = device;
    if (!cuda->driver.cuCtxGetDevResource)
        return INT_MAX;
    void *current = own_context(cuda);
    int limit = current ? sms_of(cuda, current) : INT_MAX;
    void *owner;
    if ((uintptr_t)stream > PER_THREAD_STREAM && cuda->driver.cuStreamGetCtx(stream, &owner) == 0)
        limit = (int)gm_min(limit, sms_of(cuda, owner));
    return limit;
}

/* Waiting for the primary context waits for every green one too. */
gemmill_status gm_cuda_synchronize(gm_device *device, gemmill_error *error) {
    GM_TRY(gm_driver_synchronize(device, error));
    if (is_primary_current(device))
        return GEMMILL_OK;
    GM_TRY(gm_cuda_push_primary(device, error));
    const gemmill_status status = gm_driver_synchronize(device, error);
    gm_cuda_pop(device);
    return status;
}

/* The driver would put off loading a kernel until its first launch in each context. Asking for its
 * function loads it into the current one now. */
static gemmill_status load_now(const gm_cuda_device *cuda, void *kernel, gemmill_error *error) {
    void *function;
    return gm_driver_check(&cuda->common, cuda->driver.cuKernelGetFunction(&function, kernel),
                           "loading a kernel", error);
}

static gemmill_status prepare(const gm_cuda_device *cuda, void *kernel, const gm_step *step,
                              gemmill_error *error) {
    const int result =
        cuda->driver.cuKernelSetAttribute(GM_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                          step->shared_bytes, kernel, cuda->common.handle);
    GM_TRY(gm_driver_check(&cuda->common, result, "reserving a kernel's shared memory", error));
    GM_TRY(gm_cuda_push_primary(cuda, error));
    const gemmill_status status = load_now(cuda, kernel, error);
    gm_cuda_pop(cuda);
    return status;
}

gemmill_status gm_cuda_admit(gm_device *device, void *function, const gm_step *step, int *blocks,
                             gemmill_error *error) {
    *blocks = step->cluster_blocks;
    if (is_primary_current(device))
        return GEMMILL_OK;
    GM_TRY(load_now(device, function, error));
    int most = 1;
    if (*blocks > 1)
        GM_TRY(gm_cuda_largest_cluster(device, function, step, &most, error));
    *blocks = (int)gm_min(*blocks, gm_max(1, most));
    return GEMMILL_OK;
}

gemmill_status gm_cuda_load_library(const gm_cuda_device *cuda, const void *image,
                                    const gm_launch *launch, void **library, void **kernels,
                                    gemmill_error *error) {
    const int result = cuda->driver.cuLibraryLoadData(library, image, NULL, NULL, 0, NULL, NULL, 0);
    GM_TRY(gm_driver_check(&cuda->common, result, "loading a kernel", error));
    gemmill_status status = gm_driver_find_kernels(&cuda->common, *library, launch, kernels, error);
    for (int i = 0; i < launch->step_count && status == GEMMILL_OK; i++)
        status = prepare(cuda, kernels[i], &launch->steps[i], error);
    if (status != GEMMILL_OK)
        cuda->common.unload_module(*library);
    return status;
}
