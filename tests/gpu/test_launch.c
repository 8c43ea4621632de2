/* What gemmill.h promises of launches: graphs, streams, threads, contexts, order and memory. */
#include "tests/support/test.h"

#include <stdlib.h>
#include <string.h>

#include "harness/trial.h"
#include "harness/verify.h"
#include "tests/gpu/contexts.h"
#include "tests/gpu/device.h"

enum { N = 1032, K = 2064, JOBS = 4, REPEATS = 50, PER_THREAD_STREAM = 2 };

static const char problem[] = "op=gemm,m=1..600,n=1032,k=2064,bias=1";
static const int64_t job_m[JOBS] = {1, 40, 129, 600};

/* One plan at one M, with operands of its own. */
typedef struct job {
    gm_trial trial;
    gm_plan_run run;
    void *stream;
    gemmill_status status;
    gemmill_error error;
    void *context_after;
} job;

static gm_cuda_device *cuda(void) {
    if (!test_gpu || test_gpu->backend != &gm_cuda_backend)
        skip();
    return test_gpu->device;
}

static const gm_cuda_driver *driver(void) {
    return &cuda()->driver;
}

static gemmill_plan *plan_of(const char *text, const char *config) {
    cuda();
    gemmill_plan *plan;
    assert_ok(gemmill_plan_create(test_gpu, text, config, &plan, &test_error));
    return plan;
}

static uint64_t result_block(const job *self) {
    return self->trial.arena + self->trial.block_at[GM_D];
}

static void poison(const job *self) {
    const gemmill_context *context = self->trial.context;
    assert_ok(context->backend->fill(context->device, result_block(self), GM_POISON,
                                     self->trial.dataset.block_bytes[GM_D], &test_error));
}

static void open_job(job *self, const gemmill_plan *plan, gm_size size) {
    *self = (job){.run = {plan, &self->trial}};
    assert_ok(gm_trial_open(&self->trial, plan->context, &plan->problem, size, GM_RANDOM_DATA,
                            false, &test_error));
    poison(self);
}

static void launch(job *self) {
    assert_ok(gm_plan_run_enqueue(self->stream, 0, &self->run, &test_error));
}

/* Waits for the device, brings the result back, and returns a hash of its bits. */
static uint64_t collect(const job *self) {
    const gemmill_context *context = self->trial.context;
    const gm_dataset *dataset = &self->trial.dataset;
    assert_ok(context->backend->synchronize(context->device, &test_error));
    assert_ok(context->backend->download(context->device, dataset->blocks[GM_D], result_block(self),
                                         dataset->block_bytes[GM_D], &test_error));
    return gm_hash(GM_HASH_START, dataset->blocks[GM_D], dataset->block_bytes[GM_D]);
}

static gemmill_status verify(const job *self) {
    collect(self);
    gm_sample sample;
    assert_ok(gm_sample_create(&sample, &self->trial.dataset, (int[]){64, 8}, &test_error));
    const gemmill_status status = gm_verify_sample(&self->trial.dataset, &sample, &test_error);
    free(sample.probes);
    return status;
}

static void verify_and_close(job *self) {
    assert_ok(verify(self));
    gm_trial_close(&self->trial);
}

TEST(a_captured_graph_outlives_its_plan) {
    for (int i = 0; i < JOBS; i++) {
        gemmill_plan *plan = plan_of(problem, NULL);
        job one;
        void *graph;
        double seconds;
        open_job(&one, plan, (gm_size){{job_m[i], N, K}});
        assert_ok(gm_graph_record(test_gpu, gm_plan_run_enqueue, &one.run, 3, &graph, &test_error));
        gemmill_plan_destroy(plan);
        assert_error(verify(&one), GEMMILL_FAILED, "was not written");
        assert_ok(gm_graph_replay(test_gpu, graph, &seconds, &test_error));
        verify_and_close(&one);
        gm_graph_destroy(test_gpu, graph);
    }
}

