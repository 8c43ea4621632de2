/* What the runtime needs of a vendor: a compiler and a device, each opened on its own. */
#ifndef GM_BACKEND_H
#define GM_BACKEND_H

#include "gen/core/gpu.h"
#include "gen/core/launch.h"

/* Each back end has its own definition of these behind a void pointer. */
typedef void gm_compiler;
typedef void gm_device;

typedef struct gm_version {
    int major, minor;
} gm_version;

/* A compiled module, with the compiler's report on it. */
typedef struct gm_binary {
    gm_text image;
    gm_version compiler;
    int registers;
    int spill_bytes;
    int slow_paths; /* warnings that the compiler gave up on something that speed depends on */
} gm_binary;

/* What was opened, for people to read. */
typedef struct gm_identity {
    char name[256]; /* the compiler's path, or the device's name */
    gm_version version;
} gm_identity;

typedef struct gm_tensor_map {
    _Alignas(64) uint64_t opaque[16];
} gm_tensor_map;

/* What `leave` needs in order to undo `enter`. Its meaning is the back end's own. */
typedef int gm_entry;

typedef struct gm_backend {
    const char *platform;      /* "CUDA" or "HIP": what a device's version is a version of */
    const char *binary_suffix; /* of a file that holds a binary's image */

    gemmill_status (*open_compiler)(gm_compiler **, gm_identity *, gemmill_error *);
    void (*close_compiler)(gm_compiler *);
    /* Says why, if the compiler is too old for the architecture. May be NULL. */
    gemmill_status (*check_target)(gm_compiler *, const char *arch, gemmill_error *);
    /* Thread-safe. The caller frees the binary's image. */
    gemmill_status (*compile)(gm_compiler *, const char *source, const char *arch, gm_binary *,
                              gemmill_error *);

    /* Succeeds if the vendor's driver is installed and sees a device. */
    gemmill_status (*find_devices)(gemmill_error *);
    /* With no place for the device, only describes it, which is usually much quicker. */
    gemmill_status (*open_device)(int index, gm_device **, gm_identity *, gm_gpu *,
                                  gemmill_error *);
    void (*close_device)(gm_device *);
    /* The fewest SMs that the thread's context or the stream's is confined to, or else INT_MAX. May
     * be NULL. */
    int (*sm_limit)(gm_device *, void *stream);
    /* Makes the device current on this thread, unless it is in any way already; `leave` restores
     * what was. Every function below needs that. */
    gemmill_status (*enter)(gm_device *, gm_entry *, gemmill_error *);
    void (*leave)(gm_device *, gm_entry);

    /* Fills one function for each step. */
    gemmill_status (*load)(gm_device *, const gm_binary *, const gm_launch *, void **module,
                           void **functions, gemmill_error *);
    void (*unload)(gm_device *, void *module);
    gemmill_status (*encode_map)(gm_device *, const gm_buffer *, const gm_argument *,
                                 gm_tensor_map *, gemmill_error *);
    gemmill_status (*launch)(gm_device *, void *function, const gm_step *, uint32_t blocks,
                             void **arguments, void *stream, gemmill_error *);

    /* How many of a step's clusters the whole device runs at once. May be NULL. */
    gemmill_status (*resident_clusters)(gm_device *, void *function, const gm_step *, int *clusters,
                                        gemmill_error *);
    /* Readies a loaded function in the thread's own context. Gives the blocks of the step's
     * cluster, or the most that the context holds if that is fewer. May be NULL. */
    gemmill_status (*admit)(gm_device *, void *function, const gm_step *, int *blocks,
                            gemmill_error *);

    /* For checking and timing. The copies and `fill` return when they are done. */
    gemmill_status (*allocate)(gm_device *, size_t bytes, uint64_t *address, gemmill_error *);
    void (*release)(gm_device *, uint64_t address);
    gemmill_status (*free_memory)(gm_device *, size_t *bytes, gemmill_error *);
    gemmill_status (*upload)(gm_device *, uint64_t to, const void *from, size_t bytes,
                             gemmill_error *);
    gemmill_status (*download)(gm_device *, void *to, uint64_t from, size_t bytes, gemmill_error *);
    gemmill_status (*copy)(gm_device *, uint64_t to, uint64_t from, size_t bytes, gemmill_error *);
    gemmill_status (*fill)(gm_device *, uint64_t to, unsigned char byte, size_t bytes,
                           gemmill_error *);
    gemmill_status (*synchronize)(gm_device *, gemmill_error *);
} gm_backend;

/* For interfaces that take a device address as a pointer. The host never follows it. */
static inline void *gm_device_pointer(uint64_t address) {
    return (void *)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

/* Gives an opened compiler or device its place on the heap. */
gemmill_status gm_duplicate(const void *state, size_t size, void **copy, gemmill_error *error);

extern const gm_backend gm_cuda_backend, gm_hip_backend;

/* The back end that compiles for an architecture of the GPU table. */
const gm_backend *gm_backend_for_arch(const char *arch);

/* The back end of the first vendor whose driver sees a device. */
gemmill_status gm_backend_find(const gm_backend **backend, gemmill_error *error);

/* That back end, and its description of the device that gemmill_open would bind. */
gemmill_status gm_backend_for_device(int index, const gm_backend **backend, gm_identity *identity,
                                     gm_gpu *gpu, gemmill_error *error);

#endif
