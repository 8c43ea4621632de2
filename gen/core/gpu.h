/* GPUs, with the figures that the cost model and the roofline need: those of a table, or those that
 * a driver gives of a device. */
#ifndef GM_GPU_H
#define GM_GPU_H

#include "gen/core/format.h"
#include "gen/core/parse.h"

enum { GM_MAX_CLUSTER = 8, GM_GPU_NAME_SIZE = 64 };

typedef struct gm_gpu {
    char name[GM_GPU_NAME_SIZE]; /* what tuning entries are kept under */
    const char *nearest;         /* the name of the table's row that it is, or is most like */
    const char *capability;      /* what the hardware is, such as sm_86 */
    const char *arch;            /* what its kernels are compiled for, such as sm_80 */
    bool listed;                 /* the table has it, under that name */
    int sms;
    int l2_mib;
    int l3_mib;         /* a cache between L2 and memory, or 0 */
    int shared_kib;     /* the most that one block may have */
    double bf16_tflops; /* dense, from the data sheet */
    double byte_tflops; /* the same for 8-bit elements */
    double fp4_tflops;  /* 0 without MX instructions */
    double terabytes_per_second;
    /* What the cost model assumes. For a listed GPU they are the table's, whatever the driver says,
     * so that the device gets the configs that were compiled for its name. */
    double nominal_terabytes_per_second;
    int nominal_l2_mib;
    int max_cluster; /* in blocks */
    /* How many clusters of 1, 2, ... blocks run at once, at one block an SM and at two. Where the
     * driver was not asked they are 0, and the cost model estimates them. */
    int resident_clusters[2][GM_MAX_CLUSTER];
} gm_gpu;

/* What all GPUs of one `arch` have in common. */
typedef struct gm_architecture {
    const char *name;
    bool cuda;             /* NVIDIA's; or else AMD's */
    bool widens_fp8;       /* its mma.sync turns FP8 into fp16 in registers */
    bool dependent_launch; /* a kernel may start before the one before it has ended */
    gm_class fp8;          /* the kind of FP8 that it multiplies, or GM_CLASS_NONE */
    int lanes;             /* of a warp or wave */
    int thread_registers;  /* the most that a thread can make use of */
    int chiplets;          /* each with an L2 of its own */
    int reserved_bytes;    /* of shared memory, for the system, in each block */
    int fast_registers;    /* what its compiler wants besides, for FP8 without promotion */
    double warp_mma_share; /* of the peak, that instructions of a single warp can reach */
} gm_architecture;

const gm_architecture *gm_gpu_architecture(const gm_gpu *gpu);

/* Refuses a format that the GPU cannot multiply, and names the one to use. */
gemmill_status gm_gpu_accepts(const gm_gpu *gpu, const gm_format *format, gemmill_error *error);

/* Row number `index` of the table. False past its end. */
bool gm_gpu_listed(size_t index, gm_gpu *gpu);

gemmill_status gm_gpu_find(const char *name, gm_gpu *gpu, gemmill_error *error);

/* The usual GPU of a compute capability, such as sm_86, or of a target, such as sm_90a. */
gemmill_status gm_gpu_for_arch(const char *arch, gm_gpu *gpu, gemmill_error *error);

/* What a driver says of a device. */
typedef struct gm_device_facts {
    const char *name, *capability;
    int sms, l2_mib, shared_kib;
    double terabytes_per_second; /* 0 if it does not know */
} gm_device_facts;

/* A device is a listed GPU if it has a row's model name, SMs and shared memory. Any other, such as
 * a MIG slice, is named after itself. No driver knows the peaks of tensor cores, so those are the
 * nearest row's, in proportion to the SMs. */
gemmill_status gm_gpu_for_device(const gm_device_facts *facts, gm_gpu *gpu, gemmill_error *error);

/* The part of a GPU that `sms` of its SMs make, or all of it if it has no more. A part has a name
 * of its own, because what was tuned for the whole would take a second wave on it. */
gm_gpu gm_gpu_part(const gm_gpu *whole, int sms);

/* The options that aim the gemmill command at it, or if it is not listed at its architecture. */
gm_value gm_gpu_options(const gm_gpu *gpu);

gm_gpu gm_gpu_default(void);

/* Operations a second at the data sheet's peak. */
double gm_gpu_peak(const gm_gpu *gpu, const gm_element *element);

#endif
