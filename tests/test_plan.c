/* Plans, launches and the cache, on a back end that only keeps count. Its binaries are sources. */
#include "tests/support/test.h"

#include <glob.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "runtime/parallel.h"
#include "runtime/plan.h"

static struct {
    atomic_int compiles, modules, launches, entered;
    bool no_compiler;
    int loads_to_refuse;
    uint32_t blocks;
    void *stream;
} seen;

static gemmill_status open_compiler(gm_compiler **compiler, gm_identity *identity,
                                    gemmill_error *error) {
    if (seen.no_compiler)
        return gm_fail(error, "there is no compiler");
    *identity = (gm_identity){0};
    *compiler = &seen;
    return GEMMILL_OK;
}

static void close_nothing(void *handle) {
    assert_ptr_equal(handle, &seen);
}

static gemmill_status compile(gm_compiler *compiler UNUSED, const char *source,
                              const char *arch UNUSED, gm_binary *binary, gemmill_error *error) {
    seen.compiles++;
    *binary = (gm_binary){0};
    gm_text_printf(&binary->image, "%s", source);
    return gm_text_status(&binary->image, error);
}

static gemmill_status open_device(int index UNUSED, gm_device **device, gm_identity *identity,
                                  gm_gpu *gpu, gemmill_error *error UNUSED) {
    *device = &seen;
    *identity = (gm_identity){0};
    *gpu = gm_gpu_default();
    return GEMMILL_OK;
}

static gemmill_status enter(gm_device *device UNUSED, gm_entry *entry,
                            gemmill_error *error UNUSED) {
    *entry = (gm_entry){0};
    seen.entered++;
    return GEMMILL_OK;
}

static void leave(gm_device *device UNUSED, gm_entry entry UNUSED) {
    seen.entered--;
}

/* A kernel that expects other boxes than its launch encodes would wait for ever. */
static bool agree_on_boxes(const gm_binary *binary, const gm_launch *launch) {
    bool clips = false;
    for (int i = 0; i < launch->argument_count; i++)
        clips |= launch->arguments[i].clips_box;
    return clips == (strstr(binary->image.data, "clipped_bytes") != NULL);
}

static gemmill_status load(gm_device *device UNUSED, const gm_binary *binary,
                           const gm_launch *launch, void **module, void **functions,
                           gemmill_error *error) {
    if (seen.loads_to_refuse-- > 0 || !strstr(binary->image.data, launch->steps[0].kernel))
        return gm_fail(error, "the driver refuses this binary");
    assert_true(agree_on_boxes(binary, launch));
    seen.modules++;
    *module = functions[0] = &seen;
    return GEMMILL_OK;
}

static void unload(gm_device *device UNUSED, void *module UNUSED) {
    seen.modules--;
}

static gemmill_status encode_map(gm_device *device UNUSED, const gm_buffer *buffer UNUSED,
                                 const gm_argument *argument UNUSED, gm_tensor_map *map UNUSED,
                                 gemmill_error *error UNUSED) {
    return GEMMILL_OK;
}

static gemmill_status launch(gm_device *device UNUSED, void *function UNUSED,
                             const gm_step *step UNUSED, uint32_t blocks, void **arguments UNUSED,
                             void *stream, gemmill_error *error) {
    seen.launches++;
    seen.blocks = blocks;
    seen.stream = stream;
    return seen.entered == 1 ? GEMMILL_OK : gm_fail(error, "the device is not current");
}

/* It can neither allocate nor synchronize, so a launch that tried would crash. */
static const gm_backend counting = {.open_compiler = open_compiler,
                                    .close_compiler = close_nothing,
                                    .compile = compile,
                                    .open_device = open_device,
                                    .close_device = close_nothing,
                                    .enter = enter,
                                    .leave = leave,
                                    .load = load,
                                    .unload = unload,
                                    .encode_map = encode_map,
                                    .launch = launch};

static const char ranged[] = "op=gemm,m=0..4096,n=1024,k=1024,a=bf16,b=bf16";
static const char fixed[] = "op=gemm,m=100,n=1024,k=1024,a=bf16,b=bf16";
static gemmill_context *context;

