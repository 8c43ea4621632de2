#include "harness/neighbour.h"

#include "harness/loose_module.h"

enum { VALUES = 4096, THREADS = 128, THREAD_VALUES = 4 };

const char gm_neighbour_source[] =
    "extern \"C\" __global__ void neighbour(float4 *values) {\n"
    "    float4 &four = values[blockIdx.x * 128 + threadIdx.x];\n"
    "    four = make_float4(four.x + 1, four.y + 1, four.z + 1, four.w + 1);\n"
    "}\n";

gemmill_status gm_neighbour_open(gm_neighbour *neighbour, gemmill_context *context,
                                 gemmill_error *error) {
    const gm_backend *backend = context->backend;
    const size_t bytes = VALUES * sizeof(float);
    *neighbour = (gm_neighbour){.context = context};
    neighbour->module.launch =
        (gm_launch){.step_count = 1,
                    .steps = {{.kernel = "neighbour", .threads = THREADS, .cluster_blocks = 1}}};
    GM_TRY(backend->allocate(context->device, bytes, &neighbour->values, error));
    gemmill_status status = backend->fill(context->device, neighbour->values, 0, bytes, error);
    if (status == GEMMILL_OK)
        status = gm_loose_module_load(&neighbour->module, context, gm_neighbour_source, error);
    if (status != GEMMILL_OK)
        backend->release(context->device, neighbour->values);
    return status;
}

void gm_neighbour_close(gm_neighbour *neighbour) {
    if (!neighbour->module.handle)
        return;
    neighbour->context->backend->release(neighbour->context->device, neighbour->values);
    gm_loose_module_unload(&neighbour->module, neighbour->context);
}

typedef struct pair {
    gm_enqueue *enqueue;
    void *user;
    const gm_neighbour *neighbour;
} pair;

static gemmill_status enqueue_pair(void *stream, int index, void *user, gemmill_error *error) {
    const pair *self = user;
    GM_TRY(self->enqueue(stream, index, self->user, error));
    const gemmill_context *context = self->neighbour->context;
    const gm_module *module = &self->neighbour->module;
    uint64_t values = self->neighbour->values;
    return context->backend->launch(context->device, module->functions[0], module->launch.steps,
                                    VALUES / THREAD_VALUES / THREADS, (void *[]){&values}, stream,
                                    error);
}

gemmill_status gm_graph_record_with(const gm_neighbour *neighbour, const gemmill_context *context,
                                    gm_enqueue *enqueue, void *user, int count, void **graph,
                                    gemmill_error *error) {
    pair both = {enqueue, user, neighbour};
    return neighbour ? gm_graph_record(context, enqueue_pair, &both, count, graph, error)
                     : gm_graph_record(context, enqueue, user, count, graph, error);
}