TEST(a_launch_with_no_workspace_takes_the_fallback) {
    gemmill_plan *plan = plan_of("op=gemm,m=17..32,n=72,k=16400,a=bf16,b=bf16", "family=portable");
    assert_non_null(gm_plan_part_for(plan, 20)->fallback);
    job one;
    open_job(&one, plan, (gm_size){{20, 72, 16400}});
    launch(&one);
    assert_ok(verify(&one));
    poison(&one);
    gm_operands operands = gm_trial_operands(&one.trial, 0);
    operands.buffers[GM_WORKSPACE] = (gm_buffer){0};
    assert_ok(gm_plan_launch_on(plan, &operands, NULL, &test_error));
    verify_and_close(&one);
    gemmill_plan_destroy(plan);
}

TEST(each_call_may_have_a_new_stream) {
    gemmill_plan *plan = plan_of(problem, NULL);
    job jobs[JOBS];
    for (int i = 0; i < JOBS; i++)
        open_job(&jobs[i], plan, (gm_size){{job_m[i], N, K}});
    for (int i = 0; i < JOBS * REPEATS; i++) {
        job *each = &jobs[i % JOBS];
        assert_int_equal(driver()->cuStreamCreate(&each->stream, GM_CU_STREAM_NON_BLOCKING), 0);
        launch(each);
        assert_int_equal(driver()->cuStreamDestroy(each->stream), 0);
    }
    for (int i = 0; i < JOBS; i++)
        verify_and_close(&jobs[i]);
    gemmill_plan_destroy(plan);
}

static void *launch_often(void *user) {
    job *self = user;
    for (int i = 0; i < REPEATS && self->status == GEMMILL_OK; i++)
        self->status = gm_plan_run_enqueue(self->stream, 0, &self->run, &self->error);
    driver()->cuCtxGetCurrent(&self->context_after);
    return NULL;
}

/* Two threads for each M. The last has the default stream, which needs a current context. */
TEST(threads_with_no_context_share_a_plan) {
    gemmill_plan *plan = plan_of(problem, NULL);
    job jobs[2 * JOBS];
    pthread_t threads[2 * JOBS];
    for (int i = 0; i < 2 * JOBS; i++)
        open_job(&jobs[i], plan, (gm_size){{job_m[i % JOBS], N, K}});
    for (int i = 0; i < 2 * JOBS - 1; i++)
        assert_int_equal(driver()->cuStreamCreate(&jobs[i].stream, GM_CU_STREAM_NON_BLOCKING), 0);
    for (int i = 0; i < 2 * JOBS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, launch_often, &jobs[i]), 0);
    for (int i = 0; i < 2 * JOBS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 2 * JOBS; i++) {
        test_error = jobs[i].error;
        assert_ok(jobs[i].status);
        assert_null(jobs[i].context_after);
        verify_and_close(&jobs[i]);
        if (jobs[i].stream)
            driver()->cuStreamDestroy(jobs[i].stream);
    }
    gemmill_plan_destroy(plan);
}

/* A kernel may start before the one ahead of it has finished, so it must wait before it reads. */
static void launch_in_a_chain(const gemmill_plan *plan) {
    job first;
    job second;
    open_job(&first, plan, gm_shape_largest(&plan->problem.shape));
    open_job(&second, plan, gm_shape_largest(&plan->problem.shape));
    const gm_operands theirs = gm_trial_operands(&first.trial, 0);
    const gm_operands ours = gm_trial_operands(&second.trial, 0);
    const gemmill_buffer chained[] = {
        {.name = "a", .data = gm_device_pointer(theirs.buffers[GM_D].address)},
        {.name = "b", .data = gm_device_pointer(ours.buffers[GM_B].address)},
        {.name = "d", .data = gm_device_pointer(ours.buffers[GM_D].address)}};
    assert_int_equal(driver()->cuStreamCreate(&first.stream, GM_CU_STREAM_NON_BLOCKING), 0);
    uint64_t after_waiting = 0;
    for (int i = 0; i < REPEATS; i++) {
        poison(&first);
        poison(&second);
        launch(&first);
        if (i == 0)
            assert_ok(verify(&first));
        assert_ok(gemmill_launch(plan, NULL, 0, chained, 3, first.stream, &test_error));
        if (i == 0)
            after_waiting = collect(&second);
        assert_int_equal(collect(&second), after_waiting);
    }
    driver()->cuStreamDestroy(first.stream);
    gm_trial_close(&first.trial);
    gm_trial_close(&second.trial);
}