/* As a new process would: with the cache, and nothing else. */
static void reopen(void) {
    gemmill_close(context);
    assert_int_equal(seen.modules, 0);
    seen.compiles = seen.launches = 0;
    assert_ok(gm_context_open(&counting, 0, &context, &test_error));
}

static void start_with_cache(const char *name) {
    setenv("GEMMILL_CACHE", test_path_in("SCRATCH", name).text, 1);
    seen.no_compiler = false;
    seen.loads_to_refuse = 0;
    reopen();
}

static gemmill_plan *plan_of(const char *problem, const char *config) {
    gemmill_plan *plan;
    assert_ok(gemmill_plan_create(context, problem, config, &plan, &test_error));
    return plan;
}

static gemmill_status launch_at(const gemmill_plan *plan, int64_t m) {
    const gemmill_buffer buffers[] = {{.name = "a", .data = gm_device_pointer(0x1000)},
                                      {.name = "b", .data = gm_device_pointer(0x2000)},
                                      {.name = "d", .data = gm_device_pointer(0x3000)}};
    return gemmill_launch(plan, &m, 1, buffers, GM_COUNT(buffers), &context, &test_error);
}

TEST(every_m_in_turn_costs_a_handful_of_compiles) {
    start_with_cache(__func__);
    gemmill_plan *plan = plan_of(ranged, NULL);
    const int compiles = seen.compiles;
    assert_in_range(compiles, 1, 32);
    for (int64_t m = 1; m <= 4096; m++)
        assert_ok(launch_at(plan, m));
    assert_int_equal(seen.launches, 4096);
    assert_int_equal(seen.compiles, compiles);
    assert_int_equal(seen.entered, 0);
    assert_ptr_equal(seen.stream, &context);
    gemmill_plan_destroy(plan);
}

TEST(every_kind_of_problem_has_a_plan_on_few_sms) {
    static const char *const problems[] = {
        "op=gemm,m=1..512,n=256,k=16384",
        "op=gemm,m=16,n=4096,k=4096,b=mxfp4",
        "op=gemm,m=16,n=4096,k=4096,sparse=1",
        "op=gemm,m=4096,n=4096,k=4096,a=fp8-1x128,b=fp8-128x128",
        "op=gemm,m=33,n=77,k=99,a=bf16,b=bf16",
        "op=cast,rows=1..4096,cols=65536,format=fp8-row",
        "op=cast,rows=8192,cols=4096,format=fp8-row,transpose=1",
        "op=cast,rows=8192,cols=4096,format=fp8-tensor",
    };
    static const int limits[] = {1, 3, 100};
    for (size_t i = 0; i < GM_COUNT(limits); i++) {
        start_with_cache(__func__);
        gm_context_share(context, (gm_sharing){.sms = limits[i]});
        for (size_t j = 0; j < GM_COUNT(problems); j++)
            gemmill_plan_destroy(plan_of(problems[j], NULL));
        for (const gm_module *module = context->modules; module; module = module->next)
            for (int step = 0; step < module->launch.step_count; step++)
                assert_in_range(module->launch.steps[step].cluster_blocks, 1, limits[i]);
    }
}

static const char long_k[] = "op=gemm,m=1..2048,n=64,k=16384,a=bf16,b=bf16";

static uint64_t workspace_bytes(const gemmill_plan *plan, int64_t m) {
    gemmill_buffer_info info;
    assert_ok(gemmill_plan_buffer(plan, &m, 1, 3, &info, &test_error));
    assert_string_equal(info.name, "workspace");
    return info.bytes;
}

/* How many kernels it starts. A split K takes a second, to add the partial sums. */
static int launches_with_workspace(const gemmill_plan *plan, int64_t m, uint64_t address,
                                   uint64_t bytes) {
    const gemmill_buffer buffers[] = {
        {.name = "a", .data = gm_device_pointer(0x1000)},
        {.name = "b", .data = gm_device_pointer(0x2000)},
        {.name = "d", .data = gm_device_pointer(0x3000)},
        {"workspace", gm_device_pointer(address), .rows = 1, .columns = (int64_t)bytes}};
    seen.launches = 0;
    assert_ok(gemmill_launch(plan, &m, 1, buffers, GM_COUNT(buffers), NULL, &test_error));
    return seen.launches;
}

