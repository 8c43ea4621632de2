/* Launches in contexts other than the primary one, and on a shared GPU, against the stand-in. */
#include "tests/hip/fixture.h"

#include "gen/core/sparsity.h"
#include "harness/trial.h"
#include "runtime/cuda/cuda.h"

static const char problem[] = "op=gemm,m=16,n=256,k=16384";

/* A plan on device 0, with data. */
typedef struct scene {
    gemmill_context *context;
    gemmill_plan *plan;
    gm_trial trial;
} scene;

static stand_in_launch last;
static int launches, dependent_launches, moves; /* to another context or stream */

static void remember(const stand_in_launch *launch) {
    moves += launch->context != last.context || launch->stream != last.stream;
    last = *launch;
    launches++;
    dependent_launches += launch->dependent_launch;
}

static void make_current(int context) {
    *driver->current_context() = context;
}

static void open_scene_with(scene *self, const char *options, int planned_in, const char *text,
                            const char *config) {
    need_compiler(&gm_cuda_backend);
    make_current(planned_in);
    assert_ok(gemmill_open(options, &self->context, &test_error));
    assert_ok(gemmill_plan_create(self->context, text, config, &self->plan, &test_error));
    assert_int_equal(*driver->current_context(), planned_in);
    make_current(STAND_IN_PRIMARY);
    const gm_problem *planned = &self->plan->problem;
    assert_ok(gm_trial_open(&self->trial, self->context, planned, gm_shape_largest(&planned->shape),
                            GM_EXACT_DATA, false, &test_error));
}

static void open_scene(scene *self, int planned_in, const char *text, const char *config) {
    open_scene_with(self, NULL, planned_in, text, config);
}

static void close_scene(scene *self) {
    make_current(STAND_IN_PRIMARY);
    gm_trial_close(&self->trial);
    make_current(STAND_IN_NO_CONTEXT);
    gemmill_plan_destroy(self->plan);
    gemmill_close(self->context);
}

static gemmill_status launch_in(const scene *self, int context, void *stream) {
    const gm_operands operands = gm_trial_operands(&self->trial, 0);
    make_current(context);
    const gemmill_status status = gm_plan_launch_on(self->plan, &operands, stream, &test_error);
    assert_int_equal(*driver->current_context(), context);
    return status;
}

static const int callers[] = {STAND_IN_NO_CONTEXT, STAND_IN_PRIMARY, STAND_IN_OTHER_DEVICE,
                              STAND_IN_SECOND, STAND_IN_NARROW};

static int serving(int caller) {
    return caller == STAND_IN_NO_CONTEXT || caller == STAND_IN_OTHER_DEVICE ? STAND_IN_PRIMARY
                                                                            : caller;
}

TEST(a_default_stream_is_the_current_contexts_wherever_the_plan_was_made) {
    for (const int *planner = callers; planner < callers + GM_COUNT(callers); planner++) {
        scene self;
        open_scene(&self, *planner, problem, "cluster=1x1,split=2");
        for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++)
            for (uint64_t stream = 0; stream <= STAND_IN_PER_THREAD_STREAM; stream++) {
                assert_ok(launch_in(&self, *caller, gm_device_pointer(stream)));
                assert_int_equal(last.context, serving(*caller));
                assert_ptr_equal(last.stream, gm_device_pointer(stream));
                if (last.context == STAND_IN_PRIMARY || last.context == *planner)
                    assert_true(last.was_loaded);
            }
        close_scene(&self);
    }
}

TEST(planning_again_loads_the_kernel_into_another_context) {
    scene self;
    gemmill_plan *again;
    open_scene(&self, STAND_IN_PRIMARY, problem, "cluster=1x1,split=1");
    make_current(STAND_IN_SECOND);
    assert_ok(
        gemmill_plan_create(self.context, problem, "cluster=1x1,split=1", &again, &test_error));
    gemmill_plan_destroy(again);
    assert_ok(launch_in(&self, STAND_IN_SECOND, NULL));
    assert_true(last.was_loaded);
    close_scene(&self);
}

TEST(a_stream_keeps_its_own_context) {
    scene self;
    void *stream;
    open_scene(&self, STAND_IN_PRIMARY, problem, NULL);
    const gm_driver *calls = self.context->device;
    make_current(STAND_IN_SECOND);
    assert_int_equal(calls->create_stream(&stream, GM_STREAM_NON_BLOCKING), 0);
    for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++) {
        assert_ok(launch_in(&self, *caller, stream));
        assert_int_equal(last.context, STAND_IN_SECOND);
    }
    calls->destroy_stream(stream);
    close_scene(&self);
}

TEST(a_capture_stays_in_the_current_context) {
    scene self;
    void *graph;
    open_scene(&self, STAND_IN_PRIMARY, problem, NULL);
    gm_plan_run run = {self.plan, &self.trial};
    make_current(STAND_IN_SECOND);
    assert_ok(gm_graph_record(self.context, gm_plan_run_enqueue, &run, 1, &graph, &test_error));
    assert_true(last.captured && last.context == STAND_IN_SECOND);
    gm_graph_destroy(self.context, graph);
    close_scene(&self);
}

