#include "runtime/builder.h"

#include <stdlib.h>
#include <string.h>

#include "gen/choose.h"
#include "gen/core/m4.h"
#include "gen/core/source.h"
#include "runtime/parallel.h"

gemmill_status gm_builder_open(gm_builder *builder, const gm_backend *backend,
                               gemmill_error *error) {
    *builder = (gm_builder){.backend = backend, .lock = PTHREAD_MUTEX_INITIALIZER};
    GM_TRY(gm_templates_load(&builder->templates, error));
    return gm_cache_open(&builder->cache, builder->templates.hash, error);
}

void gm_builder_close(gm_builder *builder) {
    if (builder->compiler)
        builder->backend->close_compiler(builder->compiler);
    gm_templates_free(&builder->templates);
    pthread_mutex_destroy(&builder->lock);
}

void gm_builder_set_warning_handler(gm_builder *builder, gemmill_warning_handler *handler,
                                    void *user) {
    pthread_mutex_lock(&builder->lock);
    builder->warn = handler;
    builder->warn_user = user;
    pthread_mutex_unlock(&builder->lock);
}

void gm_builder_warn(const char *message, void *user) {
    gm_builder *builder = user;
    pthread_mutex_lock(&builder->lock);
    if (builder->warn)
        builder->warn(message, builder->warn_user);
    pthread_mutex_unlock(&builder->lock);
}

static gemmill_status open_compiler(gm_builder *builder, gemmill_error *error) {
    gm_identity identity;
    pthread_mutex_lock(&builder->lock);
    const gemmill_status status =
        builder->compiler ? GEMMILL_OK
                          : builder->backend->open_compiler(&builder->compiler, &identity, error);
    pthread_mutex_unlock(&builder->lock);
    return status;
}

gemmill_status gm_builder_can_compile(gm_builder *builder, gemmill_error *error) {
    char m4[PATH_MAX];
    GM_TRY(gm_m4_find(m4, sizeof m4, error));
    GM_TRY(open_compiler(builder, error));
    if (!builder->arch || !builder->backend->check_target)
        return GEMMILL_OK;
    return builder->backend->check_target(builder->compiler, builder->arch, error);
}

gemmill_status gm_builder_compile_source(gm_builder *builder, const char *source, const char *arch,
                                         gm_binary *binary, gemmill_error *error) {
    GM_TRY(open_compiler(builder, error));
    return builder->backend->compile(builder->compiler, source, arch, binary, error);
}

static void warn_of_cache(gm_builder *builder, int fault) {
    char message[PATH_MAX + 256] = "";
    if (*builder->cache.folder)
        gm_append(message, sizeof message, "cannot write to the cache in %s (%s)",
                  builder->cache.folder, strerror(fault));
    else
        gm_append(message, sizeof message, "there is no cache, because HOME is not set");
    gm_append(message, sizeof message,
              ", so each process compiles its kernels again; set "
              "GEMMILL_CACHE to a writable folder");
    pthread_mutex_lock(&builder->lock);
    if (builder->warn && !builder->warned_of_cache) {
        builder->warn(message, builder->warn_user);
        builder->warned_of_cache = true;
    }
    pthread_mutex_unlock(&builder->lock);
}

gemmill_status gm_builder_compile_kernel(gm_builder *builder, const gm_kernel *kernel,
                                         gm_binary *binary, gemmill_error *error) {
    gm_text source;
    GM_TRY(gm_kernel_source(kernel, &builder->templates, &source, error));
    const gemmill_status status =
        gm_builder_compile_source(builder, source.data, kernel->gpu.arch, binary, error);
    gm_text_free(&source);
    return status;
}

typedef struct batch {
    gm_builder *builder;
    gm_compilation *compilations;
    int count;
    gm_observer observer;
    pthread_t caller;
    atomic_int done;
    atomic_bool stopped;
} batch;

static void report_progress(batch *self) {
    const gm_observer *observer = &self->observer;
    if (observer->handler && !self->stopped && pthread_equal(pthread_self(), self->caller))
        self->stopped = observer->handler((size_t)self->done, (size_t)self->count, observer->user);
}

