/* The checks that run a kernel again, in other ways, and want the bits that were found right. */
#include "tests/support/test.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "gen/core/text.h"
#include "gen/pack/weights.h"
#include "runtime/driver.h"
#include "tests/gpu/checks.h"
#include "tests/support/job.h"

enum { RUNS = 1000, SLOTS = 100, STREAMS = 3, ALIGNMENT = 1024 };

/* Its blocks are many and short, so they share SMs with whatever else runs. */
static const char filler_problem[] = "op=gemm,m=1025..4096,n=2048,k=512,a=bf16,b=bf16";
static const char filler_config[] = "family=portable,tile=64x64x32,schedule=non-persistent";

/* Verdicts are more telling on exact data, so what prepares weights gets that. */
static test_job open_verified(gemmill_context *context, const char *problem, const char *config) {
    const gm_problem parsed = test_problem_of(problem);
    test_job job = test_job_open(context, problem, config,
                                 gm_prepares_weights(&parsed) ? GM_EXACT_DATA : GM_RANDOM_DATA);
    test_job_verify(&job);
    return job;
}

/* Room for the results and workspaces of SLOTS launches, which are compared in one go. */
typedef struct slots {
    const test_job *job;
    uint64_t address;
    size_t at[GM_BUFFERS], bytes; /* within one slot, and of one */
    unsigned char *found;
} slots;

static slots open_slots(const test_job *job) {
    const gemmill_context *context = job->trial.context;
    const gm_dataset *dataset = &job->trial.dataset;
    slots self = {.job = job};
    for (int id = 0; id < GM_BUFFERS; id++) {
        self.at[id] = self.bytes;
        if (dataset->operands.buffers[id].written)
            self.bytes += (size_t)gm_round_up((int64_t)dataset->block_bytes[id], ALIGNMENT);
    }
    assert_ok(context->backend->allocate(context->device, SLOTS * self.bytes, &self.address,
                                         &test_error));
    self.found = gm_poisoned_block(SLOTS * self.bytes);
    assert_non_null(self.found);
    return self;
}

static void poison(const slots *self) {
    const gemmill_context *context = self->job->trial.context;
    assert_ok(context->backend->fill(context->device, self->address, GM_POISON, SLOTS * self->bytes,
                                     &test_error));
}

static gemmill_status launch_into_slot(void *stream, int slot, void *user, gemmill_error *error) {
    const slots *self = user;
    const gm_trial *trial = &self->job->trial;
    gm_operands operands = gm_trial_operands(trial, 0);
    for (int id = 0; id < GM_BUFFERS; id++)
        if (operands.buffers[id].written)
            operands.buffers[id].address = self->address + (size_t)slot * self->bytes +
                                           self->at[id] + trial->dataset.offsets[id];
    return gm_plan_launch_on(self->job->plan, &operands, stream, error);
}

static void compare_slots(const slots *self, const char *what, int first) {
    const gemmill_context *context = self->job->trial.context;
    const gm_dataset *dataset = &self->job->trial.dataset;
    assert_ok(context->backend->synchronize(context->device, &test_error));
    assert_ok(context->backend->download(context->device, self->found, self->address,
                                         SLOTS * self->bytes, &test_error));
    for (int slot = 0; slot < SLOTS; slot++)
        for (int id = 0; id < GM_BUFFERS; id++)
            if (id != GM_WORKSPACE && dataset->operands.buffers[id].written &&
                memcmp(self->found + (size_t)slot * self->bytes + self->at[id], dataset->blocks[id],
                       dataset->block_bytes[id]) != 0)
                assert_ok(gm_fail(&test_error, "%s %d gave other bits in %s", what, first + slot,
                                  gm_buffer_names[id]));
}

/* Each takes the GPU longer than the host takes to launch, and no two equally long. */
static void launch_filler(const test_job *filler, void *stream, uint64_t *seed) {
    const gm_extent m = filler->plan->problem.shape.axis[GM_M];
    gm_operands operands = gm_trial_operands(&filler->trial, 0);
    operands.size.axis[GM_M] = operands.buffers[GM_A].rows = operands.buffers[GM_D].rows =
        test_random(seed, m.low, m.high);
    assert_ok(gm_plan_launch_on(filler->plan, &operands, stream, &test_error));
}

static void repeat_on_streams(gemmill_context *context, slots *results) {
    const gm_driver *driver = context->device;
    test_job filler = test_job_open(context, filler_problem, filler_config, GM_RANDOM_DATA);
    void *streams[STREAMS];
    for (int i = 0; i < STREAMS; i++)
        assert_int_equal(driver->create_stream(&streams[i], GM_STREAM_NON_BLOCKING), 0);
    uint64_t seed = 1;
    for (int first = 0; first < RUNS; first += SLOTS) {
        poison(results);
        for (int slot = 0; slot < SLOTS; slot++) {
            launch_filler(&filler, streams[0], &seed);
            assert_ok(launch_into_slot(streams[test_random(&seed, 1, STREAMS - 1)], slot, results,
                                       &test_error));
        }
        compare_slots(results, "run", first);
    }
    for (int i = 0; i < STREAMS; i++)
        driver->destroy_stream(streams[i]);
    test_job_close(&filler);
}

