/* Which family and config a problem gets, and what is said when it gets none. */
#include "tests/support/test.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "gen/choose.h"
#include "gen/gemm/hopper/hopper.h"
#include "gen/gemm/portable/portable.h"
#include "gen/operations.h"

static gemmill_status rank(const char *arch, const char *keys, const char *config,
                           gm_ranking *ranking) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,%s", keys);
    gm_problem problem;
    gm_gpu gpu;
    gm_pins pins;
    assert_ok(gm_problem_parse(text.text, &problem, &test_error));
    assert_ok(gm_gpu_for_arch(arch, &gpu, &test_error));
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    return gm_rank(&problem, &gpu, &pins, ranking, &test_error);
}

static gm_config best(const char *arch, const char *keys, const char *config) {
    gm_ranking ranking;
    assert_ok(rank(arch, keys, config, &ranking));
    const gm_config first = ranking.items[0].config;
    free(ranking.items);
    return first;
}

#define CUBE "m=4096,n=4096,k=4096"
#define BF16 CUBE ",a=bf16,b=bf16"
#define FNUZ CUBE ",a=fp8-row-fnuz,b=fp8-row-fnuz"

typedef struct refusal {
    const char *arch, *keys, *config, *message;
} refusal;

static void expect_refusals(const refusal *rows, size_t count) {
    for (const refusal *row = rows; row < rows + count; row++) {
        gm_ranking ranking;
        assert_error(rank(row->arch, row->keys, row->config, &ranking), GEMMILL_INVALID,
                     row->message);
    }
}

TEST(a_format_that_the_gpu_lacks_names_the_one_to_use) {
    static const refusal rows[] = {
        {"gfx942", CUBE, "", "use fp8-row-fnuz. To convert e4m3 codes"},
        {"gfx942", CUBE ",a=fp8-tensor", "", "use fp8-tensor-fnuz"},
        {"gfx942", CUBE ",a=fp8-row-e5m2", "", "use fp8-row-fnuz. There is no exact conversion"},
        {"sm_90a", FNUZ, "", "does not multiply; use fp8-row"},
        {"sm_90a", FNUZ, "family=hopper", "does not multiply; use fp8-row"},
        {"sm_120", FNUZ, "", "does not multiply; use fp8-row"},
        {"sm_80", CUBE, "", "cannot take fp8-row; use int8-row or bf16"},
        {"sm_80", FNUZ, "", "use int8-row or bf16"},
    };
    expect_refusals(rows, GM_COUNT(rows));
}

TEST(a_key_that_the_family_lacks_is_refused) {
    static const refusal rows[] = {
        {"sm_90a", CUBE, "family=portable,swap=1", "portable family has no config key 'swap'"},
        {"sm_90a", CUBE, "family=portable,swap=0",
         "only tile, warps, stages, schedule, split, group"},
        {"sm_90a", CUBE, "family=hopper,warps=2x2", "belongs to the portable family"},
        {"sm_90a", CUBE, "warps=2x2,swap=1", "hopper family has no config key 'warps'"},
        {"sm_89", CUBE, "cluster=1x1", "hopper family, which is ruled out"},
        {"sm_90a", "m=64,n=64,k=65", "swap=1", "TMA needs 16"},
        {"sm_90a", "m=64,n=64,k=48,sparse=1", "swap=1", "kept values, which are half as long"},
    };
    expect_refusals(rows, GM_COUNT(rows));
}

