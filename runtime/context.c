#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

gemmill_status gm_context_options(const char *options, const char *device_key, gm_value *device,
                                  gm_sharing *sharing, gemmill_error *error) {
    enum { DEVICE, SMS, DEPENDENT_LAUNCH, KEYS };
    const char *const keys[KEYS] = {device_key, "sms", "dependent-launch"};
    gm_value values[KEYS];
    GM_TRY(gm_parse_pairs("options", options, keys, KEYS, values, error));
    *device = values[DEVICE];
    *sharing = (gm_sharing){.sms = INT_MAX, .dependent_launch = true};
    if (*values[SMS].text)
        GM_TRY(gm_parse_count(keys[SMS], values[SMS].text, 1, INT_MAX, &sharing->sms, error));
    if (*values[DEPENDENT_LAUNCH].text)
        GM_TRY(gm_parse_flag(keys[DEPENDENT_LAUNCH], values[DEPENDENT_LAUNCH].text,
                             &sharing->dependent_launch, error));
    return GEMMILL_OK;
}

void gm_context_share(gemmill_context *context, gm_sharing sharing) {
    context->gpu = gm_gpu_part(&context->gpu, sharing.sms);
    context->dependent_launch = sharing.dependent_launch;
}

gemmill_status gm_context_open(const gm_backend *backend, int index, gemmill_context **context,
                               gemmill_error *error) {
    gemmill_context *self = malloc(sizeof *self);
    if (!self)
        return gm_no_memory(error);
    *self = (gemmill_context){
        .backend = backend, .dependent_launch = true, .lock = PTHREAD_MUTEX_INITIALIZER};
    gemmill_status status = gm_builder_open(&self->builder, backend, error);
    if (status == GEMMILL_OK)
        status = backend->open_device(index, &self->device, &self->identity, &self->gpu, error);
    self->builder.arch = self->gpu.arch;
    if (status == GEMMILL_OK)
        *context = self;
    else
        gemmill_close(self);
    return status;
}

gemmill_status gemmill_open(const char *options, gemmill_context **context, gemmill_error *error) {
    if (!context)
        return gm_invalid(error, "gemmill_open needs a place for the context");
    *context = NULL;
    int index;
    const gm_backend *backend;
    gm_value device;
    gm_sharing sharing;
    GM_TRY(gm_context_options(options, "device", &device, &sharing, error));
    GM_TRY(gm_parse_count("device", *device.text ? device.text : "0", 0, INT_MAX, &index, error));
    GM_TRY(gm_backend_find(&backend, error));
    GM_TRY(gm_context_open(backend, index, context, error));
    gm_context_share(*context, sharing);
    return GEMMILL_OK;
}

void gemmill_close(gemmill_context *context) {
    if (!context)
        return;
    const gm_backend *backend = context->backend;
    gm_entry entry = 0;
    const bool entered =
        context->device && backend->enter(context->device, &entry, NULL) == GEMMILL_OK;
    while (context->modules) {
        gm_module *module = context->modules;
        context->modules = module->next;
        if (entered)
            backend->unload(context->device, module->handle);
        free(module);
    }
    if (entered)
        backend->leave(context->device, entry);
    if (context->device)
        backend->close_device(context->device);
    gm_builder_close(&context->builder);
    gm_tuning_free(&context->own_tuning);
    pthread_mutex_destroy(&context->lock);
    free(context);
}

void gemmill_set_warning_handler(gemmill_context *context, gemmill_warning_handler *handler,
                                 void *user) {
    if (context)
        gm_builder_set_warning_handler(&context->builder, handler, user);
}

int gemmill_sm_limit(const gemmill_context *context, void *stream) {
    if (!context || !context->backend->sm_limit)
        return 0;
    const int sms = context->backend->sm_limit(context->device, stream);
    return sms < context->gpu.sms ? sms : 0;
}

const char *gemmill_context_gpu(const gemmill_context *context) {
    return context ? context->gpu.nearest : NULL;
}

gm_gpu gm_context_gpu(const gemmill_context *context) {
    const int sms = gemmill_sm_limit(context, NULL);
    return sms ? gm_gpu_part(&context->gpu, sms) : context->gpu;
}

