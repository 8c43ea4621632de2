#include "cli/variants.h"

#include <stdlib.h>

#include "gen/core/composite.h"

enum { CHUNK = 512 };

/* A composite's pinned keys are for those of its stages that have configs. */
static gm_pins pins_for(const gm_request *request, const gm_named_shape *item,
                        const gm_problem *problem) {
    return item->origin.stage && !gm_has_configs_as_stage(problem) ? (gm_pins){0} : request->pins;
}

static gemmill_status select_one(gm_variants *self, gm_variant *variant, gemmill_error *error) {
    const gm_request *request = self->request;
    gm_problem problem;
    GM_TRY(gm_request_item_problem(request, variant->item,
                                   request->source.data ? &request->source_shape : &variant->shape,
                                   &problem, error));
    gm_pins pins = pins_for(request, variant->item, &problem);
    if (variant->listed)
        GM_TRY(gm_pins_parse(variant->listed->text, &pins, error));
    gm_selector selector = gm_request_selector(request);
    selector.pins = &pins;
    GM_TRY(gm_select(&selector, &problem, &variant->selection, error));
    variant->number = ++self->kernels;
    return GEMMILL_OK;
}

static gemmill_status select_plan(gm_variants *self, const gm_named_shape *item,
                                  gemmill_error *error) {
    gm_problem problem;
    GM_TRY(gm_request_item_problem(self->request, item, &item->shape, &problem, error));
    const gm_pins pins = pins_for(self->request, item, &problem);
    gm_selector selector = gm_request_selector(self->request);
    selector.pins = &pins;
    GM_TRY(gm_dispatch_select(&self->dispatch, &selector, &problem, error));
    self->numbers = calloc((size_t)self->dispatch.kernel_count, sizeof *self->numbers);
    return self->numbers ? GEMMILL_OK : gm_no_memory(error);
}

/* False once the present plan has no more, or if there is none. */
static bool next_of_plan(gm_variants *self, gm_variant *next) {
    const gm_dispatch *dispatch = &self->dispatch;
    while (self->numbers && self->position < 2 * dispatch->part_count) {
        const bool fallback = self->position >= dispatch->part_count;
        const gm_dispatch_part *part = &dispatch->parts[self->position++ % dispatch->part_count];
        const int kernel = fallback ? part->fallback : part->kernel;
        if (kernel == GM_NO_KERNEL)
            continue;
        const gm_named_shape *item = &self->request->shapes.items[self->shape - 1];
        const gm_selector selector = gm_request_selector(self->request);
        *next = (gm_variant){
            .item = item,
            .shape = item->shape,
            .selection = fallback ? gm_untuned_selection(&selector, &dispatch->kernels[kernel])
                                  : gm_dispatch_selection(dispatch, part),
            .repeated = self->numbers[kernel] > 0,
            .fallback = fallback};
        if (!next->repeated)
            self->numbers[kernel] = ++self->kernels;
        next->number = self->numbers[kernel];
        next->shape.axis[GM_M] = part->m;
        const gm_dispatch_part *end = dispatch->parts + dispatch->part_count;
        for (part++; fallback && part < end && part->fallback == kernel; part++, self->position++)
            next->shape.axis[GM_M].high = part->m.high;
        return true;
    }
    return false;
}

bool gm_variants_next(gm_variants *variants, gm_variant *next) {
    if (next_of_plan(variants, next))
        return true;
    gm_variants_free(variants);
    const gm_request *request = variants->request;
    const gm_config_list *configs = &request->configs;
    if (variants->shape == request->shapes.count)
        return false;
    const gm_named_shape *item = &request->shapes.items[variants->shape];
    *next = (gm_variant){.item = item,
                         .shape = item->shape,
                         .listed = configs->count ? &configs->items[variants->config] : NULL};
    if (++variants->config >= configs->count) {
        variants->config = 0;
        variants->shape++;
    }
    const bool single = variants->whole || next->listed || request->source.data;
    gemmill_error error;
    if ((single ? select_one(variants, next, &error) : select_plan(variants, item, &error)) ==
        GEMMILL_OK)
        return single || next_of_plan(variants, next);
    next->error = error;
    if (next->listed)
        gm_set_error(&next->error, error.status, "config on line %d: %s", next->listed->line,
                     error.message);
    return true;
}

void gm_variants_free(gm_variants *variants) {
    gm_dispatch_free(&variants->dispatch);
    free(variants->numbers);
    variants->numbers = NULL;
    variants->position = 0;
}

