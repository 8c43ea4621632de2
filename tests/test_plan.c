/* Plans and launches, on a back end that only keeps count. */
#include "tests/support/test.h"

#include "tests/support/counting.h"

static const char ranged[] = "op=gemm,m=0..4096,n=1024,k=1024,a=bf16,b=bf16";
static const char fixed[] = "op=gemm,m=100,n=1024,k=1024,a=bf16,b=bf16";

static gemmill_status launch_at(const gemmill_plan *plan, int64_t m) {
    const gemmill_buffer buffers[] = {{.name = "a", .data = gm_device_pointer(0x1000)},
                                      {.name = "b", .data = gm_device_pointer(0x2000)},
                                      {.name = "d", .data = gm_device_pointer(0x3000)}};
    return gemmill_launch(plan, &m, 1, buffers, GM_COUNT(buffers), &test_context, &test_error);
}

static gemmill_status launch_with_every_buffer(const gemmill_plan *plan, int64_t m) {
    gemmill_buffer buffers[GM_MAX_TENSORS + 1];
    const size_t count = gemmill_plan_buffer_count(plan);
    for (size_t i = 0; i < count; i++) {
        gemmill_buffer_info info;
        assert_ok(gemmill_plan_buffer(plan, &m, 1, i, &info, &test_error));
        buffers[i] = (gemmill_buffer){info.name, gm_device_pointer((i + 1) << 40), .tag = info.tag};
    }
    return gemmill_launch(plan, &m, 1, buffers, count, NULL, &test_error);
}

TEST(every_m_in_turn_costs_a_handful_of_compiles) {
    test_start_with_cache(__func__);
    gemmill_plan *plan = test_plan_of(ranged, NULL);
    const int compiles = test_counts.compiles;
    assert_in_range(compiles, 1, 32);
    for (int64_t m = 1; m <= 4096; m++)
        assert_ok(launch_at(plan, m));
    assert_int_equal(test_counts.launches, 4096);
    assert_int_equal(test_counts.compiles, compiles);
    assert_int_equal(test_counts.entered, 0);
    assert_ptr_equal(test_counts.stream, &test_context);
    gemmill_plan_destroy(plan);
}

/* A layer has two GEMMs, and three other kernels at most. */
TEST(fused_packed_and_grouped_problems_cost_no_more_compiles) {
    static const struct {
        const char *problem;
        int most;
    } cases[] = {
        {"op=gemm,m=1..4096,n=1024,k=1024,activation=swiglu,out-format=mxfp8,epilogue=x+1", 32},
        {"op=gemm,m=1..4096,n=1024,k=1024,b=int4-g128,packed=1,batch-invariant=1", 32},
        {"op=gemm,m=1..4096,n=1024,k=1024,groups=8", 32},
        {"op=cast,rows=1..4096,cols=1024,both=1,groups=8,gather=2", 1},
        {"op=cast,rows=1..4096,cols=1024,prologue=rmsnorm,weight=1,backward=1", 1},
        {"op=moe,tokens=1..4096,hidden=1024,width=512,experts=8,top-k=2", 2 * 32 + 3}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        test_start_with_cache(__func__);
        gemmill_plan *plan = test_plan_of(cases[i].problem, NULL);
        const int compiles = test_counts.compiles;
        assert_in_range(compiles, 1, cases[i].most);
        for (int64_t m = 1; m <= 4096; m++)
            assert_ok(launch_with_every_buffer(plan, m));
        assert_true(test_counts.launches >= 4096);
        assert_int_equal(test_counts.compiles, compiles);
        gemmill_plan_destroy(plan);
    }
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
        "op=gemm,m=21,n=4096,k=4096,activation=swiglu,out-format=fp8-1x128",
        "op=gemm,m=16,n=4096,k=4096,b=int4-g128,packed=1",
        "op=gemm,m=512,n=1024,k=4096,groups=8,grouping=k",
        "op=cast,rows=1024,cols=1024,both=1,groups=8,grouping=batched",
        "op=cast,rows=8192,cols=4096,prologue=rmsnorm,weight=1,backward=1",
        "op=moe,tokens=64,hidden=1024,width=512,experts=8,top-k=2",
    };
    static const int limits[] = {1, 3, 100};
    for (size_t i = 0; i < GM_COUNT(limits); i++) {
        test_start_with_cache(__func__);
        gm_context_share(test_context, (gm_sharing){.sms = limits[i]});
        for (size_t j = 0; j < GM_COUNT(problems); j++)
            gemmill_plan_destroy(test_plan_of(problems[j], NULL));
        for (const gm_module *module = test_context->modules; module; module = module->next)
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
    test_counts.launches = 0;
    assert_ok(gemmill_launch(plan, &m, 1, buffers, GM_COUNT(buffers), NULL, &test_error));
    return test_counts.launches;
}