void gm_context_use_tuning(gemmill_context *context, const gm_tuning *tuning) {
    context->has_tuning = true;
    context->tuning = tuning;
}

gm_selector gm_context_selector(gemmill_context *context, const gm_pins *pins) {
    gemmill_error damage = {0};
    pthread_mutex_lock(&context->lock);
    if (!context->has_tuning) {
        gm_tuning_open(&context->own_tuning, NULL, &damage);
        gm_context_use_tuning(context, &context->own_tuning);
    }
    pthread_mutex_unlock(&context->lock);
    if (damage.status != GEMMILL_OK)
        gm_builder_warn(damage.message, &context->builder);
    return (gm_selector){context->tuning, &context->gpu, pins, gm_builder_warn, &context->builder};
}

/* Needs the lock. */
static gm_module *find_loaded(const gemmill_context *context, const gm_cache_key *key, int sms) {
    gm_module *module = context->modules;
    while (module && (module->sms != sms || strcmp(module->key.text, key->text) != 0))
        module = module->next;
    return module;
}

/* GPUs of one model differ in which SMs are disabled. A persistent grid of more clusters than this
 * one runs at once would take a second wave. The results do not depend on the grid. */
static gemmill_status fit_grids(const gemmill_context *context, gm_module *module,
                                gemmill_error *error) {
    for (int i = 0; i < module->launch.step_count && context->backend->resident_clusters; i++) {
        gm_step *step = &module->launch.steps[i];
        if (step->cluster_blocks == 1 || step->max_clusters == 0)
            continue;
        int resident;
        GM_TRY(context->backend->resident_clusters(context->device, module->functions[i], step,
                                                   &resident, error));
        step->max_clusters = (int)gm_min(step->max_clusters, gm_max(1, resident));
    }
    return GEMMILL_OK;
}

static gemmill_status load_entered(const gemmill_context *context, const gm_binary *binary,
                                   gm_module *module, gemmill_error *error) {
    GM_TRY(context->backend->load(context->device, binary, &module->launch, &module->handle,
                                  module->functions, error));
    const gemmill_status status = fit_grids(context, module, error);
    if (status != GEMMILL_OK)
        context->backend->unload(context->device, module->handle);
    return status;
}

/* Needs the lock. */
static gemmill_status add_module(gemmill_context *context, const gm_kernel *kernel,
                                 const gm_cache_key *key, const gm_binary *binary,
                                 gemmill_error *error) {
    gm_module *module = malloc(sizeof *module);
    if (!module)
        return gm_no_memory(error);
    *module = (gm_module){.next = context->modules,
                          .key = *key,
                          .sms = kernel->gpu.sms,
                          .config = kernel->config,
                          .config_text = gm_config_text(&kernel->config),
                          .report = *binary};
    module->report.image = (gm_text){0};
    gm_entry entry;
    gemmill_status status = gm_kernel_launch(kernel, &module->launch, error);
    /* The source stays the same: a kernel that starts late finds that its wait is over. */
    for (int i = 0; status == GEMMILL_OK && i < module->launch.step_count; i++)
        module->launch.steps[i].dependent_launch &= context->dependent_launch;
    if (status == GEMMILL_OK)
        status = context->backend->enter(context->device, &entry, error);
    if (status == GEMMILL_OK) {
        status = load_entered(context, binary, module, error);
        context->backend->leave(context->device, entry);
    }
    if (status == GEMMILL_OK)
        context->modules = module;
    else
        free(module);
    return status;
}

/* Frees the image. Another thread may have loaded the same kernel meanwhile. */
static gemmill_status load(gemmill_context *context, const gm_kernel *kernel, gm_binary *binary,
                           const gm_module **module, gemmill_error *error) {
    gm_cache_key key;
    gemmill_status status = gm_cache_key_of(&context->builder.cache, kernel, &key, error);
    if (status == GEMMILL_OK) {
        pthread_mutex_lock(&context->lock);
        if (!find_loaded(context, &key, kernel->gpu.sms))
            status = add_module(context, kernel, &key, binary, error);
        *module = find_loaded(context, &key, kernel->gpu.sms);
        pthread_mutex_unlock(&context->lock);
    }
    gm_text_free(&binary->image);
    return status;
}