TEST(a_value_that_breaks_a_rule_names_the_nearest) {
    static const refusal rows[] = {
        {"sm_80", BF16, "warps=3x1", "1, 2, 4 or 8"},
        {"sm_80", BF16, "warps=4x4", "16 warps"},
        {"sm_80", BF16, "warps=32x1", "32 warps"},
        {"sm_80", BF16, "warps=2x2x4", "warps=2x2x4 makes 16 warps"},
        {"sm_80", BF16, "warps=4096x4096x4096", "68719476736 warps"},
        {"sm_80", BF16, "tile=16x16x64,warps=1x1x4", "needs 32 here; try warps=1x1x2"},
        {"sm_89", CUBE ",b=fp8-128x128", "warps=1x1x4", "needs 128 here; try warps=1x1x2"},
        {"sm_80", BF16, "tile=64x64x128,warps=1x2x4,stages=1", "try stages=2"},
        {"sm_80", CUBE ",a=int8-row,b=int8-row", "tile=64x64x128,warps=1x2x4,stages=2",
         "try stages=3"},
        {"gfx942", FNUZ, "tile=128x128x128,warps=2x2x2,stages=1", "try stages=2"},
        {"sm_89", "m=16,n=64,k=4096", "split=17", "at most 16 ranges; try split=16"},
        {"sm_89", CUBE, "split=2", "more than 32 MiB of workspace"},
        {"sm_89", "m=1..300,n=4096,k=4096", "split=5", "try split=4"},
        {"sm_89", "m=16,n=64,k=4096,batch-invariant=1", "split=2", "one order; try split=1"},
        {"sm_89", "m=16,n=64,k=4096,batch-invariant=1", "warps=1x2x2", "one order; try warps=1x2"},
        {"sm_80", BF16, "tile=100x128x64", "multiple of 16, up to 256; try 96"},
        {"sm_80", BF16, "tile=128x512x64", "N is 512"},
        {"sm_80", BF16, "tile=128x48x64,warps=2x2", "multiple of 32"},
        {"sm_80", BF16, "tile=128x128x96", "32, 64, 128 or 256; try 64"},
        {"sm_80", BF16 ",sparse=1", "tile=64x64x32", "span 128 bytes of A; try 64"},
        {"gfx942", FNUZ ",sparse=1", "tile=64x64x64", "span 128 bytes of A; try 128"},
        {"sm_80", BF16, "tile=256x256x32", "registers"},
        {"sm_89", BF16, "tile=128x128x256", "needs 256 KiB of shared memory"},
        {"sm_89", BF16, "tile=128x128x64,stages=4", "try stages=3"},
        {"sm_80", BF16, "stages=1", "try stages=2"},
        {"gfx942", BF16, "stages=3", "through registers takes from 1 to 2"},
        {"sm_90a", BF16, "tile=32x32x64", "or add family=portable"},
    };
    expect_refusals(rows, GM_COUNT(rows));
}

TEST(hopper_gives_way_only_where_it_must) {
    assert_int_equal(best("sm_90a", CUBE, "").family, &gm_hopper_family);
    assert_int_equal(best("sm_90a", "m=7,n=9,k=11,align=16", "").family, &gm_hopper_family);
    assert_int_equal(best("sm_90a", "m=64,n=64,k=65", "").family, &gm_portable_family);
    assert_int_equal(best("sm_90a", "m=64,n=64,k=1..64", "").family, &gm_portable_family);
    assert_int_equal(best("sm_90a", "m=64,n=64,k=80,sparse=1", "").family, &gm_portable_family);
    assert_int_equal(best("sm_90a", CUBE ",align=8", "").family, &gm_portable_family);
    assert_int_equal(best("sm_90a", CUBE, "warps=2x2").family, &gm_portable_family);
}

TEST(a_pinned_split_stays_with_hopper) {
    assert_int_equal(best("sm_90a", "m=16,n=1280,k=8192", "split=2").family, &gm_hopper_family);
    assert_int_equal(best("sm_90a", "m=16,n=1280,k=8191", "split=2").family, &gm_portable_family);
}

TEST(warps_along_k_are_written_only_if_there_are_several) {
    const gm_config sliced = best("sm_89", CUBE, "warps=1x2x4");
    assert_non_null(strstr(gm_config_text(&sliced).text, ",warps=1x2x4,"));
    const gm_config plain = best("sm_89", CUBE, "warps=2x2");
    const gm_config spelt_out = best("sm_89", CUBE, "warps=2x2x1");
    assert_true(gm_config_equal(&plain, &spelt_out));
    static const char *const misspelt[] = {"warps=2", "warps=2x2x", "warps=2x2x0", "warps=1x1x2x2"};
    gm_pins pins;
    for (size_t i = 0; i < GM_COUNT(misspelt); i++)
        assert_error(gm_pins_parse(misspelt[i], &pins, &test_error), GEMMILL_INVALID, "warps=2x4");
}

