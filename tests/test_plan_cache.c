/* How plans use the cache and the compiler, on a back end that only keeps count. */
#include "tests/support/test.h"

#include <glob.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/parallel.h"
#include "tests/support/counting.h"

static const char ranged[] = "op=gemm,m=0..4096,n=1024,k=1024,a=bf16,b=bf16";
static const char fixed[] = "op=gemm,m=100,n=1024,k=1024,a=bf16,b=bf16";

TEST(a_kernel_is_compiled_once_and_loaded_once_a_context) {
    test_start_with_cache(__func__);
    gemmill_plan_destroy(test_plan_of(fixed, NULL));
    gemmill_plan_destroy(test_plan_of(fixed, NULL));
    assert_true(test_counts.compiles == 1 && test_counts.modules == 1);
    test_reopen();
    gemmill_plan_destroy(test_plan_of(fixed, NULL));
    assert_true(test_counts.compiles == 0 && test_counts.modules == 1);
}

typedef struct progress {
    pthread_t thread;
    size_t done, total;
    bool stops;
} progress;

static int note_progress(size_t done, size_t total, void *user) {
    progress *seen = user;
    assert_true(pthread_equal(seen->thread, pthread_self()) && done >= seen->done);
    seen->done = done;
    seen->total = total;
    return seen->stops;
}

static const char *const batch[] = {"op=gemm,m=1..32,n=1024,k=1024",
                                    "op=gemm,m=1..32,n=1024,k=1024", "op=cast,rows=1..32,cols=64",
                                    "op=moe,tokens=1..8,hidden=256,width=128,experts=4,top-k=2"};

TEST(a_batch_compiles_each_kernel_of_its_plans_once) {
    test_start_with_cache(__func__);
    progress seen = {.thread = pthread_self()};
    assert_ok(
        gemmill_prepare(test_context, batch, GM_COUNT(batch), note_progress, &seen, &test_error));
    const int compiles = test_counts.compiles;
    assert_true(compiles > 4 && seen.total == (size_t)compiles && seen.done == seen.total);
    for (size_t i = 0; i < GM_COUNT(batch); i++)
        gemmill_plan_destroy(test_plan_of(batch[i], NULL));
    assert_true(test_counts.compiles == compiles && test_counts.modules == compiles);
}

TEST(a_batch_can_be_stopped_and_names_a_bad_problem) {
    test_start_with_cache(__func__);
    progress seen = {.thread = pthread_self(), .stops = true};
    assert_error(gemmill_prepare(test_context, batch, 1, note_progress, &seen, &test_error),
                 GEMMILL_FAILED, "stopped");
    assert_error(
        gemmill_prepare(test_context, (const char *[]){fixed, NULL}, 2, NULL, NULL, &test_error),
        GEMMILL_INVALID, "problem 1");
    assert_int_equal(test_counts.compiles, 0);
    assert_ok(gemmill_prepare(test_context, NULL, 0, NULL, NULL, NULL));
}

TEST(an_entry_that_the_driver_refuses_is_compiled_again) {
    test_start_with_cache(__func__);
    gemmill_plan_destroy(test_plan_of(fixed, NULL));
    test_reopen();
    test_counts.loads_to_refuse = 1;
    test_error.message[0] = '\0';
    gemmill_plan_destroy(test_plan_of(fixed, NULL));
    assert_int_equal(test_counts.compiles, 1);
    assert_string_equal(test_error.message, "");
}

