/* gemmill_prepare: the kernels of many plans, as one batch of work for all the cores. */
#include <stdlib.h>
#include <string.h>

#include "gen/core/composite.h"
#include "gen/operations.h"
#include "runtime/context.h"
#include "runtime/dispatch.h"
#include "runtime/parallel.h"

/* A problem that has kernels of its own: one that was given, or a stage of one. */
typedef struct member {
    gm_problem problem;
    gm_dispatch dispatch;
    gemmill_error error; /* its status is GEMMILL_OK on success */
} member;

typedef struct preparation {
    gm_selector selector;
    member *members;
    int member_count;
    gm_kernel *kernels; /* no two have the same key */
    gm_cache_key *keys;
    int kernel_count;
} preparation;

static gemmill_status add_member(preparation *self, const gm_problem *problem,
                                 gemmill_error *error) {
    member *members = gm_grow(self->members, (size_t)self->member_count, sizeof *members);
    if (!members)
        return gm_no_memory(error);
    self->members = members;
    members[self->member_count++] = (member){.problem = gm_problem_on(problem, self->selector.gpu)};
    return GEMMILL_OK;
}

static gemmill_status add_problem(preparation *self, const char *text, gemmill_error *error) {
    gm_problem problem;
    GM_TRY(gm_problem_parse(text, &problem, error));
    if (!problem.operation->stages)
        return add_member(self, &problem, error);
    problem = gm_problem_on(&problem, self->selector.gpu);
    gm_composite composite;
    gm_composite_of(&problem, &composite);
    for (int i = 0; i < composite.count; i++)
        GM_TRY(add_member(self, &composite.stages[i].problem, error));
    return GEMMILL_OK;
}

static void choose_kernels(int index, void *user) {
    const preparation *self = user;
    member *each = &self->members[index];
    each->error.status =
        gm_dispatch_select(&each->dispatch, &self->selector, &each->problem, &each->error);
}

static gemmill_status add_kernel(preparation *self, const gm_cache *cache, const gm_kernel *kernel,
                                 gemmill_error *error) {
    gm_cache_key *key = &self->keys[self->kernel_count];
    GM_TRY(gm_cache_key_of(cache, kernel, key, error));
    for (const gm_cache_key *known = self->keys; known < key; known++)
        if (strcmp(known->text, key->text) == 0)
            return GEMMILL_OK;
    self->kernels[self->kernel_count++] = *kernel;
    return GEMMILL_OK;
}

static gemmill_status list_kernels(preparation *self, const gm_cache *cache, gemmill_error *error) {
    const member *end = self->members + self->member_count;
    size_t most = 1;
    for (const member *each = self->members; each < end; each++) {
        if (each->error.status != GEMMILL_OK) {
            *error = each->error;
            return gm_about(error->status, error, "%.400s", gm_problem_text(&each->problem).text);
        }
        most += (size_t)each->dispatch.kernel_count;
    }
    self->kernels = calloc(most, sizeof *self->kernels);
    self->keys = calloc(most, sizeof *self->keys);
    if (!self->kernels || !self->keys)
        return gm_no_memory(error);
    for (const member *each = self->members; each < end; each++)
        for (int i = 0; i < each->dispatch.kernel_count; i++)
            GM_TRY(add_kernel(self, cache, &each->dispatch.kernels[i], error));
    return GEMMILL_OK;
}

static gemmill_status prepare(preparation *self, gemmill_context *context,
                              const char *const *problems, size_t count, gm_observer observer,
                              gemmill_error *error) {
    for (size_t i = 0; i < count; i++)
        GM_TRY(gm_about(add_problem(self, problems[i], error), error, "problem %zu", i));
    gm_parallel_for(self->member_count, choose_kernels, self);
    GM_TRY(list_kernels(self, &context->builder.cache, error));
    gm_loaded *loaded = calloc((size_t)self->kernel_count + 1, sizeof *loaded);
    if (!loaded)
        return gm_no_memory(error);
    const gemmill_status status = gm_context_modules(context, self->kernels, self->kernel_count,
                                                     self->selector.pins, observer, loaded, error);
    free(loaded);
    return status;
}

gemmill_status gemmill_prepare(gemmill_context *context, const char *const *problems, size_t count,
                               gemmill_progress_handler *handler, void *user,
                               gemmill_error *error) {
    if (!context || (count > 0 && !problems))
        return gm_invalid(error, "gemmill_prepare needs a context and the problems");
    const gm_pins none = {0};
    const gm_gpu gpu = gm_context_gpu(context);
    preparation self = {.selector = gm_context_selector(context, &none)};
    self.selector.gpu = &gpu;
    self.selector.warn = NULL; /* each plan will give its own warnings */
    gemmill_error attempt;
    const gemmill_status status =
        prepare(&self, context, problems, count, (gm_observer){handler, user}, &attempt);
    if (status != GEMMILL_OK && error)
        *error = attempt;
    for (int i = 0; i < self.member_count; i++)
        gm_dispatch_free(&self.members[i].dispatch);
    free(self.members);
    free(self.kernels);
    free(self.keys);
    return status;
}
