/* The roofline functions of gemmill.h. */
#include "tests/support/test.h"

#include <math.h>

#include "gen/core/text.h"

static gemmill_estimate estimate(const char *gpu, const char *size, const char *keys) {
    char layer[256] = "";
    gm_append(layer, sizeof layer, "%s,%s", size, keys);
    gemmill_estimate result = {0};
    assert_ok(gemmill_roofline_layer(layer, gpu, &result, &test_error));
    return result;
}

static void assert_near(double found, double wanted, double share) {
    if (!(fabs(found - wanted) <= share * fabs(wanted)))
        fail_msg("found %.15g, wanted %.15g", found, wanted);
}

static const char cube[] = "m=4096,n=4096,k=4096";

/* Each speedup is what torchao's own code gives. */
TEST(the_torchao_estimator_gives_torchao_s_figures) {
    static const struct {
        const char *gpu, *layer;
        double speedup;
    } rows[] = {
        {"h100", "m=4096,n=4096,k=4096,recipe=tensorwise,fuse=0", 1.257394914814052},
        {"h100", "m=16384,n=7168,k=8192,recipe=rowwise", 1.595718731699753},
        {"b200", "m=2048,n=8192,k=4096,recipe=mxfp8,fuse=0", 1.4035938300141138},
        {"mi300x", "m=16384,n=8192,k=3584,recipe=rowwise_with_gw_hp,fuse=0", 1.3849200692627455},
        {"h100", "m=16,n=8192,k=8192,recipe=rowwise,fuse=0", 0.4218436424023647},
        {"b200", "m=100,n=5001,k=7003,recipe=tensorwise", 0.41485129219864675},
        {"b200", "m=100,n=5001,k=7003,recipe=rowwise", 0.39402305861566134},
        {"b200", "m=100,n=5001,k=7003,recipe=rowwise_with_gw_hp", 0.5452810127519139},
        {"b200", "m=100,n=5001,k=7003,recipe=blockwise", 0.5281426924534108},
        {"b200", "m=100,n=5001,k=7003,recipe=mxfp8", 0.5252747317828158},
        {"b200", "m=100,n=5001,k=7003,recipe=mxfp4", 0.6366396466607603},
    };
    for (size_t i = 0; i < GM_COUNT(rows); i++)
        assert_near(estimate(rows[i].gpu, rows[i].layer, "estimator=torchao").speedup,
                    rows[i].speedup, 1e-12);
}

TEST(figures_turn_one_gpu_into_another) {
    const char *keys = "estimator=torchao,recipe=mxfp4";
    const gemmill_estimate described =
        estimate("bf16-tflops=2250,fp4-tflops=9000,tbps=7.67232", cube, keys);
    assert_near(described.speedup, estimate("b200", cube, keys).speedup, 1e-15);
    assert_null(described.warning);
    const gemmill_estimate usual = estimate("h200", cube, "");
    const gemmill_estimate doubled =
        estimate("h200,bf16-tflops=1978,fp8-tflops=3958,tbps=9.6,launch-us=1.05", cube, "");
    assert_near(2 * doubled.bf16_gemm_s, usual.bf16_gemm_s, 1e-12);
    assert_near(2 * doubled.lowp_gemm_s, usual.lowp_gemm_s, 1e-12);
    assert_near(2 * doubled.overhead_s, usual.overhead_s, 1e-12);
}

/* With a memory that is the only limit, a time is a count of bytes. */
TEST(our_estimator_counts_the_bytes_that_each_recipe_s_casts_move) {
    static const struct {
        const char *keys;
        double one_way, both_ways, measured; /* bytes an element, summed over x, w and dy */
    } rows[] = {
        {"recipe=rowwise", 0, 12, 6},
        {"recipe=tensorwise", 0, 12, 6},
        {"recipe=delayed", 0, 12, 0},
        {"recipe=rowwise_with_gw_hp", 6, 4, 2},
        {"recipe=blockwise", 0, 12.125 * 0.92 / 0.85, 0}, /* blocks are slower both ways */
        {"mode=fwd", 6, 0, 0},
        {"inference=1", 3, 0, 0},
        {"inference=1,recipe=tensorwise", 3, 0, 2},
        {"inference=1,recipe=mxfp8", 6.0625, 0, 0}, /* the GEMM dequantizes x again */
        {"inference=1,recipe=mxfp4", 0, 0, 0},
    };
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        const double seconds =
            estimate("tbps=0.001,bandwidth-share=1,launch-us=0.001", cube, rows[i].keys).overhead_s;
        assert_near(seconds * 1e9 / (4096 * 4096),
                    rows[i].one_way + rows[i].both_ways / 0.92 + rows[i].measured, 0.005);
    }
}

