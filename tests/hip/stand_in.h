/* A stand-in for a GPU's driver, built as libamdhip64.so.6 and as libcuda.so.1. It has two devices,
 * keeps their memory on the host, and runs no kernel: it verifies each call and hands launches to
 * the test. This is what a test sees of it, under the symbol `stand_in`. */
#ifndef GM_STAND_IN_H
#define GM_STAND_IN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { STAND_IN_DEVICES = 2, STAND_IN_MAX_ARGUMENTS = 32, STAND_IN_LAUNCH_MICROSECONDS = 250 };

/* CUDA's contexts. The last three are further ones of device 0: one from cuCtxCreate, a green one
 * that holds only small clusters, and a green one with few SMs. On HIP a device is its own context.
 */
enum {
    STAND_IN_NO_CONTEXT = -1,
    STAND_IN_PRIMARY,
    STAND_IN_OTHER_DEVICE,
    STAND_IN_SECOND,
    STAND_IN_NARROW,
    STAND_IN_SMALL,
    STAND_IN_CONTEXTS
};
enum { STAND_IN_NARROW_CLUSTER = 2, STAND_IN_SMALL_UNITS = 24 };

/* The default streams are NULL, 1 for the legacy one, and this. */
enum { STAND_IN_PER_THREAD_STREAM = 2 };

typedef struct stand_in_launch {
    const char *kernel;
    int device, context;
    bool was_loaded; /* into that context, before the launch */
    unsigned blocks, threads, shared_bytes;
    unsigned cluster_blocks; /* 0 if it names none */
    bool dependent_launch;
    void *stream;
    bool captured;
    void *const *pointers; /* to its arguments, as the caller gave them */
    /* On HIP: as many, and as wide, as the code object says. */
    int argument_count;
    int argument_bytes[STAND_IN_MAX_ARGUMENTS];
    uint64_t arguments[STAND_IN_MAX_ARGUMENTS];
} stand_in_launch;

typedef struct stand_in_state {
    /* Set by the test. At first they describe an MI300X. */
    int device_count;
    const char *name;
    const char *arch;  /* HIP's */
    int major, minor;  /* CUDA's */
    bool before_green; /* CUDA's driver is older than green contexts */
    int units, l2_bytes, shared_bytes;
    int gpc_units; /* 0 if a cluster may take any SMs */
    int memory_khz, bus_bits;
    bool integrated;
    int failing_call; /* counted from 1, among the calls that do not free or restore something */
    void (*on_launch)(const stand_in_launch *launch);
    /* Read by the test. */
    atomic_int calls;
    atomic_int live_objects;
    atomic_int awaited_contexts;   /* a bit for each */
    char misuse[256];              /* the first breach of the interface's rules */
    int *(*current_device)(void);  /* of the calling thread; on CUDA, -1 for no context */
    int *(*current_context)(void); /* the test may set it */
} stand_in_state;

#endif