TEST(a_workspace_is_optional_and_one_for_a_larger_m_will_do) {
    test_start_with_cache(__func__);
    gemmill_plan *plan = test_plan_of(long_k, "family=portable");
    int splits = 0;
    for (int64_t m = 1; m < 2048; m++) {
        assert_true(workspace_bytes(plan, m) <= workspace_bytes(plan, m + 1));
        const int launches = launches_with_workspace(plan, m, 0x4000, workspace_bytes(plan, m));
        assert_int_equal(launches, gm_plan_part_for(plan, m)->module->config.split > 1 ? 2 : 1);
        splits += launches == 2;
        assert_int_equal(launches_with_workspace(plan, m, 0, 0), 1);
        assert_ok(launch_at(plan, m));
        assert_int_equal(test_counts.launches, 2);
    }
    assert_true(splits > 0);
    gemmill_plan_destroy(plan);
}

TEST(a_pinned_split_needs_its_workspace_and_never_stands_in_for_a_fallback) {
    static const char problem[] = "op=gemm,m=1..16,n=64,k=16384,a=bf16,b=bf16";
    test_start_with_cache(__func__);
    gemmill_plan *plan = test_plan_of(problem, "family=portable,split=4");
    assert_error(launch_at(plan, 5), GEMMILL_INVALID,
                 "'workspace' is missing, and this launch needs one of");
    gemmill_plan_destroy(plan);
    test_counts.no_compiler = true;
    test_reopen();
    assert_error(gemmill_plan_create(test_context, problem, "family=portable", &plan, &test_error),
                 GEMMILL_FAILED, "there is no compiler");
}

TEST(an_empty_or_refused_launch_reaches_no_device) {
    test_start_with_cache(__func__);
    gemmill_plan *plan = test_plan_of(ranged, NULL);
    assert_ok(launch_at(plan, 0));
    assert_error(launch_at(plan, 4097), GEMMILL_INVALID, "m=4097 is outside");
    assert_error(launch_at(plan, -1), GEMMILL_INVALID, "m=-1 is outside");
    assert_error(launch_at(NULL, 1), GEMMILL_INVALID, "the plan is NULL");
    assert_int_equal(test_counts.launches, 0);
    gemmill_plan_destroy(plan);
}

TEST(a_grid_may_pass_65535_blocks_but_not_32_bits) {
    static const char config[] = "tile=64x64x64,cluster=1x1,split=1,schedule=non-persistent";
    test_start_with_cache(__func__);
    gemmill_plan *narrow = test_plan_of("op=gemm,m=1..2147483647,n=64,k=64,a=bf16,b=bf16", config);
    gemmill_plan *wide = test_plan_of("op=gemm,m=1..2147483647,n=65536,k=64,a=bf16,b=bf16", config);
    assert_ok(launch_at(narrow, INT32_MAX));
    assert_int_equal(test_counts.blocks, 1 << 25);
    assert_error(launch_at(wide, INT32_MAX), GEMMILL_INVALID, "needs more than 2147483647 blocks");
    gemmill_plan_destroy(narrow);
    gemmill_plan_destroy(wide);
}

TEST(a_plan_describes_itself) {
    test_start_with_cache(__func__);
    gemmill_plan *plan = test_plan_of("k=20,n=8,m=1..9,op=gemm,align=16", "stages=3");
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
    return value + side->plus;
}

TEST(a_problems_formulas_give_the_sizes_that_its_plan_does) {
    static const char *const problems[] = {
        "op=gemm,m=0..16,n=0..999,k=0..999,a=bf16,b=nvfp4,scale-layout=blocked,bias=1",
        "op=gemm,m=0..16,n=0..999,k=0..999,b=fp8-128x128",
        "op=gemm,m=0..16,n=0..999,k=0..999,sparse=1"};
    test_start_with_cache(__func__);
    uint64_t seed = 1;
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        gemmill_plan *plan = test_plan_of(problems[i], NULL);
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
        cmocka_unit_test(fused_packed_and_grouped_problems_cost_no_more_compiles),
        cmocka_unit_test(every_kind_of_problem_has_a_plan_on_few_sms),
        cmocka_unit_test(a_workspace_is_optional_and_one_for_a_larger_m_will_do),
        cmocka_unit_test(a_pinned_split_needs_its_workspace_and_never_stands_in_for_a_fallback),
        cmocka_unit_test(an_empty_or_refused_launch_reaches_no_device),
        cmocka_unit_test(a_grid_may_pass_65535_blocks_but_not_32_bits),
        cmocka_unit_test(a_plan_describes_itself),
        cmocka_unit_test(a_problems_formulas_give_the_sizes_that_its_plan_does),
        cmocka_unit_test(a_list_stops_at_its_capacity_and_counts_the_rest),
        cmocka_unit_test(the_interface_refuses_what_is_missing),
    };
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gemmill_close(test_context);
    return failures;
}
