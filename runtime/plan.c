#include "runtime/plan.h"

#include <stdlib.h>

#include "gen/operations.h"
#include "runtime/dispatch.h"

/* `choosing` is how many seconds it took to select the kernels. */
static void list_parts(gemmill_plan *plan, const gm_dispatch *dispatch, const gm_loaded *loaded,
                       double choosing) {
    plan->part_count = dispatch->part_count;
    for (int i = 0; i < dispatch->part_count; i++) {
        const gm_dispatch_part *part = &dispatch->parts[i];
        const gm_loaded *own = &loaded[part->kernel];
        plan->parts[i] = (gm_plan_part){
            .m = part->m,
            .module = own->module,
            .fallback = part->fallback == GM_NO_KERNEL ? NULL : loaded[part->fallback].module,
            .chooser = part->chooser,
            .origin = own->origin,
            .seconds = choosing / dispatch->kernel_count + own->seconds};
    }
}

/* Lowers `max_cluster` if the calling thread's context cannot hold some kernel's clusters. */
static gemmill_status fill_parts(gemmill_plan *plan, const gm_selector *selector, int *max_cluster,
                                 gemmill_error *error) {
    const double start = gm_seconds();
    gm_dispatch dispatch;
    gemmill_status status = gm_dispatch_select(&dispatch, selector, &plan->problem, error);
    const double choosing = gm_seconds() - start;
    gm_loaded *loaded = NULL;
    if (status == GEMMILL_OK) {
        free(plan->parts);
        plan->parts = calloc((size_t)dispatch.part_count, sizeof *plan->parts);
        loaded = calloc((size_t)dispatch.kernel_count, sizeof *loaded);
        status = plan->parts && loaded
                     ? gm_context_modules(plan->context, dispatch.kernels, dispatch.kernel_count,
                                          selector->pins, (gm_observer){0}, loaded, error)
                     : gm_no_memory(error);
    }
    for (int i = 0; status == GEMMILL_OK && i < dispatch.kernel_count; i++)
        status = gm_module_admit(plan->context, loaded[i].module, max_cluster, error);
    if (status == GEMMILL_OK)
        list_parts(plan, &dispatch, loaded, choosing);
    free(loaded);
    gm_dispatch_free(&dispatch);
    return status;
}

static gemmill_status fill_plan(gemmill_plan *plan, const gm_problem *problem, const char *config,
                                gemmill_error *error) {
    gm_pins pins;
    gm_gpu gpu = gm_context_gpu(plan->context);
    plan->problem = gm_problem_on(problem, &gpu);
    plan->text = gm_problem_text(&plan->problem);
    plan->tensors = gm_problem_tensors(&plan->problem);
    GM_TRY(gm_pins_parse(config, &pins, error));
    if (problem->operation->stages)
        return gm_stage_plans_create(plan->context, &plan->problem, config, &plan->stages, error);
    gm_selector selector = gm_context_selector(plan->context, &pins);
    selector.gpu = &gpu;
    /* A green context may hold only small clusters, which the driver tells of a loaded kernel. Then
     * the choice is made again, with no warning of the tuning entries that this rules out. */
    for (int assumed = 0; assumed != gpu.max_cluster; selector.warn = NULL) {
        assumed = gpu.max_cluster;
        GM_TRY(fill_parts(plan, &selector, &gpu.max_cluster, error));
    }
    return GEMMILL_OK;
}

gemmill_status gemmill_plan_create(gemmill_context *context, const char *problem,
                                   const char *config, gemmill_plan **plan, gemmill_error *error) {
    if (plan)
        *plan = NULL;
    if (!context || !plan)
        return gm_invalid(error, "gemmill_plan_create needs a context and a place for the plan");
    gm_problem parsed;
    GM_TRY(gm_problem_parse(problem, &parsed, error));
    return gm_plan_create(context, &parsed, config, plan, error);
}

gemmill_status gm_plan_create(gemmill_context *context, const gm_problem *problem,
                              const char *config, gemmill_plan **plan, gemmill_error *error) {
    *plan = NULL;
    gemmill_plan *self = calloc(1, sizeof *self);
    if (!self)
        return gm_no_memory(error);
    self->context = context;
    /* Attempts that fail on the way to success must not reach the caller's error. */
    gemmill_error attempt;
    const gemmill_status status = fill_plan(self, problem, config, &attempt);
    if (status == GEMMILL_OK) {
        *plan = self;
        return status;
    }
    if (error)
        *error = attempt;
    gemmill_plan_destroy(self);
    return status;
}

gemmill_plan gm_plan_of_module(gemmill_context *context, const gm_kernel *kernel,
                               const gm_module *module, gm_plan_part *part) {
    const gm_problem problem = gm_problem_on(&kernel->problem, &kernel->gpu);
    *part = (gm_plan_part){.m = problem.shape.axis[GM_M], .module = module};
    return (gemmill_plan){.context = context,
                          .problem = problem,
                          .text = gm_problem_text(&problem),
                          .tensors = gm_problem_tensors(&problem),
                          .part_count = 1,
                          .parts = part};
}

void gemmill_plan_destroy(gemmill_plan *plan) {
    if (!plan)
        return;
    gm_stage_plans_destroy(plan->stages);
    free(plan->parts);
    free(plan);
}

const char *gemmill_plan_problem(const gemmill_plan *plan) {
    return plan ? plan->text.text : "";
}

