/* The kernels that a request names: for each shape, one for each config that it lists, or else
 * those of the shape's plan. */
#ifndef GM_VARIANTS_H
#define GM_VARIANTS_H

#include "cli/job.h"
#include "harness/tune/pool.h"
#include "runtime/dispatch.h"

/* A kernel, and one interval of M that it serves. A plan's kernel may serve several. */
typedef struct gm_variant {
    const gm_named_shape *item;     /* that was asked for */
    gm_shape shape;                 /* the part of it that is served */
    const gm_listed_config *listed; /* or NULL */
    gm_selection selection;
    int number;          /* of the kernel, from 1 up through the request */
    bool repeated;       /* an earlier variant has the same kernel */
    bool fallback;       /* it serves only launches that give no workspace */
    gemmill_error error; /* if there is no such kernel; else its status is GEMMILL_OK */
} gm_variant;

/* Starts zeroed, but for the first two. */
typedef struct gm_variants {
    const gm_request *request;
    bool whole; /* one kernel for a whole range */
    size_t shape, config;
    int kernels; /* numbered so far */
    /* Of the present shape's plan. */
    gm_dispatch dispatch;
    int *numbers; /* of its kernels; 0 until a variant has had it */
    int position; /* through its parts, and then through them again for their fallbacks */
} gm_variants;

/* False at the end. */
bool gm_variants_next(gm_variants *variants, gm_variant *next);
void gm_variants_free(gm_variants *variants);

/* Those that gm_variant_kernel_row adds. */
// clang-format off
#define GM_KERNEL_COLUMNS                                                                          \
    {.key = "kernel", .heading = "kernel", .width = 6},                                            \
    {.key = "workspace", .heading = "workspace", .width = -9}
// clang-format on

/* A row with the status "ok". The second adds the kernel's number, and whether a workspace is
 * "needed" by it, "unused", or, where it is a fallback, "absent". */
json_t *gm_variant_row(gm_job *job, const gm_variant *variant);
json_t *gm_variant_kernel_row(gm_job *job, const gm_variant *variant);

/* Gives a variant the row of a failure. */
void gm_variant_fail(gm_job *job, const gm_variant *variant, const gemmill_error *error);

/* Prints its own row. If it fails, the failure gets one, or ends the job if that is hopeless. */
typedef gemmill_status gm_build_task(gm_job *job, const gm_variant *variant, const gm_build *build,
                                     void *user, gemmill_error *error);

/* Compiles each kernel once, on all cores, and hands each variant to `task` in order. Returns the
 * exit status. With `yields`, compiling gives way to other processes. */
gemmill_status gm_variants_build(gm_job *job, bool whole, bool yields, gm_build_task *task,
                                 void *user);

#endif
