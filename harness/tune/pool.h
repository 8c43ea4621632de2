/* Compiling batches of kernels on every core, while the caller gets on with the first of them. */
#ifndef GM_TUNE_POOL_H
#define GM_TUNE_POOL_H

#include "runtime/builder.h"

typedef struct gm_build {
    gm_kernel kernel;
    const char *source; /* to compile in place of the kernel's own, or NULL */
    /* Results. */
    gm_binary binary;
    char *failure; /* NULL on success */
    bool invalid;  /* the failure is the request's, such as an epilogue that does not compile */
    bool cached, done;
    double seconds;
} gm_build;

typedef struct gm_batch {
    gm_build *builds; /* from malloc, and the batch's own */
    size_t count;
    bool fills_cache;
    /* The pool's. */
    size_t started, running;
    struct gm_batch *next;
} gm_batch;

enum { GM_MAX_THREADS = 128 };

/* Must not move once open. */
typedef struct gm_pool {
    gm_builder builder;
    bool yields; /* to the process that times */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    gm_batch *batches;
    bool closing;
    int thread_count;
    pthread_t threads[GM_MAX_THREADS];
} gm_pool;

gemmill_status gm_pool_open(gm_pool *pool, const gm_gpu *gpu, bool yields, gemmill_error *error);

/* Free every batch first. Safe on a pool that is zeroed. */
void gm_pool_close(gm_pool *pool);

/* Builds start in order, after those of earlier batches. The batch must not move until freed. */
void gm_pool_add(gm_pool *pool, gm_batch *batch);

/* Waits for one build of a batch, and gives its failure if it has one. */
gemmill_status gm_pool_await(gm_pool *pool, const gm_build *build, gemmill_error *error);

/* Starts no more of the batch's builds. */
void gm_pool_cancel(gm_pool *pool, gm_batch *batch);

/* Cancels, waits for the builds that are running, and frees them all. */
void gm_pool_free_batch(gm_pool *pool, gm_batch *batch);

#endif
