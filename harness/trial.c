#include "harness/trial.h"

#include <inttypes.h>
#include <math.h>

#include "harness/emulator/emulator.h"
#include "harness/operations.h"

enum { BLOCK_ALIGNMENT = 1024, MAX_COPIES = 256 };

/* Before anything is allocated: malloc would promise memory that the kernel then kills us for. */
static gemmill_status check_room(uint64_t bytes, size_t device_bytes, gemmill_error *error) {
    const uint64_t host_bytes = gm_host_bytes();
    if (bytes > device_bytes || bytes > host_bytes)
        return gm_fail(error,
                       "the operands take %" PRIu64 " MiB on the GPU and again on the host, but "
                       "the GPU has %zu MiB free and the host %" PRIu64 " MiB",
                       bytes >> 20, device_bytes >> 20, host_bytes >> 20);
    return GEMMILL_OK;
}

int gm_copies_to_defeat_l2(const gm_gpu *gpu, double bytes) {
    const double wanted = (gpu->l2_mib + gpu->l3_mib) * 3.0 * (1 << 20);
    return (int)fmax(1, fmin(ceil(wanted / fmax(1, bytes)), MAX_COPIES));
}

/* A few rows among many groups touch only a part of a copy, which the L2 might hold. */
static double share_touched(const gm_trial *trial) {
    const gm_problem *problem = &trial->dataset.problem;
    const gm_operands *operands = &trial->dataset.operands;
    if (!gm_has_routing(problem))
        return 1;
    return fmin(1, gm_roofline_of(problem, operands->size, &trial->context->gpu).bytes /
                       gm_bytes_read(operands->buffers));
}

static int copies_to_rotate(const gm_trial *trial) {
    const gm_gpu *gpu = &trial->context->gpu;
    const double share = share_touched(trial);
    /* Large results flush the L2 by themselves, and their copies could fill the GPU. */
    const int affordable = gm_copies_to_defeat_l2(gpu, share * (double)trial->copy_bytes / 8);
    return (int)gm_min(
        affordable,
        gm_copies_to_defeat_l2(gpu, share * gm_bytes_read(trial->dataset.operands.buffers)));
}

static void lay_out(gm_trial *trial, bool rotate) {
    const gm_dataset *dataset = &trial->dataset;
    trial->copy_bytes = 0;
    for (int id = 0; id < GM_BUFFERS; id++) {
        trial->block_at[id] = trial->copy_bytes;
        trial->copy_bytes +=
            (size_t)gm_round_up((int64_t)dataset->block_bytes[id], BLOCK_ALIGNMENT);
    }
    trial->copies = rotate ? copies_to_rotate(trial) : 1;
}

static gemmill_status allocate(gm_trial *trial, gemmill_error *error) {
    return trial->context->backend->allocate(
        trial->context->device, trial->copy_bytes * (size_t)trial->copies, &trial->arena, error);
}

gemmill_status gm_trial_repeat_first_copy(const gm_trial *trial, gemmill_error *error) {
    const gm_backend *backend = trial->context->backend;
    gm_device *device = trial->context->device;
    for (int copy = 1; copy < trial->copies; copy++)
        GM_TRY(backend->copy(device, trial->arena + (size_t)copy * trial->copy_bytes, trial->arena,
                             trial->copy_bytes, error));
    return GEMMILL_OK;
}

static gemmill_status upload(const gm_trial *trial, bool with_b, gemmill_error *error) {
    const gm_backend *backend = trial->context->backend;
    gm_device *device = trial->context->device;
    const gm_dataset *dataset = &trial->dataset;
    for (int id = 0; id < GM_BUFFERS; id++)
        if (dataset->blocks[id] && !dataset->operands.buffers[id].written &&
            (with_b || (id != GM_B && id != GM_GATE_UP && id != GM_DOWN)))
            GM_TRY(backend->upload(device, trial->arena + trial->block_at[id], dataset->blocks[id],
                                   dataset->block_bytes[id], error));
    return gm_trial_repeat_first_copy(trial, error);
}

gemmill_status gm_trial_upload(const gm_trial *trial, gemmill_error *error) {
    return upload(trial, true, error);
}

gemmill_status gm_trial_route(gm_trial *trial, gm_routing routing, gemmill_error *error) {
    gm_dataset *dataset = &trial->dataset;
    if (!gm_has_routing(&dataset->problem) || dataset->routing == routing)
        return GEMMILL_OK;
    dataset->routing = routing;
    (dataset->problem.router.experts ? gm_fill_tokens : gm_gemm_reroute)(dataset);
    return upload(trial, dataset->problem.groups.grouping == GM_ALONG_K, error);
}

