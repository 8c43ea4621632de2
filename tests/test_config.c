/* Configs: their rules, and the search. Which config wins is the cost model's business. */
#include "tests/support/test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gen/choose.h"
#include "gen/operations.h"
#include "runtime/builder.h"
#include "runtime/selection.h"

static const char *const formats[] = {
    "a=fp8-row,b=fp8-row",   "a=fp8-row,b=fp8-row,accum=fast", "a=fp8-tensor,b=fp8-row-e5m2",
    "a=int8-row,b=int8-row", "a=fp8-tensor-e5m2,b=fp8-tensor", "a=bf16,b=bf16",
    "a=fp16,b=fp16"};
static const char *const outputs[] = {"bf16", "fp16", "fp32"};

static gemmill_status choose(const char *problem_text, const char *config, gm_kernel *kernel) {
    const gm_gpu gpu = gm_gpu_default();
    gm_problem problem;
    gm_pins pins;
    assert_ok(gm_problem_parse(problem_text, &problem, &test_error));
    GM_TRY(gm_pins_parse(config, &pins, &test_error));
    return gm_choose(&problem, &gpu, &pins, kernel, &test_error);
}

/* Extents are spread over the powers of two, so that small ones are as likely as large. */
static gm_label random_problem(uint64_t *seed, size_t index) {
    gm_label text = {"op=gemm"};
    for (int axis = 0; axis < GM_AXES; axis++) {
        const int64_t most = gm_min(20000, INT64_C(1) << test_random(seed, 1, 18));
        gm_append(text.text, sizeof text.text, ",%s=%" PRId64, gm_axis_names[axis],
                  test_random(seed, 1, most));
    }
    gm_append(text.text, sizeof text.text, ",%s,out=%s,bias=%d,align=16",
              formats[index % GM_COUNT(formats)], outputs[index % GM_COUNT(outputs)],
              (int)(index % 2));
    return text;
}

static void assert_refusals(const char *const rows[][3], size_t count) {
    for (size_t i = 0; i < count; i++) {
        gm_label problem = {""};
        gm_kernel kernel;
        gm_append(problem.text, sizeof problem.text, "op=gemm,m=4096,n=4096,%s", rows[i][0]);
        assert_error(choose(problem.text, rows[i][1], &kernel), GEMMILL_INVALID, rows[i][2]);
    }
}

TEST(misspelt_keys_and_values_are_refused) {
    static const char *const rows[][3] = {
        {"k=128", "tiles=1", "unknown config key 'tiles'"},
        {"k=128", "stages=3,stages=3", "gives 'stages' twice"},
        {"k=128", "family=volta", "unknown family 'volta'; known: hopper"},
        {"k=128", "schedule=eager", "known: persistent, non-persistent, ping-pong"},
        {"k=128", "tile=128x128", "such as tile=128x128x128"},
        {"k=128", "tile=128x128x128x1", "expected 3 numbers"},
        {"k=128", "tile=0x128x128", "expected 3 numbers"},
        {"k=128", "cluster=4294967298x1", "expected 2 numbers"},
        {"k=128", "split=0", "split=0: expected a whole number"},
        {"k=128", "group=0", "group=0: expected a whole number"},
        {"k=128", "swap=2", "from 0 to 1"},
    };
    assert_refusals(rows, GM_COUNT(rows));
}

TEST(each_hopper_rule_has_its_message) {
    static const char *const rows[][3] = {
        {"k=100", "family=hopper", "align=16"},
        {"k=128,a=fp8-row-fnuz,b=fp8-row-fnuz", "family=hopper", "fnuz"},
        {"k=128,accum=fast", "family=hopper,tile=192x208x128,swap=0", "columns in one wgmma"},
        {"k=128", "family=hopper,tile=120x128x128,swap=0", "a tile's M is 120"},
        {"k=128", "family=hopper,tile=128x120x128,swap=1", "a tile's N is 120"},
        {"k=128", "family=hopper,tile=128x100x128,swap=0", "a multiple of 8"},
        {"k=128,a=int8-row,b=int8-row", "family=hopper,tile=64x40x128,swap=0", "multiple of 16"},
        {"k=128", "family=hopper,tile=128x128x64", "try 128"},
        {"k=128", "family=hopper,cluster=4x2", "has 8 tiles"},
        {"k=128", "family=hopper,cluster=2x1,split=8", "try split=4"},
        {"k=128", "family=hopper,tile=64x8x128,cluster=2x1,swap=0", "cannot share a 64x8 tile"},
        {"k=128", "family=hopper,tile=256x256x128", "registers"},
        {"k=128", "family=hopper,tile=128x128x512", "no room for 2 stages"},
        {"k=128", "family=hopper,stages=1", "try stages=2"},
        {"k=128", "family=hopper,tile=128x128x128,stages=30", "stages=30"},
        {"k=128", "schedule=ping-pong", "try accum=fast or schedule=persistent"},
        {"k=128,a=fp8-1x128,b=fp8-128x128", "schedule=ping-pong", "needs; try schedule=persistent"},
        {"k=128,b=mxfp4", "schedule=ping-pong", "neither weight-only formats"},
        {"k=128,accum=fast,sparse=1", "schedule=ping-pong", "neither weight-only formats"},
        {"k=512,accum=fast", "schedule=ping-pong,split=2", "try split=1"},
        {"k=128,accum=fast", "schedule=ping-pong,tile=192x128x128,swap=0", "must be 64 or 128"},
    };
    assert_refusals(rows, GM_COUNT(rows));
}