static void repeat_in_a_graph(gemmill_context *context, slots *results) {
    void *graph;
    double seconds;
    assert_ok(gm_graph_record(context, launch_into_slot, results, SLOTS, &graph, &test_error));
    poison(results);
    assert_ok(gm_graph_replay(context, graph, &seconds, &test_error));
    compare_slots(results, "captured launch", 0);
    gm_graph_destroy(context, graph);
}

void test_check_repeats(gemmill_context *context, const char *problem, const char *config) {
    test_job job = open_verified(context, problem, config);
    slots results = open_slots(&job);
    repeat_on_streams(context, &results);
    repeat_in_a_graph(context, &results);
    context->backend->release(context->device, results.address);
    free(results.found);
    test_job_close(&job);
}

/* Far rows: each stride is whole shelves, and each buffer has its own place on a shelf. So they all
 * share one block, of which little is ever touched. */
enum { PLACE_BYTES = 1 << 14, SHELF_BYTES = GM_BUFFERS * PLACE_BYTES };
static const int64_t far_bytes = INT64_C(9) << 30;

static bool has_far_rows(const gm_buffer *buffer) {
    return buffer->element && buffer->rows > 1 && buffer->columns > 0 &&
           buffer->column_stride == 1 && buffer->columns * buffer->element->bytes <= PLACE_BYTES;
}

static gm_operands spread_out(const gm_operands *near, uint64_t block) {
    gm_operands far = *near;
    for (int id = 0; id < GM_BUFFERS; id++) {
        gm_buffer *buffer = &far.buffers[id];
        if (!has_far_rows(buffer))
            continue;
        const int64_t bytes = buffer->element->bytes;
        const int64_t stride = far_bytes / (buffer->rows - 1);
        buffer->address = block + (uint64_t)id * PLACE_BYTES;
        buffer->row_stride = stride / SHELF_BYTES * SHELF_BYTES / bytes;
    }
    return far;
}

/* The back end's copy would wait for each row. */
static gemmill_status copy_rows(const gemmill_context *context, const gm_buffer *to,
                                const gm_buffer *from, gemmill_error *error) {
    const gm_driver *driver = context->device;
    const int64_t bytes = from->element->bytes;
    int result = 0;
    for (int64_t row = 0; row < from->rows && result == 0; row++)
        result = driver->copy(to->address + (uint64_t)(row * to->row_stride * bytes),
                              from->address + (uint64_t)(row * from->row_stride * bytes),
                              (size_t)(from->columns * bytes));
    return gm_driver_check(driver, result, "copying a row", error);
}

typedef struct far_run {
    const test_job *job;
    uint64_t block;
} far_run;

/* The results go out too, since they are poisoned. */
static gemmill_status launch_far(void *stream, int index, void *user, gemmill_error *error) {
    const far_run *self = user;
    const gemmill_context *context = self->job->trial.context;
    const gm_operands near = gm_trial_operands(&self->job->trial, index);
    const gm_operands far = spread_out(&near, self->block);
    for (int id = 0; id < GM_BUFFERS; id++)
        if (has_far_rows(&near.buffers[id]))
            GM_TRY(copy_rows(context, &far.buffers[id], &near.buffers[id], error));
    GM_TRY(gm_plan_launch_on(self->job->plan, &far, stream, error));
    for (int id = 0; id < GM_BUFFERS; id++)
        if (has_far_rows(&near.buffers[id]) && near.buffers[id].written)
            GM_TRY(copy_rows(context, &near.buffers[id], &far.buffers[id], error));
    return GEMMILL_OK;
}

static uint64_t hash_results(const gm_dataset *dataset) {
    uint64_t hash = GM_HASH_START;
    for (int id = 0; id < GM_BUFFERS; id++)
        if (id != GM_WORKSPACE && dataset->operands.buffers[id].written)
            hash = gm_hash(hash, dataset->blocks[id], dataset->block_bytes[id]);
    return hash;
}

void test_check_far_rows(gemmill_context *context, const char *problem, const char *config) {
    test_job job = open_verified(context, problem, config);
    const uint64_t right = hash_results(&job.trial.dataset);
    /* Processes that share a cache take turns, or they would fill the GPU. */
    const int turn = open(context->builder.cache.folder, O_RDONLY | O_CLOEXEC);
    assert_true(turn >= 0);
    flock(turn, LOCK_EX);
    far_run run = {.job = &job};
    const bool has_room =
        context->backend->allocate(context->device, (size_t)(far_bytes + SHELF_BYTES), &run.block,
                                   NULL) == GEMMILL_OK;
    const gemmill_status status =
        has_room ? gm_trial_run(&job.trial, launch_far, &run, &test_error) : GEMMILL_OK;
    context->backend->release(context->device, run.block);
    close(turn);
    if (!has_room)
        skip();
    assert_ok(status);
    assert_int_equal(hash_results(&job.trial.dataset), right);
    test_job_close(&job);
}