TEST(a_workspace_is_optional_and_one_for_a_larger_m_will_do) {
    start_with_cache(__func__);
    gemmill_plan *plan = plan_of(long_k, "family=portable");
    int splits = 0;
    for (int64_t m = 1; m < 2048; m++) {
        assert_true(workspace_bytes(plan, m) <= workspace_bytes(plan, m + 1));
        const int launches = launches_with_workspace(plan, m, 0x4000, workspace_bytes(plan, m));
        assert_int_equal(launches, gm_plan_part_for(plan, m)->module->config.split > 1 ? 2 : 1);
        splits += launches == 2;
        assert_int_equal(launches_with_workspace(plan, m, 0, 0), 1);
        assert_ok(launch_at(plan, m));
        assert_int_equal(seen.launches, 2);
    }
    assert_true(splits > 0);
    gemmill_plan_destroy(plan);
}

TEST(a_pinned_split_needs_its_workspace_and_never_stands_in_for_a_fallback) {
    static const char problem[] = "op=gemm,m=1..16,n=64,k=16384,a=bf16,b=bf16";
    start_with_cache(__func__);
    gemmill_plan *plan = plan_of(problem, "family=portable,split=4");
    assert_error(launch_at(plan, 5), GEMMILL_INVALID,
                 "'workspace' is missing, and this launch needs one of");
    gemmill_plan_destroy(plan);
    seen.no_compiler = true;
    reopen();
    assert_error(gemmill_plan_create(context, problem, "family=portable", &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
}

TEST(an_empty_or_refused_launch_reaches_no_device) {
    start_with_cache(__func__);
    gemmill_plan *plan = plan_of(ranged, NULL);
    assert_ok(launch_at(plan, 0));
    assert_error(launch_at(plan, 4097), GEMMILL_INVALID, "m=4097 is outside");
    assert_error(launch_at(plan, -1), GEMMILL_INVALID, "m=-1 is outside");
    assert_error(launch_at(NULL, 1), GEMMILL_INVALID, "the plan is NULL");
    assert_int_equal(seen.launches, 0);
    gemmill_plan_destroy(plan);
}

TEST(a_grid_may_pass_65535_blocks_but_not_32_bits) {
    static const char config[] = "tile=64x64x64,cluster=1x1,split=1,schedule=non-persistent";
    start_with_cache(__func__);
    gemmill_plan *narrow = plan_of("op=gemm,m=1..2147483647,n=64,k=64,a=bf16,b=bf16", config);
    gemmill_plan *wide = plan_of("op=gemm,m=1..2147483647,n=65536,k=64,a=bf16,b=bf16", config);
    assert_ok(launch_at(narrow, INT32_MAX));
    assert_int_equal(seen.blocks, 1 << 25);
    assert_error(launch_at(wide, INT32_MAX), GEMMILL_INVALID, "needs more than 2147483647 blocks");
    gemmill_plan_destroy(narrow);
    gemmill_plan_destroy(wide);
}

TEST(a_plan_describes_itself) {
    start_with_cache(__func__);
    gemmill_plan *plan = plan_of("k=20,n=8,m=1..9,op=gemm,align=16", "stages=3");
    assert_string_equal(gemmill_plan_problem(plan),
                        "op=gemm,m=1..9,n=8,k=20,a=fp8-row,b=fp8-row,out=bf16,align=16");
    const int64_t m = 5;
    const char *config;
    assert_ok(gemmill_plan_config(plan, &m, 1, &config, &test_error));
    assert_contains(config, "stages=3");
    char found[256] = "";
    gemmill_buffer_info info;
    for (size_t i = 0; i < gemmill_plan_buffer_count(plan); i++) {
        assert_ok(gemmill_plan_buffer(plan, &m, 1, i, &info, &test_error));
        gm_append(found, sizeof found, "%s %s %d; ", info.name, info.element, (int)info.bytes);
    }
    assert_string_equal(found, "a e4m3 160; a.scale fp32 20; b e4m3 256; b.scale fp32 32; "
                               "d bf16 80; workspace byte 0; ");
    assert_error(gemmill_plan_buffer(plan, &m, 1, 6, &info, &test_error), GEMMILL_INVALID,
                 "no buffer 6");
    gemmill_plan_destroy(plan);
}

static int64_t side_at(const gemmill_formula *side, const int64_t extents[3]) {
    int64_t value = side->times;
    for (int axis = 0; axis < 3; axis++)
        value *= side->per[axis] ? gm_ceil_div(extents[axis], side->per[axis]) : 1;
    return value;
}

TEST(a_problems_formulas_give_the_sizes_that_its_plan_does) {
    static const char *const problems[] = {
        "op=gemm,m=0..16,n=0..999,k=0..999,a=bf16,b=nvfp4,scale-layout=blocked,bias=1",
        "op=gemm,m=0..16,n=0..999,k=0..999,b=fp8-128x128",
        "op=gemm,m=0..16,n=0..999,k=0..999,sparse=1"};
    start_with_cache(__func__);
    uint64_t seed = 1;
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        gemmill_plan *plan = plan_of(problems[i], NULL);
        gemmill_tensor_info tensors[8];
        size_t count;
        assert_ok(gemmill_problem_tensors(problems[i], NULL, tensors, 8, &count, &test_error));
        assert_int_equal(count + 1, gemmill_plan_buffer_count(plan));
        for (size_t round = 0; round < 20 * count; round++) {
            const gemmill_tensor_info *tensor = &tensors[round % count];
            const int64_t extents[] = {test_random(&seed, 0, 16), test_random(&seed, 0, 999),
                                       test_random(&seed, 0, 999)};
            gemmill_buffer_info info;
            assert_ok(gemmill_plan_buffer(plan, extents, 3, round % count, &info, &test_error));
            assert_string_equal(tensor->name, info.name);
            assert_string_equal(tensor->element, info.element);
            assert_int_equal(side_at(&tensor->rows, extents), info.rows);
            assert_int_equal(side_at(&tensor->columns, extents), info.columns);
            assert_int_equal(tensor->alignment, info.alignment);
            assert_int_equal(tensor->written, info.written);
            assert_ptr_equal(tensor->tag, info.tag);
        }
        gemmill_plan_destroy(plan);
    }
}

TEST(a_list_stops_at_its_capacity_and_counts_the_rest) {
    gemmill_format_info formats[2] = {0};
    assert_int_equal(gemmill_formats(formats, 1), GM_FORMATS);
    assert_string_equal(formats[0].name, "fp8-row");
    assert_null(formats[1].name);
    gemmill_tensor_info tensors[2] = {0};
    size_t count;
    assert_ok(gemmill_problem_tensors(fixed, "h200", tensors, 1, &count, &test_error));
    assert_int_equal(count, 3);
    assert_string_equal(tensors[0].name, "a");
    assert_null(tensors[1].name);
    assert_error(gemmill_problem_tensors(fixed, "h1", NULL, 0, &count, &test_error),
                 GEMMILL_INVALID, "h100");
    assert_int_equal(gemmill_problem_tensors(NULL, NULL, NULL, 0, &count, NULL), GEMMILL_INVALID);
    assert_int_equal(gemmill_problem_tensors(fixed, NULL, NULL, 1, &count, NULL), GEMMILL_INVALID);
    assert_int_equal(gemmill_problem_tensors(fixed, NULL, NULL, 0, NULL, NULL), GEMMILL_INVALID);
}

TEST(a_kernel_is_compiled_once_and_loaded_once_a_context) {
    start_with_cache(__func__);
    gemmill_plan_destroy(plan_of(fixed, NULL));
    gemmill_plan_destroy(plan_of(fixed, NULL));
    assert_true(seen.compiles == 1 && seen.modules == 1);
    reopen();
    gemmill_plan_destroy(plan_of(fixed, NULL));
    assert_true(seen.compiles == 0 && seen.modules == 1);
}

TEST(an_entry_that_the_driver_refuses_is_compiled_again) {
    start_with_cache(__func__);
    gemmill_plan_destroy(plan_of(fixed, NULL));
    reopen();
    seen.loads_to_refuse = 1;
    test_error.message[0] = '\0';
    gemmill_plan_destroy(plan_of(fixed, NULL));
    assert_int_equal(seen.compiles, 1);
    assert_string_equal(test_error.message, "");
}

TEST(with_no_compiler_any_entry_that_agrees_with_the_pins_serves) {
    start_with_cache(__func__);
    gemmill_plan_destroy(plan_of(ranged, "tile=64x24x64,stages=2"));
    seen.no_compiler = true;
    reopen();
    gemmill_plan *plan = plan_of(fixed, NULL);
    assert_contains(plan->parts[0].module->config_text.text, "tile=64x24x64,stages=2");
    gemmill_plan_destroy(plan);
    assert_error(gemmill_plan_create(context, fixed, "stages=3", &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
    assert_error(gemmill_plan_create(context, "op=gemm,m=100,n=1024,k=1024,a=fp16,b=fp16", NULL,
                                     &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
    assert_null(plan);
}

/* Only a kernel of one wave prefetches its operands. */
TEST(ranges_share_a_kernel_only_if_their_source_is_the_same) {
    static const char config[] = "family=hopper,tile=128x128x128,stages=4,cluster=1x1,swap=0,"
                                 "split=1,schedule=persistent,group=8";
    static const char few[] = "op=gemm,m=65..128,n=8192,k=8192";
    static const char more[] = "op=gemm,m=513..1024,n=8192,k=8192";
    start_with_cache(__func__);
    gemmill_plan_destroy(plan_of(more, config));
    gemmill_plan_destroy(plan_of("op=gemm,m=1025..4096,n=8192,k=8192", config));
    assert_int_equal(seen.compiles, 1);

    seen.no_compiler = true;
    reopen();
    gemmill_plan *plan = plan_of(few, NULL);
    assert_contains(plan->parts[0].module->config_text.text, "tile=128x128x128,stages=4");
    gemmill_plan_destroy(plan);

    seen.no_compiler = false;
    reopen();
    gemmill_plan_destroy(plan_of(more, config));
    gemmill_plan_destroy(plan_of(few, config));
    assert_true(seen.compiles == 1 && seen.modules == 2);
}

static size_t cache_files(void) {
    char pattern[PATH_MAX] = "";
    glob_t files;
    gm_append(pattern, sizeof pattern, "%s/*/*", context->builder.cache.folder);
    const size_t count = glob(pattern, 0, NULL, &files) == 0 ? files.gl_pathc : 0;
    globfree(&files);
    return count;
}

static char large_image[1 << 21];

static gemmill_status compile_large(gm_compiler *compiler, const char *source, const char *arch,
                                    gm_binary *binary, gemmill_error *error) {
    GM_TRY(compile(compiler, source, arch, binary, error));
    gm_text_add(&binary->image, large_image, sizeof large_image);
    return gm_text_status(&binary->image, error);
}

static void count_warning(const char *message, void *count) {
    *(int *)count += strstr(message, "cannot write to the cache") != NULL;
}

/* A limit on the size of files stands in for the disk: a write stops part of the way through. */
TEST(a_full_disk_costs_one_warning_and_leaves_no_fragment) {
    static gm_backend wasteful;
    wasteful = counting;
    wasteful.compile = compile_large;
    start_with_cache(__func__);
    context->builder.backend = &wasteful;
    int warnings = 0;
    gemmill_set_warning_handler(context, count_warning, &warnings);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large_image / 2, limit.rlim_max});
    gemmill_plan_destroy(plan_of(fixed, "stages=2"));
    gemmill_plan_destroy(plan_of(fixed, "stages=3"));
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_int_equal(warnings, 1);
    assert_int_equal(cache_files(), 0);
    gemmill_plan_destroy(plan_of(fixed, "stages=4"));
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
    return compile(compiler, source, arch, binary, error);
}

static void count_warning_to_planner(const char *message, void *count) {
    if (pthread_equal(pthread_self(), planner))
        count_warning(message, count);
}

TEST(a_plan_compiles_in_parallel_and_warns_on_the_callers_thread) {
    static gm_backend together;
    if (gm_usable_cores() < 2)
        skip();
    together = counting;
    together.compile = compile_together;
    assert_int_equal(gm_replace_file(test_path_in("SCRATCH", "file").text, "", 0), 0);
    start_with_cache("file/cache");
    context->builder.backend = &together;
    planner = pthread_self();
    int warnings = 0;
    gemmill_set_warning_handler(context, count_warning_to_planner, &warnings);
    gemmill_plan_destroy(plan_of(ranged, NULL));
    assert_true(compiles_elsewhere > 0 && seen.compiles == seen.modules);
    assert_int_equal(warnings, 1);
}

static void *plan_and_destroy(void *status) {
    gemmill_plan *plan;
    *(gemmill_status *)status = gemmill_plan_create(context, fixed, NULL, &plan, NULL);
    gemmill_plan_destroy(plan);
    return NULL;
}

TEST(threads_that_plan_together_share_a_module) {
    start_with_cache(__func__);
    pthread_t threads[8];
    gemmill_status statuses[8];
    for (int i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, plan_and_destroy, &statuses[i]), 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    assert_memory_equal(statuses, (gemmill_status[8]){GEMMILL_OK}, sizeof statuses);
    assert_int_equal(seen.modules, 1);
}

TEST(the_interface_refuses_what_is_missing) {
    gemmill_context *opened;
    gemmill_plan *plan;
    char *source;
    assert_error(gemmill_open("gpu=0", &opened, &test_error), GEMMILL_INVALID, "key 'gpu'");
    assert_error(gemmill_open("device=-1", &opened, &test_error), GEMMILL_INVALID, "device=-1");
    assert_error(gemmill_open("sms=0", &opened, &test_error), GEMMILL_INVALID, "sms=0");
    assert_error(gemmill_open("dependent-launch=no", &opened, &test_error), GEMMILL_INVALID,
                 "dependent-launch=no");
    assert_null(opened);
    assert_int_equal(gemmill_open(NULL, NULL, NULL), GEMMILL_INVALID);
    assert_int_equal(gemmill_plan_create(NULL, fixed, NULL, &plan, NULL), GEMMILL_INVALID);
    assert_int_equal(gemmill_source(NULL, NULL, NULL, &source, NULL), GEMMILL_INVALID);
    assert_error(gemmill_source(fixed, NULL, "h1", &source, &test_error), GEMMILL_INVALID, "h100");
    gemmill_close(NULL);
    gemmill_plan_destroy(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_m_in_turn_costs_a_handful_of_compiles),
        cmocka_unit_test(every_kind_of_problem_has_a_plan_on_few_sms),
        cmocka_unit_test(a_workspace_is_optional_and_one_for_a_larger_m_will_do),
        cmocka_unit_test(a_pinned_split_needs_its_workspace_and_never_stands_in_for_a_fallback),
        cmocka_unit_test(an_empty_or_refused_launch_reaches_no_device),
        cmocka_unit_test(a_grid_may_pass_65535_blocks_but_not_32_bits),
        cmocka_unit_test(a_plan_describes_itself),
        cmocka_unit_test(a_problems_formulas_give_the_sizes_that_its_plan_does),
        cmocka_unit_test(a_list_stops_at_its_capacity_and_counts_the_rest),
        cmocka_unit_test(a_kernel_is_compiled_once_and_loaded_once_a_context),
        cmocka_unit_test(an_entry_that_the_driver_refuses_is_compiled_again),
        cmocka_unit_test(with_no_compiler_any_entry_that_agrees_with_the_pins_serves),
        cmocka_unit_test(ranges_share_a_kernel_only_if_their_source_is_the_same),
        cmocka_unit_test(a_full_disk_costs_one_warning_and_leaves_no_fragment),
        cmocka_unit_test(a_plan_compiles_in_parallel_and_warns_on_the_callers_thread),
        cmocka_unit_test(threads_that_plan_together_share_a_module),
        cmocka_unit_test(the_interface_refuses_what_is_missing),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmill_close(context);
    return failures;
}