TEST(every_stage_of_an_expert_layer_runs_in_the_callers_context_and_stream) {
    scene self;
    open_scene_with(&self, "dependent-launch=0", STAND_IN_SECOND,
                    "op=moe,tokens=4,hidden=64,width=64,experts=3,top-k=2,a=bf16,b=bf16", NULL);
    for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++)
        for (uint64_t stream = 0; stream <= STAND_IN_PER_THREAD_STREAM; stream++) {
            last =
                (stand_in_launch){.context = serving(*caller), .stream = gm_device_pointer(stream)};
            launches = dependent_launches = moves = 0;
            assert_ok(launch_in(&self, *caller, gm_device_pointer(stream)));
            assert_int_equal(launches, 4);
            assert_int_equal(moves, 0);
            assert_int_equal(dependent_launches, 0);
        }
    close_scene(&self);
}

TEST(a_verdict_waits_for_the_current_context_and_the_primary_one) {
    scene self;
    open_scene(&self, STAND_IN_PRIMARY, "op=compress,rows=16,cols=64,b=bf16", NULL);
    const uint64_t verdict = gm_trial_operands(&self.trial, 0).buffers[GM_VERDICT].address;
    const gm_sparse_verdict sound = GM_NO_OFFENCE;
    assert_ok(self.context->backend->upload(self.context->device, verdict, &sound, sizeof sound,
                                            &test_error));
    for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++) {
        make_current(*caller);
        driver->awaited_contexts = 0;
        assert_ok(gemmill_read_verdict(self.plan, gm_device_pointer(verdict), &test_error));
        assert_int_equal(driver->awaited_contexts, 1 << STAND_IN_PRIMARY | 1 << serving(*caller));
        assert_int_equal(*driver->current_context(), *caller);
    }
    close_scene(&self);
}

TEST(a_plan_takes_clusters_that_the_current_context_holds) {
    scene self;
    open_scene(&self, STAND_IN_SECOND, problem, NULL);
    assert_ok(launch_in(&self, STAND_IN_SECOND, NULL));
    assert_true(last.cluster_blocks > STAND_IN_NARROW_CLUSTER);
    assert_error(launch_in(&self, STAND_IN_NARROW, NULL), GEMMILL_FAILED,
                 "make the plan while that context is current");
    gemmill_plan_destroy(self.plan);
    assert_error(gemmill_plan_create(self.context, problem, "split=4", &self.plan, &test_error),
                 GEMMILL_INVALID, "holds at most 2");
    assert_ok(gemmill_plan_create(self.context, problem, NULL, &self.plan, &test_error));
    assert_ok(launch_in(&self, STAND_IN_NARROW, NULL));
    close_scene(&self);
}

/* Twelve GPCs of 11 SMs hold 24 clusters of 4, where the usual H100 holds 30. */
TEST(a_persistent_grid_is_what_the_whole_device_runs_at_once) {
    scene self;
    driver->gpc_units = 11;
    open_scene(&self, STAND_IN_SECOND, "op=gemm,m=1024,n=1024,k=1024",
               "tile=128x128x128,stages=4,cluster=1x1,split=4,schedule=persistent");
    assert_ok(launch_in(&self, STAND_IN_PRIMARY, NULL));
    assert_int_equal(last.blocks, 24 * 4);
    close_scene(&self);
    driver->gpc_units = 0;
}

static void launch_once(const char *options, const char *text, const char *config) {
    scene self;
    open_scene_with(&self, options, STAND_IN_PRIMARY, text, config);
    launches = dependent_launches = 0;
    assert_ok(launch_in(&self, STAND_IN_PRIMARY, NULL));
    close_scene(&self);
}

static const char large[] = "op=gemm,m=4096,n=4096,k=128";
static const char persistent[] = "tile=128x256x128,cluster=2x1,schedule=persistent";

TEST(a_persistent_grid_fits_in_the_limit_on_sms) {
    static const struct {
        const char *options;
        unsigned blocks;
    } cases[] = {{NULL, 132}, {"sms=1000", 132}, {"sms=120", 120}, {"device=0, sms=7", 6}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        launch_once(cases[i].options, large, persistent);
        assert_int_equal(last.blocks, cases[i].blocks);
    }
}

/* Plans again in the scene's gemmill_context, which has loaded the same kernel already. */
static unsigned blocks_when_planned_in(scene *self, int context) {
    gemmill_plan_destroy(self->plan);
    make_current(context);
    assert_ok(gemmill_plan_create(self->context, large, persistent, &self->plan, &test_error));
    assert_ok(launch_in(self, STAND_IN_PRIMARY, NULL));
    return last.blocks;
}