/* Of the configs that are offered, those that cut K among blocks or among warps. */
static size_t count_cuts(const char *arch, const char *keys, const char *config) {
    gm_ranking ranking;
    assert_ok(rank(arch, keys, config, &ranking));
    size_t count = 0;
    for (size_t i = 0; i < ranking.count; i++)
        count += ranking.items[i].config.split > 1 || ranking.items[i].config.warps[GM_K];
    free(ranking.items);
    return count;
}

#define NARROW "m=128,n=512,k=16384,a=bf16,b=bf16"

TEST(k_is_cut_only_where_tiles_leave_the_gpu_idle) {
    assert_true(best("sm_80", NARROW, "").split > 1);
    assert_true(best("gfx942", NARROW, "").split > 1);
    assert_int_equal(count_cuts("sm_80", "m=8192,n=8192,k=8192,a=bf16,b=bf16", ""), 0);
    assert_int_equal(count_cuts("sm_80", NARROW ",batch-invariant=1", ""), 0);
}

/* Tuning tables hold such texts. */
TEST(a_config_that_names_every_other_key_leaves_k_whole) {
    const char *text = "tile=64x64x64,warps=2x2,stages=4,schedule=non-persistent,group=8";
    assert_int_equal(count_cuts("sm_80", NARROW, text), 0);
}

static int64_t workspace_bytes(const char *m, const gm_config *config, int64_t at) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,m=%s,n=1001,k=8192,a=bf16,b=bf16", m);
    gm_problem problem;
    assert_ok(gm_problem_parse(text.text, &problem, &test_error));
    gm_workspace workspace = {0};
    gm_portable_family.workspace(&problem, config, &workspace);
    return gm_workspace_at(&workspace, (gm_size){{at, 1001, 8192}}).columns;
}

TEST(partial_sums_stop_growing_past_the_range_of_their_kernel) {
    const gm_config config = {.tile = {64, 64, 64}, .split = 3};
    const int64_t row_bytes = 4096;
    assert_int_equal(workspace_bytes("1..50", &config, 10), row_bytes * 3 * 10);
    assert_int_equal(workspace_bytes("1..50", &config, 100000), row_bytes * 3 * 64);
    assert_int_equal(workspace_bytes("1..100000", NULL, 10), row_bytes * 16 * 10);
    assert_int_equal(workspace_bytes("1..100000", NULL, 100000), 32 << 20);
    assert_int_equal(workspace_bytes("4097", NULL, 4097), 0);
}

TEST(a_config_prints_the_keys_of_its_family) {
    const char *text =
        "family=portable,tile=64x48x32,warps=2x1,stages=5,schedule=persistent,split=1,group=3";
    const gm_config portable = best("sm_89", CUBE, text);
    assert_string_equal(gm_config_text(&portable).text, text);
    const gm_config hopper = best("sm_90a", CUBE, "");
    assert_null(strstr(gm_config_text(&hopper).text, "warps"));
}

TEST(the_tile_follows_the_shape) {
    assert_int_equal(best("sm_89", "m=4,n=8192,k=8192", "").tile[GM_M], 16);
    const gm_config large = best("sm_80", "m=8192,n=8192,k=8192,a=bf16,b=bf16", "");
    assert_true(large.tile[GM_M] * large.tile[GM_N] >= 128 * 128);
}

TEST(amd_is_non_persistent_unless_the_grid_would_overflow) {
    assert_int_equal(best("gfx942", FNUZ, "").schedule, GM_NON_PERSISTENT);
    assert_int_equal(best("gfx942", FNUZ, "schedule=persistent").schedule, GM_PERSISTENT);
    assert_int_equal(
        best("gfx942", "m=1,n=2147483647,k=16,a=bf16,b=bf16", "tile=16x16x32").schedule,
        GM_PERSISTENT);
}

