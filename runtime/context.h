/* A context: one device, its builder, and the modules loaded on it. */
#ifndef GM_CONTEXT_H
#define GM_CONTEXT_H

#include "gen/core/parse.h"
#include "runtime/builder.h"
#include "runtime/selection.h"

/* A loaded kernel. It lives as long as its context. */
typedef struct gm_module {
    struct gm_module *next;
    gm_cache_key key;
    int sms; /* that its grids are sized for, which the key does not tell */
    gm_config config;
    gm_label config_text;
    gm_launch launch;
    gm_binary report; /* without the image */
    void *handle;
    void *functions[GM_MAX_STEPS];
} gm_module;

/* A view of a module that launches only one of its steps. */
static inline gm_module gm_module_step(const gm_module *module, int step) {
    gm_module part = *module;
    part.launch.step_count = 1;
    part.launch.steps[0] = module->launch.steps[step];
    part.functions[0] = module->functions[step];
    return part;
}

/* How a context shares its GPU with the program's other kernels. */
typedef struct gm_sharing {
    int sms; /* the most to plan for */
    bool dependent_launch;
} gm_sharing;

struct gemmill_context {
    const gm_backend *backend;
    gm_device *device;
    gm_identity identity;
    gm_gpu gpu;            /* or the part of it that plans are made for */
    bool dependent_launch; /* its kernels use programmatic dependent launch, where they can */
    gm_builder builder;
    pthread_mutex_t lock; /* guards the fields below */
    gm_module *modules;
    bool has_tuning;         /* it is read for the first plan, when warnings can be heard */
    const gm_tuning *tuning; /* may be NULL */
    gm_tuning own_tuning;
};

/* gemmill_open, on a back end of the caller's choice. */
gemmill_status gm_context_open(const gm_backend *backend, int index, gemmill_context **context,
                               gemmill_error *error);

/* Reads gemmill_open's options. `device_key` is the one that names the device, and `device` gets
 * its value. */
gemmill_status gm_context_options(const char *options, const char *device_key, gm_value *device,
                                  gm_sharing *sharing, gemmill_error *error);

/* What a plan that the calling thread makes now is for: the context's GPU, or the part of it that
 * the thread's green context has. */
gm_gpu gm_context_gpu(const gemmill_context *context);

/* Before any plan. */
void gm_context_share(gemmill_context *context, gm_sharing sharing);

/* Before any plan: gives the context another tuning table than the user's, or none. */
void gm_context_use_tuning(gemmill_context *context, const gm_tuning *tuning);

gm_selector gm_context_selector(gemmill_context *context, const gm_pins *pins);

/* Where a module came from, cheapest first. */
typedef enum gm_origin { GM_LOADED_ALREADY, GM_FROM_CACHE, GM_COMPILED } gm_origin;

typedef struct gm_loaded {
    const gm_module *module;
    gm_origin origin;
    double seconds; /* that its compiling and loading took */
} gm_loaded;

/* Finds or loads each kernel's module, and compiles the missing ones in parallel. With no compiler
 * it may take others that agree with `pins`. */
gemmill_status gm_context_modules(gemmill_context *context, const gm_kernel *kernels, int count,
                                  const gm_pins *pins, gm_observer observer, gm_loaded *loaded,
                                  gemmill_error *error);

/* Readies a module in the calling thread's context, and lowers `max_cluster` if that cannot hold
 * the module's. */
gemmill_status gm_module_admit(const gemmill_context *context, const gm_module *module,
                               int *max_cluster, gemmill_error *error);

/* Enqueues a module's steps. The device must have been entered. */
gemmill_status gm_module_launch(const gemmill_context *context, const gm_module *module,
                                const gm_operands *operands, void *stream, gemmill_error *error);

#endif
