#include "harness/layer/run.h"

#include <stdlib.h>
#include <string.h>

#include "harness/emulator/emulator.h"
#include "harness/timer.h"
#include "reference/element.h"

static const gm_timing kernel_timing = {.rounds = 7, .graph_seconds = 4e-3};

static gemmill_status upload_input(const gm_layer_run *run, const gm_layer *layer, gm_port port,
                                   gemmill_error *error) {
    const gm_layer_matrix *matrix = &run->program.ports[port];
    const size_t bytes = gm_buffer_bytes(&matrix->codes);
    uint16_t *codes = malloc(bytes);
    if (!codes)
        return gm_no_memory(error);
    memset(codes, GM_POISON, bytes);
    gm_input_fill(layer, port, matrix, matrix->rows, codes, NULL);
    const gemmill_status status = run->context->backend->upload(
        run->context->device, run->memory + matrix->codes.address, codes, bytes, error);
    free(codes);
    return status;
}

/* With no history yet, the first step's scales are 1. */
static gemmill_status upload_states(const gm_layer_run *run, gemmill_error *error) {
    const gm_buffer *buffer = &run->program.states;
    gm_delayed_state states[GM_MAX_DELAYED];
    for (int i = 0; i < buffer->rows; i++)
        states[i] =
            (gm_delayed_state){.scale = 1, .largest = (float)gm_largest(run->program.delayed[i])};
    return run->context->backend->upload(run->context->device, run->memory + buffer->address,
                                         states, gm_buffer_bytes(buffer), error);
}

static gemmill_status open_node(gm_layer_run *run, const gm_testbed *testbed, const gm_call *call,
                                gm_layer_node *node, gemmill_error *error) {
    node->call = call;
    gm_trial *trial = &node->trial;
    *trial = (gm_trial){.context = run->context,
                        .dataset.problem = call->problem,
                        .copies = run->copies,
                        .arena = run->memory,
                        .copy_bytes = (size_t)run->program.bytes};
    trial->dataset.operands.size = gm_call_size(call);
    for (int id = 0; id < GM_BUFFERS; id++) {
        trial->dataset.operands.buffers[id] = call->buffers[id];
        trial->block_at[id] = call->buffers[id].address;
    }
    if (call->runner == GM_BY_PLAN)
        return gm_plan_create(run->context, &call->problem, NULL, &node->plan, error);
    if (call->runner == GM_BY_PEER)
        return gm_matmul_open(&node->matmul, testbed->peer, trial, false, error);
    node->auxiliary =
        call->runner == GM_BY_TRANSPOSE ? &run->auxiliary.transpose : &run->auxiliary.rescale;
    return gm_auxiliary_open(&run->auxiliary, run->context, error);
}

static gemmill_status blame(const gm_call *call, gemmill_status status, gemmill_error *error) {
    return gm_about(status, error, "%s", call->name);
}

gemmill_status gm_layer_run_open(gm_layer_run *run, const gm_testbed *testbed,
                                 const gm_layer *layer, gemmill_error *error) {
    const gm_program *program = &run->program;
    run->context = testbed->context;
    GM_TRY(run->context->backend->allocate(
        run->context->device, (size_t)program->bytes * (size_t)run->copies, &run->memory, error));
    for (gm_port port = 0; port < GM_PORT_Y; port++)
        if (gm_has_port(program, port))
            GM_TRY(upload_input(run, layer, port, error));
    if (program->states.element)
        GM_TRY(upload_states(run, error));
    for (int i = 0; i < program->call_count; i++)
        GM_TRY(blame(&program->calls[i],
                     open_node(run, testbed, &program->calls[i], &run->nodes[i], error), error));
    return GEMMILL_OK;
}

void gm_layer_run_close(gm_layer_run *run) {
    if (!run->context)
        return;
    for (int i = 0; i < run->program.call_count; i++) {
        gemmill_plan_destroy(run->nodes[i].plan);
        gm_matmul_close(&run->nodes[i].matmul);
    }
    gm_auxiliary_close(&run->auxiliary, run->context);
    run->context->backend->release(run->context->device, run->memory);
    run->context = NULL;
}

/* A node, with a plan that may be a part of its own. */
typedef struct launcher {
    const gm_layer_node *node;
    const gemmill_plan *plan;
} launcher;

