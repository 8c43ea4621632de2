/* The CUDA back end's own declarations. backend.h has the contracts. */
#ifndef GM_CUDA_H
#define GM_CUDA_H

#include "runtime/cuda/api.h"
#include "runtime/driver.h"

typedef struct gm_cuda_driver {
    GM_CUDA_FUNCTIONS(GM_FUNCTION_MEMBER)
    GM_CUDA_GREEN_FUNCTIONS(GM_FUNCTION_MEMBER) /* may be NULL */
} gm_cuda_driver;

typedef struct gm_cuda_device {
    gm_driver common;
    gm_cuda_driver driver; /* every function, under NVIDIA's name */
    gm_version version;
    void *primary; /* the device's primary context */
} gm_cuda_device;

gemmill_status gm_nvrtc_open(gm_compiler **compiler, gm_identity *identity, gemmill_error *error);
gemmill_status gm_nvrtc_check_target(gm_compiler *compiler, const char *arch, gemmill_error *error);
gemmill_status gm_nvrtc_compile(gm_compiler *compiler, const char *source, const char *arch,
                                gm_binary *binary, gemmill_error *error);

gemmill_status gm_cuda_find_devices(gemmill_error *error);
gemmill_status gm_cuda_open(int index, gm_device **device, gm_identity *identity, gm_gpu *gpu,
                            gemmill_error *error);
void gm_cuda_close(gm_device *device);

gemmill_status gm_cuda_enter(gm_device *device, gm_entry *entry, gemmill_error *error);
void gm_cuda_leave(gm_device *device, gm_entry entry);
gemmill_status gm_cuda_admit(gm_device *device, void *function, const gm_step *step, int *blocks,
                             gemmill_error *error);
int gm_cuda_sm_limit(gm_device *device, void *stream);
gemmill_status gm_cuda_synchronize(gm_device *device, gemmill_error *error);
gemmill_status gm_cuda_push_primary(const gm_cuda_device *cuda, gemmill_error *error);
void gm_cuda_pop(const gm_cuda_device *cuda);

/* Fills one kernel for each step, ready to launch in the primary context. */
gemmill_status gm_cuda_load_library(const gm_cuda_device *cuda, const void *image,
                                    const gm_launch *launch, void **library, void **kernels,
                                    gemmill_error *error);

gemmill_status gm_cuda_resident_clusters(gm_device *device, void *function, const gm_step *step,
                                         int *clusters, gemmill_error *error);

/* In the current context. */
gemmill_status gm_cuda_largest_cluster(const gm_cuda_device *cuda, void *kernel,
                                       const gm_step *step, int *blocks, gemmill_error *error);

/* Fills in a Hopper GPU's resident clusters and its largest. The device must have been entered. */
gemmill_status gm_cuda_describe_clusters(gm_cuda_device *cuda, gm_gpu *gpu, gemmill_error *error);

#endif
