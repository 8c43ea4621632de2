/* What the harness asks of cuBLASLt, verified by a stand-in that reads scales as NVIDIA's manual
 * lays them out. */
#include "tests/support/emulator.h"

#include <string.h>

#include "gen/core/bound.h"
#include "harness/bench.h"
#include "harness/check.h"
#include "harness/peers/elementwise.h"
#include "tests/support/cublaslt.h"

static bool peer_agrees(gemmill_context *context, const char *problem) {
    const gm_cublaslt peer = test_peer_on(context);
    gemmill_plan *plan;
    gm_check check;
    assert_ok(gemmill_plan_create(context, problem, NULL, &plan, &test_error));
    assert_ok(gm_check_plan(plan, gm_shape_largest(&plan->problem.shape), &peer, NULL, &check,
                            &test_error));
    assert_true(test_peer.bf16_products == 0 || !plan->problem.a->scale);
    gemmill_plan_destroy(plan);
    return check.peer_error > 0;
}

TEST(the_peer_gets_scales_in_its_own_layouts) {
    gemmill_context *context = open_emulator("sm_89");
    assert_true(peer_agrees(context, "op=gemm,m=8,n=260,k=656,b=fp8-128x128"));
    assert_true(peer_agrees(context, "op=gemm,m=12,n=40,k=272,b=fp8-1x128"));
    assert_true(peer_agrees(context, "op=gemm,m=12,n=40,k=32,a=fp8-tensor,b=fp8-row"));
    assert_true(
        peer_agrees(context, "op=gemm,m=5,n=24,k=32,a=bf16,b=bf16,groups=3,grouping=batched"));
    assert_false(peer_agrees(context, "op=gemm,m=7,n=40,k=272,b=fp8-128x128"));
    gemmill_close(context);
    context = open_emulator("sm_90a");
    assert_true(peer_agrees(context, "op=gemm,m=12,n=40,k=272,a=fp8-1x128,b=fp8-row"));
    assert_true(peer_agrees(context, "op=gemm,m=12,n=260,k=272,a=fp8-1x128,b=fp8-tensor"));
    gemmill_close(context);
}

/* These three take the place of harness/graph.c. */
gemmill_status gm_graph_record(const gemmill_context *context UNUSED, gm_enqueue *enqueue,
                               void *user, int count, void **graph, gemmill_error *error) {
    *graph = NULL;
    return enqueue(NULL, count - 1, user, error);
}

gemmill_status gm_graph_replay(const gemmill_context *context UNUSED, void *graph UNUSED,
                               double *seconds, gemmill_error *error UNUSED) {
    *seconds = 1;
    return GEMMILL_OK;
}

void gm_graph_destroy(const gemmill_context *context UNUSED, void *graph UNUSED) {
}

static bool refuses_activations;
static int second_kernels;

static gemmill_status compile_nothing(gm_compiler *compiler UNUSED, const char *source,
                                      const char *arch UNUSED, gm_binary *binary,
                                      gemmill_error *error) {
    *binary = (gm_binary){0};
    gm_text_printf(&binary->image, "%s", source);
    return gm_text_status(&binary->image, error);
}

static gemmill_status launch_nothing(gm_device *device UNUSED, void *function UNUSED,
                                     const gm_step *step, uint32_t blocks UNUSED,
                                     void **arguments UNUSED, void *stream UNUSED,
                                     gemmill_error *error UNUSED) {
    second_kernels += strcmp(step->kernel, "activate") == 0;
    return GEMMILL_OK;
}