static gemmill_context *open_with(const char *options) {
    cuda();
    gemmill_context *context;
    assert_ok(gemmill_open(options, &context, &test_error));
    return context;
}

TEST(a_launch_sees_the_result_of_the_one_before_with_or_without_dependent_launch) {
    for (int dependent = 0; dependent <= 1; dependent++) {
        gemmill_context *context = open_with(dependent ? NULL : "dependent-launch=0");
        gemmill_plan *plan;
        assert_ok(gemmill_plan_create(context, "op=gemm,m=16,n=4096,k=4096,a=bf16,b=bf16", NULL,
                                      &plan, &test_error));
        assert_int_equal(plan->parts->module->launch.steps[0].dependent_launch,
                         dependent && gm_gpu_architecture(&context->gpu)->dependent_launch);
        launch_in_a_chain(plan);
        gemmill_plan_destroy(plan);
        gemmill_close(context);
    }
}

/* Free memory is the whole device's, so a try that another process disturbed is repeated. */
TEST(launches_take_no_device_memory) {
    gemmill_plan *plan = plan_of(problem, NULL);
    job jobs[JOBS];
    for (int i = 0; i < JOBS; i++)
        open_job(&jobs[i], plan, (gm_size){{job_m[i], N, K}});
    size_t before = 1;
    size_t after = 0;
    for (int tries = 0; tries < 1000 && after != before; tries++) {
        assert_ok(test_gpu->backend->free_memory(test_gpu->device, &before, &test_error));
        for (int i = 0; i < JOBS * REPEATS; i++)
            launch(&jobs[i % JOBS]);
        assert_ok(test_gpu->backend->synchronize(test_gpu->device, &test_error));
        assert_ok(test_gpu->backend->free_memory(test_gpu->device, &after, &test_error));
    }
    assert_int_equal(after, before);
    for (int i = 0; i < JOBS; i++)
        verify_and_close(&jobs[i]);
    gemmill_plan_destroy(plan);
}

TEST(a_second_gpu_serves_while_the_first_is_current) {
    gemmill_context *other;
    if (!test_gpu || gemmill_open("device=1", &other, NULL) != GEMMILL_OK)
        skip();
    gemmill_plan *plan;
    job one;
    gm_entry entry;
    assert_ok(gemmill_plan_create(other, problem, NULL, &plan, &test_error));
    assert_ok(other->backend->enter(other->device, &entry, &test_error));
    open_job(&one, plan, (gm_size){{40, N, K}});
    other->backend->leave(other->device, entry);
    launch(&one);
    assert_ok(other->backend->enter(other->device, &entry, &test_error));
    verify_and_close(&one);
    other->backend->leave(other->device, entry);
    gemmill_plan_destroy(plan);
    gemmill_close(other);
}

static void make_current(void *context) {
    gm_cuda_pop(cuda());
    assert_int_equal(driver()->cuCtxPushCurrent(context), 0);
}

static int restore_primary(void **state UNUSED) {
    if (test_gpu && test_gpu->backend == &gm_cuda_backend)
        make_current(cuda()->primary);
    return 0;
}

/* A is zero until the stream has paused, so a launch that is out of order gets a wrong result. The
 * stream and the operands are `owner`'s, and `caller` is current for the launch. */
static void launch_behind_a_late_input(const gemmill_plan *plan, void *stream, void *owner,
                                       void *caller) {
    const gm_backend *backend = test_gpu->backend;
    job one;
    uint64_t saved;
    open_job(&one, plan, gm_shape_largest(&plan->problem.shape));
    one.stream = stream;
    const uint64_t a = one.trial.arena + one.trial.block_at[GM_A];
    const size_t bytes = one.trial.dataset.block_bytes[GM_A];
    assert_ok(backend->allocate(cuda(), bytes, &saved, &test_error));
    assert_ok(backend->copy(cuda(), saved, a, bytes, &test_error));
    assert_ok(backend->fill(cuda(), a, 0, bytes, &test_error));
    if (test_copy_late(stream, a, saved, bytes)) {
        make_current(caller);
        launch(&one);
        make_current(owner);
        test_await_stream(stream);
        assert_ok(verify(&one));
    } else {
        print_message("# this context has no per-thread stream\n");
        assert_ptr_equal(stream, gm_device_pointer(PER_THREAD_STREAM));
    }
    backend->release(cuda(), saved);
    gm_trial_close(&one.trial);
}