TEST(our_estimator_orders_the_variants) {
    const char *decode = "m=16,n=8192,k=8192";
    assert_true(estimate(NULL, cube, "recipe=mxfp8").speedup < 1);
    assert_true(estimate(NULL, cube, "recipe=mxfp8,mx=folded").speedup > 1);
    assert_true(estimate(NULL, decode, "").speedup < 1);
    const double dense = estimate(NULL, decode, "inference=1").speedup;
    const double sparse = estimate(NULL, decode, "inference=1,sparse=1").speedup;
    assert_true(1.5 < dense && dense < 2 && dense < sparse && sparse < 3.2);
    assert_true(estimate(NULL, decode, "inference=1,recipe=mxfp4").speedup >
                estimate(NULL, decode, "inference=1,recipe=mxfp8").speedup);
}

TEST(fusing_saves_a_pass_over_what_a_norm_writes) {
    const char *gpu = "tbps=0.001,bandwidth-share=1,launch-us=0.001";
    const gemmill_estimate fused = estimate(gpu, cube, "layer=ln_linear,inference=1");
    const gemmill_estimate apart = estimate(gpu, cube, "layer=ln_linear,inference=1,fuse=0");
    const double byte_each = 4096 * 4096 / 1e9;
    assert_near(fused.other_s, 4 * byte_each, 0.005);
    assert_near(fused.overhead_s, -1 * byte_each, 0.005);
    assert_near(apart.overhead_s, 3 * byte_each, 0.005);
}

TEST(the_largest_and_smallest_layers_have_finite_times) {
    static const char *const sizes[] = {"m=1,n=1,k=1", "m=2147483647,n=2147483647,k=2147483647"};
    static const char *const keys[] = {"", "estimator=torchao,recipe=mxfp8", "recipe=mxfp4",
                                       "recipe=delayed"};
    for (size_t i = 0; i < GM_COUNT(sizes) * GM_COUNT(keys); i++) {
        const gemmill_estimate result = estimate("mi300x", sizes[i % 2], keys[i / 2]);
        assert_true(result.overhead_s > 0 && result.speedup > 0.1 && result.speedup < 2.01);
    }
}

TEST(doubts_are_passed_on) {
    assert_null(estimate("h200", cube, "").warning);
    assert_null(estimate("b200", cube, "estimator=torchao,recipe=mxfp8").warning);
    assert_contains(estimate("h100", cube, "estimator=torchao,recipe=mxfp8").warning, "assumes MX");
    assert_contains(estimate("l40s", cube, "").warning, "no ceilings");
    assert_null(estimate("l40s,bf16-share=.6,lowp-share=.5,bandwidth-share=.8", cube, "").warning);
    assert_contains(estimate("h100", cube, "fuse=0").warning, "same kernels");
}