TEST(only_the_hopper_family_takes_ping_pong) {
    static const char *const rows[][3] = {
        {"k=128,accum=fast", "family=portable,schedule=ping-pong", "of the portable family"},
        {"k=100,accum=fast", "schedule=ping-pong", "of the portable family"},
    };
    assert_refusals(rows, GM_COUNT(rows));
    gm_kernel kernel;
    assert_error(choose("op=cast,rows=64,cols=64", "schedule=ping-pong", &kernel), GEMMILL_INVALID,
                 "of the cast family");
    assert_ok(choose("op=gemm,m=1,n=8,k=16,accum=fast", "schedule=ping-pong", &kernel));
    assert_int_equal(kernel.config.schedule, GM_PING_PONG);
}

TEST(pinned_keys_are_kept) {
    static const char *const pins[] = {
        "tile=64x96x128", "stages=3", "cluster=2x2",         "split=5",
        "swap=1",         "group=7",  "schedule=persistent", "schedule=non-persistent"};
    static const char *const problems[] = {"op=gemm,m=1,n=8,k=16", "op=gemm,m=4096,n=4096,k=4096"};
    for (size_t i = 0; i < 2 * GM_COUNT(pins); i++) {
        gm_kernel kernel;
        assert_ok(choose(problems[i % 2], pins[i / 2], &kernel));
        assert_contains(gm_config_text(&kernel.config).text, pins[i / 2]);
    }
}

TEST(a_ranking_is_sorted_and_each_line_pins_itself) {
    static const char text[] = "op=gemm,m=40,n=1000,k=2048,bias=1";
    gm_kernel best;
    gm_ranking ranking;
    assert_ok(choose(text, NULL, &best));
    assert_ok(gm_rank(&best.problem, &best.gpu, &(gm_pins){0}, &ranking, &test_error));
    assert_true(ranking.count > 1 && gm_config_equal(&ranking.items[0].config, &best.config));
    for (size_t i = 0; i < ranking.count; i++) {
        const gm_candidate *each = &ranking.items[i];
        gm_kernel pinned;
        assert_true(each->microseconds > 0 && each->microseconds < 1e9);
        assert_true(i == 0 || each[-1].microseconds <= each->microseconds);
        assert_true(i == 0 || !gm_config_equal(&each[-1].config, &each->config));
        assert_ok(choose(text, gm_config_text(&each->config).text, &pinned));
        assert_true(gm_config_equal(&pinned.config, &each->config));
    }
    free(ranking.items);
}

static void assert_launchable(const char *text) {
    gm_kernel kernel;
    if (choose(text, NULL, &kernel) != GEMMILL_OK)
        assert_ok(gm_fail(&test_error, "%s: %s", text, test_error.message));
    gm_launch launch;
    assert_ok(gm_kernel_launch(&kernel, &launch, &test_error));
    const gm_step *step = &launch.steps[0];
    const gm_size size = gm_shape_largest(&kernel.problem.shape);
    uint32_t blocks;
    assert_in_range(step->threads, 32, 1024);
    assert_in_range(step->shared_bytes, 0, kernel.gpu.shared_kib * 1024);
    assert_ok(gm_step_blocks(step, size, &blocks, &test_error));
    assert_int_equal(blocks == 0, size.axis[GM_M] == 0 || size.axis[GM_N] == 0);
    assert_int_equal(blocks % step->cluster_blocks, 0);
}

TEST(every_random_problem_finds_a_kernel) {
    uint64_t seed = 3;
    for (size_t i = 0; i < 1500; i++)
        assert_launchable(random_problem(&seed, i).text);
}

TEST(extreme_shapes_find_a_kernel) {
    static const char *const shapes[] = {"m=0,n=0,k=0",
                                         "m=0,n=5,k=16",
                                         "m=5,n=5,k=0",
                                         "m=2147483647,n=1,k=1",
                                         "m=1,n=2147483647,k=1",
                                         "m=1,n=1,k=2147483647",
                                         "m=0..2147483647,n=8,k=0..2147483647"};
    for (size_t i = 0; i < GM_COUNT(shapes); i++) {
        gm_label text = {""};
        gm_append(text.text, sizeof text.text, "op=gemm,%s,align=16", shapes[i]);
        assert_launchable(text.text);
    }
}

TEST(random_problems_compile) {
    gm_builder builder;
    assert_ok(gm_builder_open(&builder, &gm_cuda_backend, &test_error));
    if (gm_builder_can_compile(&builder, NULL) != GEMMILL_OK) {
        gm_builder_close(&builder);
        skip();
    }
    uint64_t seed = 4;
    for (size_t i = 0; i < GM_COUNT(formats) * GM_COUNT(outputs); i++) {
        const gm_label text = random_problem(&seed, i);
        gm_kernel kernel;
        gm_binary binary;
        assert_ok(choose(text.text, NULL, &kernel));
        assert_ok(gm_builder_compile(&builder, &kernel, &binary, &test_error));
        gm_text_free(&binary.image);
        assert_int_equal(binary.spill_bytes + binary.slow_paths, 0);
    }
    gm_builder_close(&builder);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misspelt_keys_and_values_are_refused),
        cmocka_unit_test(each_hopper_rule_has_its_message),
        cmocka_unit_test(only_the_hopper_family_takes_ping_pong),
        cmocka_unit_test(pinned_keys_are_kept),
        cmocka_unit_test(a_ranking_is_sorted_and_each_line_pins_itself),
        cmocka_unit_test(every_random_problem_finds_a_kernel),
        cmocka_unit_test(extreme_shapes_find_a_kernel),
        cmocka_unit_test(random_problems_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