/* The set of baselines that got a time, on a device that only pretends to time. */
static unsigned baselines_of(const char *problem) {
    gemmill_context *context = open_emulator("sm_89");
    gm_backend timing = *context->backend;
    timing.launch = launch_nothing;
    timing.compile = compile_nothing;
    context->backend = context->builder.backend = &timing;
    *context->builder.cache.folder = '\0'; /* these binaries are not real */
    second_kernels = 0;
    context->gpu.l2_mib = 1;
    const gm_cublaslt peer = test_peer_on(context);
    gm_testbed testbed = {.context = context, .peer = &peer};
    gemmill_plan *plan;
    gm_trial trial;
    gm_bench bench;
    test_peer.idle = true;
    test_peer.refuses_activations = refuses_activations;
    assert_ok(gemmill_plan_create(context, problem, NULL, &plan, &test_error));
    assert_ok(gm_trial_open(&trial, context, &plan->problem, gm_shape_largest(&plan->problem.shape),
                            GM_RANDOM_DATA, true, &test_error));
    assert_ok(gm_bench_plan(&testbed, plan, &trial, &bench, &test_error));
    assert_int_equal(bench.refusal.status, GEMMILL_OK);
    gm_bare_read_close(&testbed.bare_read);
    gm_trial_close(&trial);
    gemmill_plan_destroy(plan);
    gemmill_close(context);
    unsigned baselines = 0;
    for (int baseline = 0; baseline < GM_BASELINES; baseline++)
        baselines |= (unsigned)(bench.baseline_seconds[baseline] > 0) << baseline;
    assert_int_equal(test_peer.bf16_products > 0, baselines >> GM_CUBLAS_BF16 & 1);
    return baselines;
}

TEST(each_kind_of_gemm_meets_its_baseline) {
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,b=fp8-128x128"), 1 << GM_CUBLASLT);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,b=mxfp8,mx=folded"),
                     1 << GM_CUBLAS_BF16);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,a=bf16,b=fp8-row"),
                     1 << GM_CUBLAS_BF16);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,a=fp8-1x128,b=fp8-tensor"),
                     1 << GM_CUBLASLT | 1 << GM_CUBLASLT_TENSOR);
}

TEST(an_activation_meets_cublaslt_with_its_epilogue_or_else_only_with_a_second_kernel) {
    const unsigned all = 1 << GM_CUBLASLT | 1 << GM_CUBLASLT_TENSOR | 1 << GM_OUR_PLAIN;
    static const struct {
        const char *problem;
        bool refused;
        int epilogues;
    } cases[] = {{"op=gemm,m=132,n=256,k=256,activation=gelu,bias=1", false, 36},
                 {"op=gemm,m=132,n=256,k=256,activation=relu", false, 2},
                 {"op=gemm,m=132,n=256,k=256,activation=relu", true, 0},
                 {"op=gemm,m=132,n=256,k=256,activation=silu", false, 0}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        refuses_activations = cases[i].refused;
        assert_int_equal(baselines_of(cases[i].problem), all);
        assert_int_equal(test_peer.epilogues, cases[i].epilogues);
        assert_true(second_kernels > 0);
    }
}

TEST(other_fusions_meet_our_own_kernels) {
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,add=1"), 1 << GM_OUR_PLAIN);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,activation=relu,epilogue=x * x"),
                     1 << GM_OUR_PLAIN);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,activation=geglu,out-format=mxfp8"),
                     1 << GM_OUR_PLAIN);
    static const char *const swiglus[] = {
        "op=gemm,m=129..200,n=512,k=256,activation=swiglu,out-format=fp8-1x128",
        "op=gemm,m=132,n=250,k=256,activation=swiglu,out-format=mxfp8",
        "op=gemm,m=132,n=256,k=256,activation=swiglu,out-format=fp8-tensor"};
    for (size_t i = 0; i < GM_COUNT(swiglus); i++)
        assert_int_equal(baselines_of(swiglus[i]), 1 << GM_OUR_PLAIN | 1 << GM_OUR_UNFUSED);
}

TEST(the_roofline_counts_c_and_half_the_columns_as_codes) {
    const gm_problem problem =
        test_problem_of("op=gemm,m=8,n=512,k=64,activation=swiglu,add=1,out-format=fp8-1x128");
    const gm_gpu gpu = gm_gpu_default();
    const gm_roofline roofline = gm_roofline_of(&problem, gm_shape_largest(&problem.shape), &gpu);
    assert_int_equal(roofline.bytes, (8 + 512) * (64 + 4) + 8 * (256 * 2 + 256 + 2 * 4));
    assert_int_equal(roofline.operations, 2 * 8 * 512 * 64);
}