TEST(a_bad_layer_or_gpu_is_refused_and_the_estimate_left_alone) {
    static const char *const rows[][3] = {
        {NULL, NULL, "lacks 'm'"},
        {"m=1,n=1", NULL, "lacks 'k'"},
        {"m=0,n=1,k=1", NULL, "from 1 to"},
        {"m=1..8,n=1,k=1", NULL, "one number"},
        {"layer=conv", NULL, "known: linear"},
        {"layer=linear,recipe=int4", NULL, "known: tensorwise, delayed"},
        {"layer=linear,op=gemm", NULL, "unknown layer key"},
        {"layer=linear,mx=folded", NULL, "not to rowwise"},
        {"layer=linear,sparse=1", NULL, "needs 'inference'"},
        {"layer=linear,inference=1,sparse=1,recipe=mxfp8", NULL, "try rowwise"},
        {"layer=linear,inference=1,mode=fwd_bwd", NULL, "its mode is fwd"},
        {"layer=linear,mode=cast_only", NULL, "fwd_bwd or fwd"},
        {"layer=linear,estimator=torchao,inference=1", NULL, "not inference"},
        {"layer=linear,estimator=torchao,recipe=delayed", NULL, "known: tensorwise, rowwise"},
        {"layer=linear,estimator=torchao,recipe=mxfp4", "h100", "no FP4 peak"},
        {"layer=linear,estimator=torchao", "a100", "no FP8 peak"},
        {"layer=linear", "a100", "no FP8 instructions"},
        {"layer=linear", "v100", "known: h100"},
        {"layer=linear", "tbps=3350", "TB/s, such as 3.35"},
        {"layer=linear", "h100,lowp-share=nan", "a share of the peak"},
        {"layer=linear", "h100,fp4-tflops=1", "torchao estimator only"},
    };
    gemmill_estimate result = {.speedup = 7};
    for (size_t i = 0; i < GM_COUNT(rows); i++)
        assert_error(gemmill_roofline_layer(rows[i][0], rows[i][1], &result, &test_error),
                     GEMMILL_INVALID, rows[i][2]);
    assert_true(result.speedup == 7);
    assert_int_equal(gemmill_roofline_layer("layer=linear", NULL, NULL, NULL), GEMMILL_INVALID);
}

TEST(a_problem_is_bound_by_operations_or_by_bytes) {
    gemmill_bound bound = {0};
    assert_ok(gemmill_roofline_problem("op=gemm,m=4096,n=4096,k=4096", NULL, &bound, &test_error));
    assert_near(bound.operations, 2.0 * 4096 * 4096 * 4096, 0);
    assert_near(bound.seconds, bound.operations / 1979e12, 1e-15);
    assert_ok(
        gemmill_roofline_problem("op=cast,rows=10,cols=100", "h200,tbps=2", &bound, &test_error));
    assert_near(bound.bytes, 3040, 0);
    assert_near(bound.seconds, 3040 / 2e12, 1e-15);
    assert_error(gemmill_roofline_problem("op=gemm,m=1..2,n=1,k=1", NULL, &bound, &test_error),
                 GEMMILL_INVALID, "one size");
    assert_error(
        gemmill_roofline_problem("op=gemm,m=1,n=1,k=1", "launch-us=1", &bound, &test_error),
        GEMMILL_INVALID, "leave out 'launch-us'");
    assert_error(gemmill_roofline_problem("op=gemm,m=1,n=1,k=1", "a100", &bound, &test_error),
                 GEMMILL_INVALID, "no FP8");
}

TEST(the_recipes_are_listed_with_the_formats_of_a_gpu) {
    gemmill_recipe_info recipes[4] = {0};
    size_t count;
    assert_ok(gemmill_recipes(NULL, recipes, 3, &count, &test_error));
    assert_int_equal(count, 7);
    assert_null(recipes[3].name);
    assert_string_equal(recipes[0].gradient, "fp8-tensor-e5m2");
    assert_true(recipes[1].delayed && recipes[2].pow2 && !recipes[2].wide_weight_gradient);
    assert_ok(gemmill_recipes("mi300x", recipes, 3, &count, &test_error));
    assert_string_equal(recipes[2].weight, "fp8-row-fnuz");
    assert_error(gemmill_recipes("h1", NULL, 0, &count, &test_error), GEMMILL_INVALID, "h100");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_torchao_estimator_gives_torchao_s_figures),
        cmocka_unit_test(figures_turn_one_gpu_into_another),
        cmocka_unit_test(our_estimator_counts_the_bytes_that_each_recipe_s_casts_move),
        cmocka_unit_test(our_estimator_orders_the_variants),
        cmocka_unit_test(fusing_saves_a_pass_over_what_a_norm_writes),
        cmocka_unit_test(the_largest_and_smallest_layers_have_finite_times),
        cmocka_unit_test(doubts_are_passed_on),
        cmocka_unit_test(a_bad_layer_or_gpu_is_refused_and_the_estimate_left_alone),
        cmocka_unit_test(a_problem_is_bound_by_operations_or_by_bytes),
        cmocka_unit_test(the_recipes_are_listed_with_the_formats_of_a_gpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