json_t *gm_variant_row(gm_job *job, const gm_variant *variant) {
    const bool exists = variant->error.status == GEMMILL_OK;
    job->name = variant->item->name;
    job->experts = variant->item->experts;
    json_t *row =
        gm_job_row(job, &variant->shape, exists ? &variant->selection.kernel.config : NULL);
    if (exists)
        gm_row_text(row, "chosen_by", gm_chooser_names[variant->selection.chooser]);
    else if (variant->listed)
        gm_row_text(row, "config", variant->listed->text);
    return row;
}

json_t *gm_variant_kernel_row(gm_job *job, const gm_variant *variant) {
    json_t *row = gm_variant_row(job, variant);
    gm_row_integer(row, "kernel", variant->number);
    gm_row_text(row, "workspace",
                variant->fallback                                           ? "absent"
                : gm_kernel_workspace_parts(&variant->selection.kernel) > 0 ? "needed"
                                                                            : "unused");
    return row;
}

void gm_variant_fail(gm_job *job, const gm_variant *variant, const gemmill_error *error) {
    gm_job_fail_row(job, gm_variant_row(job, variant), &variant->shape, gm_failure_name(error),
                    error);
}

typedef struct builder {
    gm_job *job;
    gm_variants variants;
    gm_pool pool;
    gm_build_task *task;
    void *user;
    gm_variant chunk[CHUNK];
    const gm_build *builds[CHUNK]; /* of each */
} builder;

static gemmill_status hand_over(builder *self, const gm_variant *variant, const gm_build *build,
                                gemmill_error *error) {
    if (gm_pool_await(&self->pool, build, error) == GEMMILL_OK)
        return self->task(self->job, variant, build, self->user, error);
    self->job->hopeless = gm_builder_can_compile(&self->pool.builder, error) != GEMMILL_OK;
    return GEMMILL_FAILED;
}

/* Fails only if the job is hopeless. */
static gemmill_status build_chunk(builder *self, size_t count, gemmill_error *error) {
    gm_job *job = self->job;
    gm_batch batch = {.builds = calloc(count, sizeof(gm_build)), .fills_cache = true};
    if (!batch.builds)
        return gm_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        const gm_variant *each = &self->chunk[i];
        if (each->error.status != GEMMILL_OK)
            continue;
        size_t first = each->repeated ? 0 : i;
        while (self->chunk[first].number != each->number)
            first++;
        self->builds[i] = first < i ? self->builds[first] : &batch.builds[batch.count];
        if (first == i)
            batch.builds[batch.count++] =
                (gm_build){.kernel = each->selection.kernel, .source = job->request->source.data};
    }
    gm_pool_add(&self->pool, &batch);
    for (size_t i = 0; i < count && !job->hopeless; i++) {
        const gm_variant *each = &self->chunk[i];
        if (each->error.status != GEMMILL_OK)
            gm_variant_fail(job, each, &each->error);
        else if (hand_over(self, each, self->builds[i], error) != GEMMILL_OK && !job->hopeless)
            gm_variant_fail(job, each, error);
    }
    gm_pool_free_batch(&self->pool, &batch);
    return job->hopeless ? error->status : GEMMILL_OK;
}

static gemmill_status build_all(builder *self, bool yields, gemmill_error *error) {
    GM_TRY(gm_pool_open(&self->pool, &self->job->request->gpu, yields, error));
    gm_builder_set_warning_handler(&self->pool.builder, gm_print_warning, NULL);
    for (;;) {
        size_t count = 0;
        while (count < CHUNK && gm_variants_next(&self->variants, &self->chunk[count]))
            count++;
        if (count == 0)
            return GEMMILL_OK;
        GM_TRY(build_chunk(self, count, error));
    }
}

gemmill_status gm_variants_build(gm_job *job, bool whole, bool yields, gm_build_task *task,
                                 void *user) {
    gemmill_error error;
    builder *self = calloc(1, sizeof *self);
    gemmill_status status = self ? GEMMILL_OK : gm_no_memory(&error);
    if (self) {
        self->job = job;
        self->variants = (gm_variants){.request = job->request, .whole = whole};
        self->task = task;
        self->user = user;
        status = build_all(self, yields, &error);
        gm_pool_close(&self->pool);
        gm_variants_free(&self->variants);
    }
    free(self);
    return status == GEMMILL_OK ? job->status : gm_complain(&error);
}
