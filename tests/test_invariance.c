/* The key batch-invariant: what it refuses, and in the emulator, that rows keep their bits. */
#include "tests/support/emulator.h"

#include "gen/core/text.h"
#include "tests/gpu/invariance.h"

static gemmill_status choose(const char *gpu_name, const char *keys, const char *config) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,m=16,n=256,%s", keys);
    const gm_problem problem = test_problem_of(text.text);
    gm_gpu gpu;
    gm_pins pins;
    gm_kernel kernel;
    assert_ok(gm_gpu_find(gpu_name, &gpu, &test_error));
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    return gm_choose(&problem, &gpu, &pins, &kernel, &test_error);
}

/* A tuning entry is held to the same rules as a pin. */
TEST(a_config_that_sums_in_another_order_is_refused) {
    static const struct {
        const char *gpu, *keys, *config, *message;
    } cases[] = {
        {"h100", "k=4096", "split=2", "try split=1"},
        {"h100", "k=4096", "family=portable", "try family=hopper"},
        {"h100", "k=4096", "warps=2x2", "try family=hopper"},
        {"h100", "k=4096,sparse=1", "tile=16x64x128", "try 256"},
        {"h100", "k=4096,sparse=1", "tile=16x64x384", "try 512"},
        {"h100", "k=4100", "tile=16x64x128", "try 64"},
        {"a100", "k=4096,a=bf16,b=bf16", "split=2", "try split=1"},
        {"a100", "k=4096,a=bf16,b=bf16", "warps=1x2x2", "try warps=1x2"},
        {"a100", "k=4160,a=bf16,b=bf16", "tile=16x64x128", "try 64"},
        {"a100", "k=1..4096,a=bf16,b=bf16", "tile=16x64x64", "try 32"},
        {"mi300x", "k=4096,a=int8-row,b=int8-row", "tile=16x64x32", "try 64"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        gm_label keys = {""};
        gm_append(keys.text, sizeof keys.text, "%s,batch-invariant=1", cases[i].keys);
        assert_ok(choose(cases[i].gpu, cases[i].keys, cases[i].config));
        assert_ok(choose(cases[i].gpu, keys.text, NULL));
        assert_error(choose(cases[i].gpu, keys.text, cases[i].config), GEMMILL_INVALID,
                     cases[i].message);
        assert_contains(test_error.message, "batch-invariant");
    }
}

static gemmill_status compare(gemmill_context *context, const char *depth, const char *keys,
                              const char *config) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,m=1..19,n=24,%s,%s", depth, keys);
    return test_compare_batches(context, text.text, config, 2, &test_error);
}

TEST(rows_keep_their_bits_in_the_hopper_family) {
    gemmill_context *context = open_emulator("sm_90a");
    for (const char *const *kind = test_invariant_kinds; *kind; kind++)
        assert_ok(compare(context, "k=672", *kind, NULL));
    gemmill_close(context);
}

/* Of the depths of tile, all divide the first K, and only the shallowest ones the second. */
TEST(rows_keep_their_bits_in_the_portable_family) {
    gemmill_context *context = open_emulator("sm_89");
    for (int i = 0; test_invariant_kinds[i]; i++)
        assert_ok(compare(context, i % 2 ? "k=512" : "k=704", test_invariant_kinds[i], NULL));
    gemmill_close(context);
}

TEST(rows_keep_their_bits_on_gfx942) {
    gemmill_context *context = open_emulator("gfx942");
    assert_ok(compare(context, "k=512",
                      "a=fp8-row-fnuz,b=fp8-row-fnuz,out=fp32,bias=1,batch-invariant=1", NULL));
    assert_ok(compare(context, "k=661", "a=bf16,b=bf16,out=fp32,batch-invariant=1", NULL));
    gemmill_close(context);
}

TEST(without_the_key_they_do_not) {
    gemmill_context *context = open_emulator("sm_90a");
    assert_error(compare(context, "k=672", "out=fp32", "split=3"), GEMMILL_FAILED, "other bits");
    assert_error(compare(context, "k=672", "out=fp32", "family=portable"), GEMMILL_FAILED,
                 "other bits");
    gemmill_close(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_config_that_sums_in_another_order_is_refused),
        cmocka_unit_test(rows_keep_their_bits_in_the_hopper_family),
        cmocka_unit_test(rows_keep_their_bits_in_the_portable_family),
        cmocka_unit_test(rows_keep_their_bits_on_gfx942),
        cmocka_unit_test(without_the_key_they_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
