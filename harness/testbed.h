/* A GPU made ready for checking and timing on this thread, with whichever peers are installed. */
#ifndef GM_TESTBED_H
#define GM_TESTBED_H

#include "harness/neighbour.h"
#include "harness/peers/bare_move.h"
#include "harness/peers/bare_read.h"
#include "harness/peers/cublaslt.h"
#include "harness/peers/cusparselt.h"
#include "runtime/context.h"
#include "runtime/library.h"

#define GM_NVML_FUNCTIONS(F)                                                                       \
    F(int, nvmlInit_v2, (void))                                                                    \
    F(int, nvmlShutdown, (void))                                                                   \
    F(int, nvmlDeviceGetHandleByPciBusId_v2, (const char *, void **))                              \
    F(int, nvmlDeviceGetClockInfo, (void *, int, unsigned *))

typedef struct gm_clock {
    GM_NVML_FUNCTIONS(GM_FUNCTION_MEMBER)
    void *device;
} gm_clock;

/* The GPU's clock. Without NVML, and on AMD's GPUs, it reads 0. */
int gm_clock_megahertz(const gm_clock *clock);

/* Must not move once open. */
typedef struct gm_testbed {
    gemmill_context *context;
    gm_entry entry;
    gm_cublaslt cublaslt;
    const gm_cublaslt *peer; /* NULL without cuBLASLt, and then `no_peer` says why */
    gemmill_error no_peer;
    gm_clock clock;
    gm_bare_read bare_read;        /* opened when first needed */
    gm_bare_move bare_move;        /* the same */
    gm_cusparselt cusparselt;      /* the same */
    gm_neighbour neighbour;        /* the same */
    const gm_neighbour *as_called; /* that, while timings have it; else NULL */
} gm_testbed;

gemmill_status gm_testbed_open(gm_testbed *testbed, int device, gemmill_error *error);

/* A model of `gpu`, for checking only. It has no peers. */
gemmill_status gm_testbed_emulate(gm_testbed *testbed, const gm_gpu *gpu, gemmill_error *error);

/* Chooses whether benchmarks on the testbed are timed as called, or back to back as at first. */
gemmill_status gm_testbed_time_as_called(gm_testbed *testbed, bool as_called, gemmill_error *error);

/* Does nothing if it is open. */
gemmill_status gm_testbed_open_bare_read(gm_testbed *testbed, gemmill_error *error);

/* Also safe on a testbed that is zeroed or failed to open. */
void gm_testbed_close(gm_testbed *testbed);

#endif