TEST(a_plan_is_for_the_sms_of_the_current_context_or_the_limit_if_that_is_less) {
    static const struct {
        const char *options;
        unsigned elsewhere, in_small;
    } cases[] = {
        {NULL, 132, STAND_IN_SMALL_UNITS}, {"sms=120", 120, STAND_IN_SMALL_UNITS}, {"sms=8", 8, 8}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        scene self;
        open_scene_with(&self, cases[i].options, STAND_IN_SMALL, large, persistent);
        for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++) {
            assert_int_equal(blocks_when_planned_in(&self, *caller), cases[i].elsewhere);
            assert_int_equal(blocks_when_planned_in(&self, STAND_IN_SMALL), cases[i].in_small);
        }
        close_scene(&self);
    }
}

TEST(a_green_context_has_the_tuning_entries_of_that_limit) {
    gemmill_context *context;
    assert_ok(gemmill_open("sms=120", &context, &test_error));
    make_current(STAND_IN_SMALL);
    const gm_gpu gpu = gm_context_gpu(context);
    assert_string_equal(gpu.name, "h100-on-24sm");
    assert_string_equal(gemmill_context_gpu(context), "h100");
    make_current(STAND_IN_NO_CONTEXT);
    gemmill_close(context);
}

TEST(the_limit_follows_the_thread_and_the_stream) {
    gemmill_context *context;
    void *stream;
    assert_ok(gemmill_open(NULL, &context, &test_error));
    const gm_driver *calls = context->device;
    make_current(STAND_IN_SMALL);
    assert_int_equal(calls->create_stream(&stream, GM_STREAM_NON_BLOCKING), 0);
    assert_int_equal(gemmill_sm_limit(context, NULL), STAND_IN_SMALL_UNITS);
    for (const int *caller = callers; caller < callers + GM_COUNT(callers); caller++) {
        make_current(*caller);
        for (uint64_t special = 0; special <= STAND_IN_PER_THREAD_STREAM; special++)
            assert_int_equal(gemmill_sm_limit(context, gm_device_pointer(special)), 0);
    }
    make_current(STAND_IN_PRIMARY);
    assert_int_equal(gemmill_sm_limit(context, stream), STAND_IN_SMALL_UNITS);
    calls->destroy_stream(stream);
    make_current(STAND_IN_NO_CONTEXT);
    gemmill_close(context);
    assert_int_equal(gemmill_sm_limit(NULL, NULL), 0);
}

TEST(an_older_driver_plans_for_the_whole_gpu) {
    scene self;
    driver->before_green = true;
    open_scene(&self, STAND_IN_SMALL, large, persistent);
    driver->before_green = false;
    assert_int_equal(blocks_when_planned_in(&self, STAND_IN_SMALL), 132);
    close_scene(&self);
}

TEST(no_cluster_is_larger_than_the_limit_on_sms) {
    launch_once(NULL, problem, NULL);
    assert_true(last.cluster_blocks > 1);
    launch_once("sms=1", problem, NULL);
    assert_in_range(last.cluster_blocks, 0, 1);
}

TEST(dependent_launch_can_be_turned_off_for_every_step) {
    static const char two_steps[] = "op=gemm,m=16,n=256,k=256,a=mxfp8,b=mxfp8";
    launch_once(NULL, two_steps, NULL);
    assert_int_equal(dependent_launches, 2);
    launch_once("dependent-launch=0", two_steps, NULL);
    assert_int_equal(launches, 2);
    assert_int_equal(dependent_launches, 0);
}

int main(void) {
    fixture_load("libcuda.so.1");
    fixture_install(&fixture_h100);
    driver->on_launch = remember;
#define CASE(name) cmocka_unit_test_teardown(name, fixture_verify)
    const struct CMUnitTest tests[] = {
        CASE(a_default_stream_is_the_current_contexts_wherever_the_plan_was_made),
        CASE(planning_again_loads_the_kernel_into_another_context),
        CASE(a_stream_keeps_its_own_context),
        CASE(a_capture_stays_in_the_current_context),
        CASE(every_stage_of_an_expert_layer_runs_in_the_callers_context_and_stream),
        CASE(a_verdict_waits_for_the_current_context_and_the_primary_one),
        CASE(a_plan_takes_clusters_that_the_current_context_holds),
        CASE(a_persistent_grid_is_what_the_whole_device_runs_at_once),
        CASE(a_persistent_grid_fits_in_the_limit_on_sms),
        CASE(a_plan_is_for_the_sms_of_the_current_context_or_the_limit_if_that_is_less),
        CASE(a_green_context_has_the_tuning_entries_of_that_limit),
        CASE(the_limit_follows_the_thread_and_the_stream),
        CASE(an_older_driver_plans_for_the_whole_gpu),
        CASE(no_cluster_is_larger_than_the_limit_on_sms),
        CASE(dependent_launch_can_be_turned_off_for_every_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
