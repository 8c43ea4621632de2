#include "harness/tune/pool.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "runtime/parallel.h"

enum { NICENESS = 10 };

static gemmill_status compile(gm_builder *builder, bool fills_cache, gm_build *build,
                              gemmill_error *error) {
    const gm_kernel *kernel = &build->kernel;
    if (build->source)
        return gm_builder_compile_source(builder, build->source, kernel->gpu.arch, &build->binary,
                                         error);
    if (fills_cache)
        return gm_builder_get(builder, kernel, &build->binary, &build->cached, error);
    build->cached = gm_cache_read(&builder->cache, kernel, &build->binary);
    if (build->cached)
        return GEMMILL_OK;
    return gm_builder_compile_kernel(builder, kernel, &build->binary, error);
}

/* Needs the lock, and lets go of it meanwhile. */
static void build_next(gm_pool *pool, gm_batch *batch) {
    gm_build *build = &batch->builds[batch->started++];
    batch->running++;
    pthread_mutex_unlock(&pool->lock);
    const double start = gm_seconds();
    gemmill_error error;
    if (compile(&pool->builder, batch->fills_cache, build, &error) != GEMMILL_OK) {
        build->binary = (gm_binary){0};
        build->failure = strdup(error.message);
        build->invalid = error.status == GEMMILL_INVALID;
    }
    build->seconds = gm_seconds() - start;
    pthread_mutex_lock(&pool->lock);
    build->done = true;
    batch->running--;
    pthread_cond_broadcast(&pool->changed);
}

static void *work(void *user) {
    gm_pool *pool = user;
    /* On Linux this is the thread's own priority. */
    if (pool->yields)
        setpriority(PRIO_PROCESS, 0, (int)gm_max(NICENESS, getpriority(PRIO_PROCESS, 0)));
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        gm_batch *batch = pool->batches;
        while (batch && batch->started == batch->count)
            batch = batch->next;
        if (batch)
            build_next(pool, batch);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

gemmill_status gm_pool_open(gm_pool *pool, const gm_gpu *gpu, bool yields, gemmill_error *error) {
    *pool = (gm_pool){
        .yields = yields, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    GM_TRY(gm_builder_open(&pool->builder, gm_backend_for_arch(gpu->arch), error));
    pool->builder.arch = gpu->arch;
    /* Requests to stop go to the caller's thread. */
    sigset_t stops;
    sigset_t before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    const int wanted = (int)gm_min(gm_usable_cores(), GM_MAX_THREADS);
    while (pool->thread_count < wanted &&
           pthread_create(&pool->threads[pool->thread_count], NULL, work, pool) == 0)
        pool->thread_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pool->thread_count > 0)
        return GEMMILL_OK;
    gm_builder_close(&pool->builder);
    return gm_fail(error, "cannot start a thread to compile in");
}

void gm_pool_close(gm_pool *pool) {
    if (pool->thread_count == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    while (pool->thread_count > 0)
        pthread_join(pool->threads[--pool->thread_count], NULL);
    gm_builder_close(&pool->builder);
}

/* Where the list holds the batch, or else its end. Needs the lock. */
static gm_batch **link_to(gm_pool *pool, const gm_batch *batch) {
    gm_batch **link = &pool->batches;
    while (*link && *link != batch)
        link = &(*link)->next;
    return link;
}

void gm_pool_add(gm_pool *pool, gm_batch *batch) {
    pthread_mutex_lock(&pool->lock);
    batch->next = NULL;
    *link_to(pool, batch) = batch;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
}

gemmill_status gm_pool_await(gm_pool *pool, const gm_build *build, gemmill_error *error) {
    pthread_mutex_lock(&pool->lock);
    while (!build->done)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    if (build->failure)
        return build->invalid ? gm_invalid(error, "%s", build->failure)
                              : gm_fail(error, "%s", build->failure);
    return build->binary.image.data ? GEMMILL_OK : gm_no_memory(error);
}

void gm_pool_cancel(gm_pool *pool, gm_batch *batch) {
    pthread_mutex_lock(&pool->lock);
    gm_batch **link = link_to(pool, batch);
    if (*link)
        *link = batch->next;
    pthread_mutex_unlock(&pool->lock);
}

void gm_pool_free_batch(gm_pool *pool, gm_batch *batch) {
    gm_pool_cancel(pool, batch);
    pthread_mutex_lock(&pool->lock);
    while (batch->running > 0)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < batch->count; i++) {
        gm_text_free(&batch->builds[i].binary.image);
        free(batch->builds[i].failure);
    }
    free(batch->builds);
    *batch = (gm_batch){0};
}
