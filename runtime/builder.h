/* From a kernel to its binary, by the cache or else by m4 and the compiler. Needs no GPU. */
#ifndef GM_BUILDER_H
#define GM_BUILDER_H

#include <pthread.h>

#include "gen/core/templates.h"
#include "runtime/cache.h"

/* Thread-safe once open. */
typedef struct gm_builder {
    const gm_backend *backend;
    const char *arch; /* the one target, if the owner sets it */
    gm_templates templates;
    gm_cache cache;
    pthread_mutex_t lock;  /* guards the fields below */
    gm_compiler *compiler; /* opened at the first miss */
    bool warned_of_cache;
    gemmill_warning_handler *warn;
    void *warn_user;
} gm_builder;

gemmill_status gm_builder_open(gm_builder *builder, const gm_backend *backend,
                               gemmill_error *error);
void gm_builder_close(gm_builder *builder);

void gm_builder_set_warning_handler(gm_builder *builder, gemmill_warning_handler *handler,
                                    void *user);

/* Takes the builder, and passes the message to its handler. */
gemmill_warning_handler gm_builder_warn;

/* Succeeds if m4 and the compiler are both at hand, and the compiler knows `arch`. */
gemmill_status gm_builder_can_compile(gm_builder *builder, gemmill_error *error);

/* Compiles source that no template made, with no cache. Here and below, the caller frees the image.
 */
gemmill_status gm_builder_compile_source(gm_builder *builder, const char *source, const char *arch,
                                         gm_binary *binary, gemmill_error *error);

/* Expands and compiles, with no cache. */
gemmill_status gm_builder_compile_kernel(gm_builder *builder, const gm_kernel *kernel,
                                         gm_binary *binary, gemmill_error *error);

/* The same, and stores the result in the cache. */
gemmill_status gm_builder_compile(gm_builder *builder, const gm_kernel *kernel, gm_binary *binary,
                                  gemmill_error *error);

typedef struct gm_compilation {
    const gm_kernel *kernel;
    /* Results. */
    gm_binary binary;
    gemmill_error error; /* its status is GEMMILL_OK on success */
    int cache_fault;     /* an errno value, or 0 */
    double seconds;
} gm_compilation;

/* Who hears of a batch's progress. It may be all zero. */
typedef struct gm_observer {
    gemmill_progress_handler *handler;
    void *user;
} gm_observer;

/* gm_builder_compile for each, on all usable cores. Warnings and progress still come on the calling
 * thread. Once the observer stops the work, the compilations that have not begun fail. */
void gm_builder_compile_all(gm_builder *builder, gm_compilation *compilations, int count,
                            gm_observer observer);

gemmill_status gm_builder_get(gm_builder *builder, const gm_kernel *kernel, gm_binary *binary,
                              bool *cached, gemmill_error *error);

/* For a machine that cannot compile: replaces `kernel` by the best one in the cache that agrees
 * with the pins, can serve its problem, and needs no more of a workspace. False if there is none.
 */
bool gm_builder_substitute(gm_builder *builder, const gm_pins *pins, gm_kernel *kernel,
                           gm_binary *binary);

#endif