TEST(groups_meet_only_the_baselines_that_do_their_work) {
    assert_int_equal(baselines_of("op=gemm,m=600,n=256,k=256,groups=2"), 0);
    assert_int_equal(baselines_of("op=gemm,m=600,n=256,k=256,groups=8"), 1 << GM_BARE_READ);
    assert_int_equal(baselines_of("op=gemm,m=8,n=256,k=256,groups=2,grouping=k"), 0);
    assert_int_equal(baselines_of("op=gemm,m=132,n=256,k=256,groups=2,grouping=batched,"
                                  "activation=swiglu,out-format=fp8-1x128"),
                     1 << GM_OUR_PLAIN);
}

static gm_roofline roofline_of(const char *keys) {
    gm_label text = {"op=gemm,n=64,k=256,a=bf16,b=bf16,"};
    gm_append(text.text, sizeof text.text, "%s", keys);
    const gm_problem problem = test_problem_of(text.text);
    const gm_gpu gpu = gm_gpu_default();
    return gm_roofline_of(&problem, gm_shape_largest(&problem.shape), &gpu);
}

/* Two rows at random among four groups use 1.75 of them, and four among four use 175/64. */
TEST(the_roofline_counts_the_rows_and_the_weights_in_use) {
    enum { ROW = 2 * (256 + 64), WEIGHTS = 2 * 64 * 256, OPERATIONS = 2 * 64 * 256, ENTRIES = 16 };
    static const struct {
        const char *keys;
        int64_t rows, bytes;
    } cases[] = {
        {"m=2,groups=4", 2, 2 * ROW + WEIGHTS * 7 / 4 + ENTRIES},
        {"m=2,groups=4,grouping=batched", 8, 8 * ROW + 4 * WEIGHTS},
        {"m=2,groups=4,grouping=masked", 8, 8 * ROW + 4 * WEIGHTS + ENTRIES},
        {"m=2,groups=4,grouping=masked,expected-m=1", 4, 4 * ROW + WEIGHTS * 175 / 64 + ENTRIES},
        {"m=2,groups=4,grouping=k", 2, 2 * (2 * 256 + 8 * 64) + WEIGHTS + ENTRIES}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        assert_int_equal(roofline_of(cases[i].keys).operations, cases[i].rows * OPERATIONS);
        assert_int_equal(roofline_of(cases[i].keys).bytes, cases[i].bytes);
    }
}

TEST(the_second_kernel_compiles_without_spills) {
    static const struct {
        gm_activation activation;
        int element;
        const char *arch;
    } cases[] = {
        {GM_GELU, GM_BF16, "sm_90a"}, {GM_SILU, GM_FP16, "sm_80"}, {GM_RELU, GM_FP32, "sm_89"}};
    gm_builder builder;
    assert_ok(gm_builder_open(&builder, &gm_cuda_backend, &test_error));
    const bool can_compile = gm_builder_can_compile(&builder, NULL) == GEMMILL_OK;
    for (size_t i = 0; can_compile && i < GM_COUNT(cases); i++) {
        gm_text source = {0};
        gm_binary binary;
        gm_elementwise_source(cases[i].activation, &gm_elements[cases[i].element], &source);
        assert_ok(
            gm_builder_compile_source(&builder, source.data, cases[i].arch, &binary, &test_error));
        assert_int_equal(binary.spill_bytes, 0);
        gm_text_free(&binary.image);
        gm_text_free(&source);
    }
    gm_builder_close(&builder);
    if (!can_compile)
        skip();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peer_gets_scales_in_its_own_layouts),
        cmocka_unit_test(each_kind_of_gemm_meets_its_baseline),
        cmocka_unit_test(groups_meet_only_the_baselines_that_do_their_work),
        cmocka_unit_test(the_roofline_counts_the_rows_and_the_weights_in_use),
        cmocka_unit_test(
            an_activation_meets_cublaslt_with_its_epilogue_or_else_only_with_a_second_kernel),
        cmocka_unit_test(other_fusions_meet_our_own_kernels),
        cmocka_unit_test(the_roofline_counts_c_and_half_the_columns_as_codes),
        cmocka_unit_test(the_second_kernel_compiles_without_spills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