static void replay_a_capture(const gemmill_plan *plan) {
    job one;
    void *graph;
    double seconds;
    open_job(&one, plan, gm_shape_largest(&plan->problem.shape));
    assert_ok(gm_graph_record(test_gpu, gm_plan_run_enqueue, &one.run, 2, &graph, &test_error));
    assert_ok(gm_graph_replay(test_gpu, graph, &seconds, &test_error));
    verify_and_close(&one);
    gm_graph_destroy(test_gpu, graph);
}

/* The capture comes first, so that it has the kernel's first launch in this context. */
static void launch_every_way(const gemmill_plan *plan, void *context) {
    void *stream;
    make_current(context);
    replay_a_capture(plan);
    for (uint64_t special = 0; special <= PER_THREAD_STREAM; special++)
        launch_behind_a_late_input(plan, gm_device_pointer(special), context, context);
    assert_int_equal(driver()->cuStreamCreate(&stream, GM_CU_STREAM_NON_BLOCKING), 0);
    launch_behind_a_late_input(plan, stream, context, context);
    launch_behind_a_late_input(plan, stream, context, cuda()->primary);
    driver()->cuStreamDestroy(stream);
}

/* On Hopper, these take the largest cluster, split K as they like, and fill a persistent grid. */
static const struct {
    const char *problem, *hopper_config;
} context_cases[] = {{"op=gemm,m=16,n=256,k=8192", "cluster=1x1,split=8"},
                     {"op=gemm,m=8,n=256,k=16384", NULL},
                     {"op=gemm,m=2048,n=2048,k=512", "cluster=2x1,split=1,schedule=persistent"}};

static gemmill_plan *plan_case(size_t index, void *context) {
    make_current(context);
    const bool hopper = strcmp(test_gpu->gpu.arch, "sm_90a") == 0;
    return plan_of(context_cases[index].problem,
                   hopper ? context_cases[index].hopper_config : NULL);
}

static void launch_in_and_out_of(test_context context) {
    for (size_t i = 0; i < GM_COUNT(context_cases); i++) {
        gemmill_plan *plan = plan_case(i, i % 2 ? context.handle : cuda()->primary);
        launch_every_way(plan, context.handle);
        launch_every_way(plan, cuda()->primary);
        gemmill_plan_destroy(plan);
    }
    test_context_destroy(context);
}

TEST(stream_order_holds_in_a_green_context) {
    launch_in_and_out_of(test_context_create_green(cuda(), 32, false));
    launch_in_and_out_of(test_context_create_green(cuda(), 8, false));
}

TEST(stream_order_holds_in_a_context_of_the_callers_own) {
    launch_in_and_out_of(test_context_create(cuda()));
}

TEST(a_plan_takes_clusters_that_a_scattered_green_context_holds) {
    const test_context context = test_context_create_green(cuda(), 4, true);
    for (size_t i = 1; i < GM_COUNT(context_cases); i++) {
        gemmill_plan *plan = plan_case(i, context.handle);
        print_message("# %s\n", plan->parts->module->config_text.text);
        launch_every_way(plan, context.handle);
        gemmill_plan_destroy(plan);
    }
    make_current(cuda()->primary);
    test_context_destroy(context);
}

/* Plans in the current context, checks a result, and returns the blocks of the persistent grid. */
static int checked_grid(gemmill_context *context) {
    gemmill_plan *plan;
    job one;
    assert_ok(gemmill_plan_create(context, "op=gemm,m=2048,n=4096,k=512,a=bf16,b=bf16",
                                  "schedule=persistent", &plan, &test_error));
    open_job(&one, plan, gm_shape_largest(&plan->problem.shape));
    launch(&one);
    verify_and_close(&one);
    const gm_step *step = plan->parts->module->launch.steps;
    const int blocks = step->max_clusters * step->cluster_blocks;
    gemmill_plan_destroy(plan);
    return blocks;
}