static gemmill_status enqueue_call(void *stream, int index, void *user, gemmill_error *error) {
    const launcher *self = user;
    const gm_layer_node *node = self->node;
    if (node->matmul.peer)
        return gm_matmul_enqueue(stream, index, (void *)&node->matmul, error);
    const gm_operands operands = gm_trial_operands(&node->trial, index);
    return node->auxiliary
               ? gm_module_launch(node->trial.context, node->auxiliary, &operands, stream, error)
               : gm_plan_launch_on(self->plan, &operands, stream, error);
}

gemmill_status gm_layer_step_enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const gm_layer_run *run = user;
    for (const gm_layer_node *each = run->nodes; each < run->nodes + run->program.call_count;
         each++)
        if (each->call->pass != GM_AHEAD)
            GM_TRY(enqueue_call(stream, index, &(launcher){each, each->plan}, error));
    return GEMMILL_OK;
}

static gemmill_status run_node(const gm_layer_node *node, gemmill_error *error) {
    const gemmill_context *context = node->trial.context;
    const gm_operands operands = gm_trial_operands(&node->trial, 0);
    for (const gm_buffer *buffer = operands.buffers; buffer < operands.buffers + GM_BUFFERS;
         buffer++)
        if (buffer->written && gm_buffer_bytes(buffer) > 0 && node->call->runner != GM_BY_RESCALE)
            GM_TRY(context->backend->fill(context->device, buffer->address, GM_POISON,
                                          gm_buffer_bytes(buffer), error));
    if (context->backend == &gm_emulator_backend)
        gm_emulator_confine(context->device, &operands);
    GM_TRY(enqueue_call(NULL, 0, &(launcher){node, node->plan}, error));
    return context->backend->synchronize(context->device, error);
}

gemmill_status gm_layer_run_once(const gm_layer_run *run, gemmill_error *error) {
    for (const gm_layer_node *each = run->nodes; each < run->nodes + run->program.call_count;
         each++)
        GM_TRY(blame(each->call, run_node(each, error), error));
    return gm_trial_repeat_first_copy(&run->nodes[0].trial, error);
}

/* The reduction of a split K is timed with its GEMM, which is the last kernel that is counted. */
static gm_module steps_from(const gm_module *module, int first) {
    gm_module rest = *module;
    rest.launch.step_count -= first;
    for (int i = 0; i < rest.launch.step_count; i++) {
        rest.launch.steps[i] = module->launch.steps[first + i];
        rest.functions[i] = module->functions[first + i];
    }
    return rest;
}

static gemmill_status time_kernels(const gm_layer_node *node, double *seconds, bool *disturbed,
                                   gemmill_error *error) {
    const gm_module *module = node->plan ? node->plan->parts[0].module : NULL;
    gm_effort efforts[GM_MAX_STEPS];
    const int count = gm_call_efforts(node->call, efforts);
    struct {
        gm_module module;
        gm_plan_part part;
        gemmill_plan plan;
        launcher launcher;
    } parts[GM_MAX_STEPS];
    /* The first kernel may only clear, so the last one is the control. */
    gm_contender contenders[GM_MAX_STEPS];
    for (int i = 0; i < count; i++) {
        if (module) {
            parts[i].module = i + 1 < count ? gm_module_step(module, i) : steps_from(module, i);
            parts[i].plan = *node->plan;
            parts[i].part = (gm_plan_part){.m = node->plan->parts->m, .module = &parts[i].module};
            parts[i].plan.parts = &parts[i].part;
        }
        parts[i].launcher = (launcher){node, &parts[i].plan};
        contenders[(i + 1) % count] =
            (gm_contender){.enqueue = enqueue_call, .user = &parts[i].launcher};
    }
    gm_timing timing = kernel_timing;
    timing.period = node->trial.copies;
    GM_TRY(gm_time(node->trial.context, timing, contenders, count, disturbed, error));
    for (int i = 0; i < count; i++)
        seconds[i] = contenders[(i + 1) % count].seconds;
    return GEMMILL_OK;
}

gemmill_status gm_layer_node_time(gm_layer_node *node, double seconds[GM_MAX_STEPS],
                                  bool *disturbed, gemmill_error *error) {
    const gm_trial view = node->trial;
    gemmill_status status = gm_trial_rotate_view(&view, &node->trial, error);
    if (status == GEMMILL_OK)
        status = time_kernels(node, seconds, disturbed, error);
    if (node->trial.arena != view.arena)
        gm_trial_close(&node->trial);
    node->trial = view;
    return blame(node->call, status, error);
}