static void compile_and_store(int index, void *user) {
    batch *self = user;
    report_progress(self);
    gm_compilation *each = &self->compilations[index];
    const double start = gm_seconds();
    *each = (gm_compilation){.kernel = each->kernel};
    each->error.status = self->stopped ? gm_fail(&each->error, "compiling was stopped")
                                       : gm_builder_compile_kernel(self->builder, each->kernel,
                                                                   &each->binary, &each->error);
    if (each->error.status == GEMMILL_OK)
        each->cache_fault = gm_cache_write(&self->builder->cache, each->kernel, &each->binary);
    else
        each->binary = (gm_binary){0};
    each->seconds = gm_seconds() - start;
    self->done++;
}

void gm_builder_compile_all(gm_builder *builder, gm_compilation *compilations, int count,
                            gm_observer observer) {
    batch self = {builder, compilations, count, observer, .caller = pthread_self()};
    report_progress(&self);
    gm_parallel_for(count, compile_and_store, &self);
    report_progress(&self);
    for (int i = 0; i < count; i++)
        if (compilations[i].cache_fault)
            warn_of_cache(builder, compilations[i].cache_fault);
}

gemmill_status gm_builder_compile(gm_builder *builder, const gm_kernel *kernel, gm_binary *binary,
                                  gemmill_error *error) {
    gm_compilation only = {.kernel = kernel};
    gm_builder_compile_all(builder, &only, 1, (gm_observer){0});
    *binary = only.binary;
    if (only.error.status != GEMMILL_OK && error)
        *error = only.error;
    return only.error.status;
}

gemmill_status gm_builder_get(gm_builder *builder, const gm_kernel *kernel, gm_binary *binary,
                              bool *cached, gemmill_error *error) {
    *cached = gm_cache_read(&builder->cache, kernel, binary);
    return *cached ? GEMMILL_OK : gm_builder_compile(builder, kernel, binary, error);
}

typedef struct substitute {
    const gm_pins *pins;
    gm_kernel best;
    uint64_t variant;
    double microseconds; /* negative until there is a best */
    const gm_kernel *wanted;
} substitute;

/* The wanted config may be a tuned one, so it comes before the cost model's choice. */
static void consider(const gm_kernel *stored, const char *config, uint64_t variant, void *user) {
    substitute *self = user;
    gm_pins whole;
    if (gm_pins_parse(config, &whole, NULL) != GEMMILL_OK)
        return;
    gm_config pinned = whole.values;
    gm_pins_apply(self->pins, &pinned);
    gm_ranking ranking;
    if (!gm_config_equal(&pinned, &whole.values) ||
        gm_rank(&self->wanted->problem, &stored->gpu, &whole, &ranking, NULL) != GEMMILL_OK)
        return;
    const gm_candidate *found = &ranking.items[0];
    const double microseconds =
        gm_config_equal(&found->config, &self->wanted->config) ? 0 : found->microseconds;
    const gm_kernel other = {stored->problem, stored->gpu, found->config};
    if (gm_kernel_workspace_parts(&other) <= gm_kernel_workspace_parts(self->wanted) &&
        (self->microseconds < 0 || microseconds < self->microseconds)) {
        self->best = other;
        self->variant = variant;
        self->microseconds = microseconds;
    }
    free(ranking.items);
}

bool gm_builder_substitute(gm_builder *builder, const gm_pins *pins, gm_kernel *kernel,
                           gm_binary *binary) {
    /* A kernel that takes M at launch serves a fixed M too. */
    gm_kernel ranged = *kernel;
    ranged.problem.shape.axis[GM_M].ranged = true;
    if (gm_cache_read(&builder->cache, &ranged, binary)) {
        *kernel = ranged;
        return true;
    }
    substitute search = {.pins = pins, .microseconds = -1, .wanted = kernel};
    gm_cache_list(&builder->cache, kernel, consider, &search);
    if (!kernel->problem.shape.axis[GM_M].ranged)
        gm_cache_list(&builder->cache, &ranged, consider, &search);
    if (search.microseconds < 0 ||
        !gm_cache_read_variant(&builder->cache, &search.best, search.variant, binary))
        return false;
    *kernel = search.best;
    return true;
}