static int grid_on(int sms) {
    gm_label options = {""};
    gm_append(options.text, sizeof options.text, "sms=%d", sms);
    gemmill_context *context = open_with(options.text);
    const int blocks = checked_grid(context);
    gemmill_close(context);
    return blocks;
}

TEST(a_limit_on_sms_shrinks_the_grid_and_keeps_the_result) {
    cuda();
    const int whole = checked_grid(test_gpu);
    assert_int_equal(grid_on(INT_MAX), whole);
    assert_in_range(grid_on(test_gpu->gpu.sms / 8), 1, whole - 1);
    assert_in_range(grid_on(1), 1, whole - 1);
}

/* The driver may round the count up. */
TEST(a_green_contexts_sms_are_planned_for_unasked) {
    const test_context green = test_context_create_green(cuda(), 8, false);
    const int whole = checked_grid(test_gpu);
    void *stream;
    make_current(green.handle);
    const int sms = gemmill_sm_limit(test_gpu, NULL);
    assert_in_range(sms, 8, test_gpu->gpu.sms - 1);
    const int part = checked_grid(test_gpu);
    assert_int_equal(driver()->cuStreamCreate(&stream, GM_CU_STREAM_NON_BLOCKING), 0);
    make_current(cuda()->primary);
    assert_int_equal(gemmill_sm_limit(test_gpu, NULL), 0);
    assert_int_equal(gemmill_sm_limit(test_gpu, stream), sms);
    assert_int_equal(part, grid_on(sms));
    assert_int_equal(checked_grid(test_gpu), whole);
    driver()->cuStreamDestroy(stream);
    test_context_destroy(green);
}

/* What an unlisted GPU is described by. */
TEST(the_driver_counts_resident_clusters) {
    cuda();
    gm_gpu gpu = test_gpu->gpu;
    if (strcmp(gpu.arch, "sm_90a") != 0)
        skip();
    assert_ok(gm_cuda_describe_clusters(cuda(), &gpu, &test_error));
    assert_int_equal(gpu.max_cluster, GM_MAX_CLUSTER);
    for (int per_sm = 1; per_sm <= 2; per_sm++)
        for (int size = 2; size <= GM_MAX_CLUSTER; size++) {
            const int blocks = size * gpu.resident_clusters[per_sm - 1][size - 1];
            print_message("# %d an SM, in clusters of %d: %d blocks\n", per_sm, size, blocks);
            assert_in_range(blocks, per_sm * gpu.sms / 2, per_sm * gpu.sms);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_captured_graph_outlives_its_plan),
        cmocka_unit_test(a_launch_with_no_workspace_takes_the_fallback),
        cmocka_unit_test(each_call_may_have_a_new_stream),
        cmocka_unit_test(threads_with_no_context_share_a_plan),
        cmocka_unit_test(
            a_launch_sees_the_result_of_the_one_before_with_or_without_dependent_launch),
        cmocka_unit_test(launches_take_no_device_memory),
        cmocka_unit_test(a_second_gpu_serves_while_the_first_is_current),
        cmocka_unit_test_teardown(stream_order_holds_in_a_green_context, restore_primary),
        cmocka_unit_test_teardown(stream_order_holds_in_a_context_of_the_callers_own,
                                  restore_primary),
        cmocka_unit_test_teardown(a_plan_takes_clusters_that_a_scattered_green_context_holds,
                                  restore_primary),
        cmocka_unit_test(a_limit_on_sms_shrinks_the_grid_and_keeps_the_result),
        cmocka_unit_test_teardown(a_green_contexts_sms_are_planned_for_unasked, restore_primary),
        cmocka_unit_test(the_driver_counts_resident_clusters),
    };
    if (!test_gpu_open())
        return EXIT_FAILURE;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    test_gpu_close();
    return failures;
}