TEST(with_no_compiler_any_entry_that_agrees_with_the_pins_serves) {
    test_start_with_cache(__func__);
    gemmill_plan_destroy(test_plan_of(ranged, "tile=64x24x64,stages=2"));
    test_counts.no_compiler = true;
    test_reopen();
    gemmill_plan *plan = test_plan_of(fixed, NULL);
    assert_contains(plan->parts[0].module->config_text.text, "tile=64x24x64,stages=2");
    gemmill_plan_destroy(plan);
    assert_error(gemmill_plan_create(test_context, fixed, "stages=3", &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
    assert_error(gemmill_plan_create(test_context, "op=gemm,m=100,n=1024,k=1024,a=fp16,b=fp16",
                                     NULL, &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
    assert_null(plan);
}

/* Only a kernel of one wave prefetches its operands. */
TEST(ranges_share_a_kernel_only_if_their_source_is_the_same) {
    static const char config[] = "family=hopper,tile=128x128x128,stages=4,cluster=1x1,swap=0,"
                                 "split=1,schedule=persistent,group=8";
    static const char few[] = "op=gemm,m=65..128,n=8192,k=8192";
    static const char more[] = "op=gemm,m=513..1024,n=8192,k=8192";
    test_start_with_cache(__func__);
    gemmill_plan_destroy(test_plan_of(more, config));
    gemmill_plan_destroy(test_plan_of("op=gemm,m=1025..4096,n=8192,k=8192", config));
    assert_int_equal(test_counts.compiles, 1);

    test_counts.no_compiler = true;
    test_reopen();
    gemmill_plan *plan = test_plan_of(few, NULL);
    assert_contains(plan->parts[0].module->config_text.text, "tile=128x128x128,stages=4");
    gemmill_plan_destroy(plan);

    test_counts.no_compiler = false;
    test_reopen();
    gemmill_plan_destroy(test_plan_of(more, config));
    gemmill_plan_destroy(test_plan_of(few, config));
    assert_true(test_counts.compiles == 1 && test_counts.modules == 2);
}

static size_t cache_files(void) {
    char pattern[PATH_MAX] = "";
    glob_t files;
    gm_append(pattern, sizeof pattern, "%s/*/*", test_context->builder.cache.folder);
    const size_t count = glob(pattern, 0, NULL, &files) == 0 ? files.gl_pathc : 0;
    globfree(&files);
    return count;
}

static char large_image[1 << 21];

static gemmill_status compile_large(gm_compiler *compiler, const char *source, const char *arch,
                                    gm_binary *binary, gemmill_error *error) {
    GM_TRY(test_counting_backend.compile(compiler, source, arch, binary, error));
    gm_text_add(&binary->image, large_image, sizeof large_image);
    return gm_text_status(&binary->image, error);
}

static void count_warning(const char *message, void *count) {
    *(int *)count += strstr(message, "cannot write to the cache") != NULL;
}

/* A limit on the size of files stands in for the disk: a write stops part of the way through. */
TEST(a_full_disk_costs_one_warning_and_leaves_no_fragment) {
    static gm_backend wasteful;
    wasteful = test_counting_backend;
    wasteful.compile = compile_large;
    test_start_with_cache(__func__);
    test_context->builder.backend = &wasteful;
    int warnings = 0;
    gemmill_set_warning_handler(test_context, count_warning, &warnings);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large_image / 2, limit.rlim_max});
    gemmill_plan_destroy(test_plan_of(fixed, "stages=2"));
    gemmill_plan_destroy(test_plan_of(fixed, "stages=3"));
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(warnings, 1);
    assert_int_equal(cache_files(), 0);
    gemmill_plan_destroy(test_plan_of(fixed, "stages=4"));
    assert_int_equal(cache_files(), 1);
}

static pthread_t planner;
static atomic_int compiles_elsewhere;

/* The planner's own waits for another thread's, so that it cannot do them all itself. */
static gemmill_status compile_together(gm_compiler *compiler, const char *source, const char *arch,
                                       gm_binary *binary, gemmill_error *error) {
    compiles_elsewhere += !pthread_equal(pthread_self(), planner);
    for (int i = 0; i < 1000 && compiles_elsewhere == 0; i++)
        usleep(1000);
    return test_counting_backend.compile(compiler, source, arch, binary, error);
}

static void count_warning_to_planner(const char *message, void *count) {
    if (pthread_equal(pthread_self(), planner))
        count_warning(message, count);
}

TEST(a_plan_compiles_in_parallel_and_warns_on_the_callers_thread) {
    static gm_backend together;
    if (gm_usable_cores() < 2)
        skip();
    together = test_counting_backend;
    together.compile = compile_together;
    assert_int_equal(gm_replace_file(test_path_in("SCRATCH", "file").text, "", 0), 0);
    test_start_with_cache("file/cache");
    test_context->builder.backend = &together;
    planner = pthread_self();
    int warnings = 0;
    gemmill_set_warning_handler(test_context, count_warning_to_planner, &warnings);
    gemmill_plan_destroy(test_plan_of(ranged, NULL));
    assert_true(compiles_elsewhere > 0 && test_counts.compiles == test_counts.modules);
    assert_int_equal(warnings, 1);
}

static void *plan_and_destroy(void *status) {
    gemmill_plan *plan;
    *(gemmill_status *)status = gemmill_plan_create(test_context, fixed, NULL, &plan, NULL);
    gemmill_plan_destroy(plan);
    return NULL;
}

TEST(threads_that_plan_together_share_a_module) {
    test_start_with_cache(__func__);
    pthread_t threads[8];
    gemmill_status statuses[8];
    for (int i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, plan_and_destroy, &statuses[i]), 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    assert_memory_equal(statuses, (gemmill_status[8]){GEMMILL_OK}, sizeof statuses);
    assert_int_equal(test_counts.modules, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_kernel_is_compiled_once_and_loaded_once_a_context),
        cmocka_unit_test(a_batch_compiles_each_kernel_of_its_plans_once),
        cmocka_unit_test(a_batch_can_be_stopped_and_names_a_bad_problem),
        cmocka_unit_test(an_entry_that_the_driver_refuses_is_compiled_again),
        cmocka_unit_test(with_no_compiler_any_entry_that_agrees_with_the_pins_serves),
        cmocka_unit_test(ranges_share_a_kernel_only_if_their_source_is_the_same),
        cmocka_unit_test(a_full_disk_costs_one_warning_and_leaves_no_fragment),
        cmocka_unit_test(a_plan_compiles_in_parallel_and_warns_on_the_callers_thread),
        cmocka_unit_test(threads_that_plan_together_share_a_module),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmill_close(test_context);
    return failures;
}