gemmill_status gm_trial_open(gm_trial *trial, const gemmill_context *context,
                             const gm_problem *problem, gm_size size, gm_data_kind kind,
                             bool rotate, gemmill_error *error) {
    *trial = (gm_trial){.context = context};
    const gm_problem aimed = gm_problem_on(problem, &context->gpu);
    size_t room;
    GM_TRY(context->backend->free_memory(context->device, &room, error));
    GM_TRY(check_room(gm_dataset_bytes(&aimed, size, kind), room, error));
    GM_TRY(gm_dataset_create(&trial->dataset, &aimed, size, kind, error));
    lay_out(trial, rotate);
    /* A baseline may need as much again. */
    trial->copies = (int)gm_max(1, gm_min(trial->copies, (int64_t)(room / 2 / trial->copy_bytes)));
    gemmill_status status = allocate(trial, error);
    if (status == GEMMILL_OK)
        status = gm_trial_upload(trial, error);
    if (status != GEMMILL_OK)
        gm_trial_close(trial);
    return status;
}

gemmill_status gm_trial_rotate_view(const gm_trial *view, gm_trial *rotated, gemmill_error *error) {
    const gm_backend *backend = view->context->backend;
    gm_device *device = view->context->device;
    gm_trial copies = *view;
    for (int id = 0; id < GM_BUFFERS; id++)
        copies.dataset.block_bytes[id] = gm_buffer_bytes(&view->dataset.operands.buffers[id]);
    *rotated = *view;
    lay_out(&copies, true);
    size_t room;
    GM_TRY(backend->free_memory(device, &room, error));
    copies.copies = (int)gm_min(copies.copies, (int64_t)(room / 2 / copies.copy_bytes));
    if (copies.copies < 2)
        return GEMMILL_OK;
    GM_TRY(allocate(&copies, error));
    *rotated = copies;
    for (int id = 0; id < GM_BUFFERS; id++)
        if (copies.dataset.block_bytes[id] > 0)
            GM_TRY(backend->copy(device, copies.arena + copies.block_at[id],
                                 view->arena + view->block_at[id], copies.dataset.block_bytes[id],
                                 error));
    return gm_trial_repeat_first_copy(&copies, error);
}

void gm_trial_close(gm_trial *trial) {
    if (!trial->context)
        return;
    trial->context->backend->release(trial->context->device, trial->arena);
    trial->context = NULL;
    gm_dataset_free(&trial->dataset);
}

gm_operands gm_trial_operands(const gm_trial *trial, int index) {
    gm_operands operands = trial->dataset.operands;
    const uint64_t copy = trial->arena + (size_t)(index % trial->copies) * trial->copy_bytes;
    for (int id = 0; id < GM_BUFFERS; id++)
        operands.buffers[id].address = copy + trial->block_at[id] + trial->dataset.offsets[id];
    return operands;
}

gemmill_status gm_trial_run(gm_trial *trial, gm_enqueue *enqueue, void *user,
                            gemmill_error *error) {
    const gm_backend *backend = trial->context->backend;
    gm_device *device = trial->context->device;
    const gm_dataset *dataset = &trial->dataset;
    for (int id = 0; id < GM_BUFFERS; id++)
        if (dataset->operands.buffers[id].written)
            GM_TRY(backend->fill(device, trial->arena + trial->block_at[id], GM_POISON,
                                 dataset->block_bytes[id], error));
    if (backend == &gm_emulator_backend) {
        const gm_operands operands = gm_trial_operands(trial, 0);
        gm_emulator_confine(device, &operands);
    }
    GM_TRY(enqueue(NULL, 0, user, error));
    GM_TRY(backend->synchronize(device, error));
    for (int id = 0; id < GM_BUFFERS; id++)
        if (dataset->operands.buffers[id].written)
            GM_TRY(backend->download(device, dataset->blocks[id],
                                     trial->arena + trial->block_at[id], dataset->block_bytes[id],
                                     error));
    return GEMMILL_OK;
}

gemmill_status gm_plan_run_enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const gm_plan_run *run = user;
    const gm_operands operands = gm_trial_operands(run->trial, index);
    return gm_plan_launch_on(run->plan, &operands, stream, error);
}

gemmill_status gm_plan_launch_on(const gemmill_plan *plan, const gm_operands *operands,
                                 void *stream, gemmill_error *error) {
    int64_t extents[GM_AXES];
    size_t extent_count = 0;
    for (int axis = 0; axis < GM_AXES; axis++)
        if (plan->problem.shape.axis[axis].ranged)
            extents[extent_count++] = operands->size.axis[axis];
    gemmill_buffer buffers[GM_BUFFERS];
    size_t count = 0;
    for (int id = 0; id < GM_BUFFERS; id++) {
        const gm_buffer *buffer = &operands->buffers[id];
        if (buffer->element)
            buffers[count++] = (gemmill_buffer){.name = gm_buffer_name(&plan->problem, id),
                                                .data = gm_device_pointer(buffer->address),
                                                .row_stride = buffer->row_stride,
                                                .column_stride = buffer->column_stride,
                                                .rows = buffer->rows,
                                                .columns = buffer->columns,
                                                .tag = buffer->tag};
    }
    return gemmill_launch(plan, extents, extent_count, buffers, count, stream, error);
}