/* Succeeds with no module if the kernel is to be compiled. */
static gemmill_status find_module(gemmill_context *context, const gm_kernel *kernel,
                                  const gm_pins *pins, gm_loaded *loaded, gemmill_error *error) {
    *loaded = (gm_loaded){.origin = GM_LOADED_ALREADY};
    gm_cache_key key;
    GM_TRY(gm_cache_key_of(&context->builder.cache, kernel, &key, error));
    pthread_mutex_lock(&context->lock);
    loaded->module = find_loaded(context, &key, kernel->gpu.sms);
    pthread_mutex_unlock(&context->lock);
    if (loaded->module)
        return GEMMILL_OK;

    /* An entry that the driver refuses, such as a newer compiler's, is compiled again. */
    loaded->origin = GM_FROM_CACHE;
    gm_builder *builder = &context->builder;
    gm_binary binary;
    const bool cached = gm_cache_read(&builder->cache, kernel, &binary);
    if (cached && load(context, kernel, &binary, &loaded->module, error) == GEMMILL_OK)
        return GEMMILL_OK;
    if (gm_builder_can_compile(builder, cached ? NULL : error) != GEMMILL_OK) {
        gm_kernel other = *kernel;
        if (cached || !gm_builder_substitute(builder, pins, &other, &binary))
            return GEMMILL_FAILED;
        return load(context, &other, &binary, &loaded->module, error);
    }
    *loaded = (gm_loaded){.origin = GM_COMPILED};
    return GEMMILL_OK;
}

/* On the calling thread, whose CUDA context is the one to load into. */
static gemmill_status load_compiled(gemmill_context *context, gm_compilation *compiled,
                                    gm_loaded *loaded, gemmill_error *error) {
    if (compiled->error.status != GEMMILL_OK) {
        gm_set_error(error, compiled->error.status, "%s", compiled->error.message);
        return compiled->error.status;
    }
    const double start = gm_seconds();
    GM_TRY(load(context, compiled->kernel, &compiled->binary, &loaded->module, error));
    loaded->seconds += compiled->seconds + gm_seconds() - start;
    return GEMMILL_OK;
}

gemmill_status gm_context_modules(gemmill_context *context, const gm_kernel *kernels, int count,
                                  const gm_pins *pins, gm_observer observer, gm_loaded *loaded,
                                  gemmill_error *error) {
    int missing = 0;
    for (int i = 0; i < count; i++) {
        const double start = gm_seconds();
        GM_TRY(find_module(context, &kernels[i], pins, &loaded[i], error));
        loaded[i].seconds = gm_seconds() - start;
        missing += !loaded[i].module;
    }
    if (missing == 0)
        return GEMMILL_OK;
    gm_compilation *compilations = calloc((size_t)missing, sizeof *compilations);
    if (!compilations)
        return gm_no_memory(error);
    for (int i = 0, next = 0; i < count; i++)
        if (!loaded[i].module)
            compilations[next++].kernel = &kernels[i];
    gm_builder_compile_all(&context->builder, compilations, missing, observer);
    gemmill_status status = GEMMILL_OK;
    for (gm_compilation *each = compilations; each < compilations + missing; each++) {
        if (status == GEMMILL_OK)
            status = load_compiled(context, each, &loaded[each->kernel - kernels], error);
        gm_text_free(&each->binary.image);
    }
    free(compilations);
    return status;
}

gemmill_status gm_module_admit(const gemmill_context *context, const gm_module *module,
                               int *max_cluster, gemmill_error *error) {
    const gm_backend *backend = context->backend;
    for (int i = 0; i < module->launch.step_count && backend->admit; i++) {
        const gm_step *step = &module->launch.steps[i];
        gm_entry entry;
        int blocks;
        GM_TRY(backend->enter(context->device, &entry, error));
        const gemmill_status status =
            backend->admit(context->device, module->functions[i], step, &blocks, error);
        backend->leave(context->device, entry);
        GM_TRY(status);
        if (blocks < step->cluster_blocks)
            *max_cluster = (int)gm_min(*max_cluster, blocks);
    }
    return GEMMILL_OK;
}