/* Each range is a power of two at both ends, so the powers that occur can be summed as bits. */
TEST(amd_searches_the_space_of_fbgemm) {
    gm_ranking ranking;
    assert_ok(rank("gfx942", FNUZ, "", &ranking));
    int seen[5] = {0};
    for (size_t i = 0; i < ranking.count; i++) {
        const gm_config *config = &ranking.items[i].config;
        const int values[] = {config->tile[GM_M], config->tile[GM_N], config->tile[GM_K],
                              config->warps[GM_M] * config->warps[GM_N], config->group};
        for (size_t j = 0; j < GM_COUNT(values); j++)
            seen[j] |= values[j] & (values[j] - 1) ? 0 : values[j];
    }
    free(ranking.items);
    const int wanted[] = {2 * 256 - 16, 2 * 256 - 16, 2 * 256 - 32, 2 * 8 - 1, 2 * 32 - 1};
    assert_memory_equal(seen, wanted, sizeof seen);
}

static void draw_extent(uint64_t *seed, gm_axis axis, gm_label *keys) {
    static const int64_t tops[] = {20000, 20000, 300, 2, 1 << 18};
    const int64_t value = test_random(seed, 0, tops[test_random(seed, 0, GM_COUNT(tops) - 1)]);
    gm_append(keys->text, sizeof keys->text, "%s=%s%" PRId64 ",", gm_axis_names[axis],
              test_random(seed, 0, 4) ? "" : "0..", value);
}

TEST(every_problem_finds_a_kernel_that_its_text_finds_again) {
    static const struct {
        const char *arch, *fp8;
    } targets[] = {{"sm_80", "int8-row"},    {"sm_89", "fp8-row"},  {"sm_90a", "fp8-row-e5m2"},
                   {"sm_100", "fp8-tensor"}, {"sm_120", "fp8-row"}, {"gfx942", "fp8-row-fnuz"}};
    static const char *const outputs[] = {"bf16", "fp16", "fp32"};
    static const char *const alignments[] = {"",         ",align=1", ",align=2",
                                             ",align=4", ",align=8", ",align=16"};
    uint64_t seed = 3;
    for (size_t i = 0; i < 900; i++) {
        const char *arch = targets[i % GM_COUNT(targets)].arch;
        const char *formats[] = {targets[i % GM_COUNT(targets)].fp8, "int8-row", "bf16", "fp16"};
        const char *format = formats[test_random(&seed, 0, GM_COUNT(formats) - 1)];
        gm_label keys = {""};
        for (int axis = 0; axis < GM_AXES; axis++)
            draw_extent(&seed, (gm_axis)axis, &keys);
        const char *out = outputs[test_random(&seed, 0, GM_COUNT(outputs) - 1)];
        gm_append(keys.text, sizeof keys.text, "a=%s,b=%s,out=%s,bias=%zu,sparse=%d%s", format,
                  format, out, i / GM_COUNT(targets) % 2, test_random(&seed, 0, 3) == 0,
                  alignments[test_random(&seed, 0, GM_COUNT(alignments) - 1)]);
        const gm_config chosen = best(arch, keys.text, "");
        const gm_config again = best(arch, keys.text, gm_config_text(&chosen).text);
        assert_true(gm_config_equal(&chosen, &again));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_format_that_the_gpu_lacks_names_the_one_to_use),
        cmocka_unit_test(a_key_that_the_family_lacks_is_refused),
        cmocka_unit_test(a_value_that_breaks_a_rule_names_the_nearest),
        cmocka_unit_test(hopper_gives_way_only_where_it_must),
        cmocka_unit_test(a_pinned_split_stays_with_hopper),
        cmocka_unit_test(warps_along_k_are_written_only_if_there_are_several),
        cmocka_unit_test(k_is_cut_only_where_tiles_leave_the_gpu_idle),
        cmocka_unit_test(a_config_that_names_every_other_key_leaves_k_whole),
        cmocka_unit_test(partial_sums_stop_growing_past_the_range_of_their_kernel),
        cmocka_unit_test(a_config_prints_the_keys_of_its_family),
        cmocka_unit_test(the_tile_follows_the_shape),
        cmocka_unit_test(amd_is_non_persistent_unless_the_grid_would_overflow),
        cmocka_unit_test(amd_searches_the_space_of_fbgemm),
        cmocka_unit_test(every_problem_finds_a_kernel_that_its_text_finds_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