const gm_plan_part *gm_plan_part_for(const gemmill_plan *plan, int64_t m) {
    if (plan->stages) {
        const gm_composite *composite = &plan->stages->composite;
        m *= composite->stages[composite->main].m_times;
        plan = plan->stages->plans[composite->main];
    }
    int low = 0;
    for (int high = plan->part_count - 1; low < high;) {
        const int middle = (low + high) / 2;
        if (m > plan->parts[middle].m.high)
            low = middle + 1;
        else
            high = middle;
    }
    return &plan->parts[low];
}

static gemmill_status resolve(const gemmill_plan *plan, const int64_t *extents, size_t count,
                              gm_size *size, gemmill_error *error) {
    if (!plan)
        return gm_invalid(error, "the plan is NULL");
    GM_TRY(gm_size_resolve(&plan->problem, extents, count, size, error));
    return plan->stages
               ? gm_check_stage_sizes(&plan->problem, &plan->stages->composite, *size, error)
               : GEMMILL_OK;
}

gemmill_status gemmill_plan_config(const gemmill_plan *plan, const int64_t *extents,
                                   size_t extent_count, const char **config, gemmill_error *error) {
    gm_size size;
    GM_TRY(resolve(plan, extents, extent_count, &size, error));
    if (!config)
        return gm_invalid(error, "gemmill_plan_config needs a place for the config");
    *config = gm_plan_part_for(plan, size.axis[GM_M])->module->config_text.text;
    return GEMMILL_OK;
}

/* The last is the workspace. */
size_t gemmill_plan_buffer_count(const gemmill_plan *plan) {
    return plan ? (size_t)plan->tensors.count + 1 : 0;
}

int64_t gm_plan_workspace_bytes(const gemmill_plan *plan, gm_size size) {
    const int64_t m = size.axis[GM_M];
    int64_t most = 0;
    for (int i = 0; i < plan->part_count && plan->parts[i].m.low <= m; i++) {
        size.axis[GM_M] = gm_min(m, plan->parts[i].m.high);
        most =
            gm_max(most, gm_workspace_at(&plan->parts[i].module->launch.workspace, size).columns);
    }
    return most;
}

static gm_buffer workspace_at(const gemmill_plan *plan, gm_size size) {
    return gm_workspace_of(plan->stages ? gm_stages_workspace_bytes(plan->stages, size)
                                        : gm_plan_workspace_bytes(plan, size));
}

gemmill_status gemmill_plan_buffer(const gemmill_plan *plan, const int64_t *extents,
                                   size_t extent_count, size_t index, gemmill_buffer_info *info,
                                   gemmill_error *error) {
    gm_size size;
    GM_TRY(resolve(plan, extents, extent_count, &size, error));
    const size_t count = gemmill_plan_buffer_count(plan);
    if (index >= count)
        return gm_invalid(error, "there is no buffer %zu: the plan has %zu, numbered from 0", index,
                          count);
    if (!info)
        return gm_invalid(error, "gemmill_plan_buffer needs a place for the description");
    const gm_tensor *tensor = index + 1 < count ? &plan->tensors.items[index] : NULL;
    const gm_buffer buffer = tensor ? gm_tensor_at(tensor, size) : workspace_at(plan, size);
    *info = (gemmill_buffer_info){
        .name = gm_buffer_name(&plan->problem, tensor ? tensor->id : GM_WORKSPACE),
        .element = buffer.element->name,
        .rows = buffer.rows,
        .columns = buffer.columns,
        .row_stride = buffer.row_stride,
        .bytes = gm_buffer_bytes(&buffer),
        .alignment = buffer.alignment,
        .written = buffer.written,
        .tag = buffer.tag};
    return GEMMILL_OK;
}

gemmill_status gm_plan_bind(const gemmill_plan *plan, const int64_t *extents, size_t extent_count,
                            const gemmill_buffer *buffers, size_t buffer_count,
                            const gm_module **module, gm_operands *operands, gemmill_error *error) {
    gm_size size;
    GM_TRY(resolve(plan, extents, extent_count, &size, error));
    *module = NULL;
    if (!plan->stages) {
        const gm_plan_part *part = gm_plan_part_for(plan, size.axis[GM_M]);
        *module = part->fallback && !gm_gives_workspace(buffers, buffer_count) ? part->fallback
                                                                               : part->module;
    }
    const gm_buffer workspace =
        *module ? gm_workspace_at(&(*module)->launch.workspace, size) : workspace_at(plan, size);
    return gm_operands_bind(&plan->problem, &plan->tensors, workspace.columns, size, buffers,
                            buffer_count, operands, error);
}

gemmill_status gemmill_launch(const gemmill_plan *plan, const int64_t *extents, size_t extent_count,
                              const gemmill_buffer *buffers, size_t buffer_count, void *stream,
                              gemmill_error *error) {
    const gm_module *module;
    gm_operands operands;
    GM_TRY(gm_plan_bind(plan, extents, extent_count, buffers, buffer_count, &module, &operands,
                        error));
    const gemmill_context *context = plan->context;
    gm_entry entry;
    GM_TRY(context->backend->enter(context->device, &entry, error));
    const gemmill_status status =
        module ? gm_module_launch(context, module, &operands, stream, error)
               : gm_stages_launch(plan->stages, plan->stages->composite.count, &operands, stream,
                                  error);
    context->backend->leave(context->device, entry);
    return status;
}
