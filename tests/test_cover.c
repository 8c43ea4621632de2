/* The rule that covers a range of M, and how a tuning table overlays it. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "gen/core/search.h"
#include "runtime/dispatch.h"

static const char *const layers[] = {
    "op=gemm,m=1,n=4096,k=14336",
    "op=gemm,m=1,n=6144,k=4096,a=bf16,b=bf16",
    "op=gemm,m=1,n=576,k=7168,a=fp8-1x128,b=fp8-128x128",
    "op=gemm,m=1,n=1280,k=8192,a=bf16,b=mxfp4",
    "op=gemm,m=1,n=256,k=8200,a=fp16,b=fp16,align=8", /* the portable family's */
};

static gm_tuning table;
static int warnings;

static void count_warning(const char *message UNUSED, void *user UNUSED) {
    warnings++;
}

static int clear_table(void **state UNUSED) {
    gm_tuning_free(&table);
    warnings = 0;
    return 0;
}

static gm_dispatch dispatch_of(const char *text, int64_t low, int64_t high, const char *config) {
    gm_problem problem = test_problem_of(text);
    problem.shape.axis[GM_M] = (gm_extent){low, high, true};
    const gm_gpu gpu = gm_gpu_default();
    gm_pins pins;
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    gm_dispatch dispatch;
    assert_ok(gm_dispatch_select(&dispatch,
                                 &(gm_selector){&table, &gpu, &pins, count_warning, NULL}, &problem,
                                 &test_error));
    int64_t next = low;
    for (const gm_dispatch_part *part = dispatch.parts; part < dispatch.parts + dispatch.part_count;
         part++) {
        const gm_extent served = dispatch.kernels[part->kernel].problem.shape.axis[GM_M];
        assert_true(part->m.ranged && part->m.low == next && part->m.high >= next);
        assert_true(served.low <= part->m.low && served.high >= part->m.high);
        next = part->m.high + 1;
    }
    assert_int_equal(next, high + 1);
    return dispatch;
}

static const gm_dispatch_part *part_for(const gm_dispatch *dispatch, int64_t m) {
    const gm_dispatch_part *part = dispatch->parts;
    while (part->m.high < m)
        part++;
    return part;
}

static void assert_same_kernel(const gm_dispatch *a, int in_a, const gm_dispatch *b, int in_b) {
    assert_int_equal(in_a == GM_NO_KERNEL, in_b == GM_NO_KERNEL);
    if (in_a == GM_NO_KERNEL)
        return;
    uint64_t variants[2];
    assert_ok(gm_kernel_variant(&a->kernels[in_a], &variants[0], &test_error));
    assert_ok(gm_kernel_variant(&b->kernels[in_b], &variants[1], &test_error));
    assert_true(gm_config_equal(&a->kernels[in_a].config, &b->kernels[in_b].config));
    assert_int_equal(variants[0], variants[1]);
}

static void assert_agrees_with(const gm_dispatch *whole, const char *text, int64_t low,
                               int64_t high) {
    gm_dispatch other = dispatch_of(text, low, high, NULL);
    for (int i = 0; i < 2 * other.part_count; i++) {
        const gm_dispatch_part *part = &other.parts[i / 2];
        const gm_dispatch_part *expected = part_for(whole, i % 2 ? part->m.high : part->m.low);
        assert_same_kernel(whole, expected->kernel, &other, part->kernel);
        assert_same_kernel(whole, expected->fallback, &other, part->fallback);
    }
    gm_dispatch_free(&other);
}

static void assert_cells_make_up(const gm_problem *problem, gm_extent band) {
    int64_t m = band.low;
    for (int cells = 1; m <= band.high; cells++) {
        const gm_extent cell = gm_cell_of(problem, m);
        assert_true(cell.low == m && gm_cell_of(problem, cell.high).low == m);
        assert_true(cells <= GM_MAX_BAND_CELLS);
        m = cell.high + 1;
    }
    assert_int_equal(m, band.high + 1);
}

TEST(the_bands_and_their_cells_make_up_every_m_within_32_kernels) {
    int kernels = 0;
    for (int64_t m = 0; m <= GM_MAX_EXTENT; m = gm_band_of(m).m.high + 1) {
        const gm_band band = gm_band_of(m);
        assert_int_equal(band.m.low, m);
        assert_in_range(band.kernels, 2, GM_MAX_BAND_KERNELS - 1);
        assert_true(band.m.high == GM_MAX_EXTENT || gm_is_power_of_two((int)band.m.high));
        kernels += band.kernels;
        for (int groups = 0; groups <= GM_MAX_GROUPS; groups = groups ? 4 * groups : 1)
            assert_cells_make_up(&(gm_problem){.groups = {.count = groups}}, band.m);
    }
    assert_true(kernels <= 32);
}

TEST(a_plan_has_tall_tiles_for_many_groups_with_many_rows_each) {
    const gm_problem problem = test_problem_of("op=gemm,m=1..262144,n=1536,k=2048,groups=256");
    const gm_gpu gpu = gm_gpu_default();
    gm_band_cover cover;
    assert_int_equal(gm_cover_band(&problem, 1024, &gpu, &(gm_pins){0}, &cover, NULL), GEMMILL_OK);
    assert_in_range(cover.kernels[gm_band_part_for(&cover, 1024)->kernel].config.tile[GM_M], 8, 32);
    assert_in_range(cover.kernels[gm_band_part_for(&cover, 1 << 18)->kernel].config.tile[GM_M], 128,
                    256);
}

TEST(the_interface_gives_the_band_of_an_m) {
    static const int64_t cases[][3] = {{-1, 0, 0},
                                       {0, 0, 0},
                                       {1, 1, 32},
                                       {32, 1, 32},
                                       {33, 33, 128},
                                       {512, 129, 512},
                                       {513, 513, INT32_MAX},
                                       {INT64_MAX, 513, INT32_MAX}};
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        int64_t band[2];
        gemmill_band(cases[i][0], &band[0], &band[1]);
        assert_memory_equal(band, &cases[i][1], sizeof band);
    }
    gemmill_band(1, NULL, NULL);
}

static void ignore(const gm_config *config UNUSED, const gm_prediction *prediction UNUSED,
                   void *user UNUSED) {
}

TEST(a_search_samples_a_range_from_its_top_to_its_first_cell) {
    static const int64_t cases[][5] = {/* low, high, samples, first, last */
                                       {0, 0, 1, 1, 1},
                                       {0, 16, 2, 16, 8},
                                       {257, 512, 16, 512, 272},
                                       {100, 110, 2, 110, 104},
                                       {1, 40000, GM_MAX_SAMPLES, 40000, 8},
                                       {4097, GM_MAX_EXTENT, 48, GM_LARGE_EXTENT, 4352}};
    const gm_gpu gpu = gm_gpu_default();
    for (size_t i = 0; i < GM_COUNT(cases); i++) {
        const gm_problem given = test_problem_of(layers[0]);
        gm_problem problem = gm_problem_on(&given, &gpu);
        problem.shape.axis[GM_M] = (gm_extent){cases[i][0], cases[i][1], true};
        const gm_search search = gm_search_begin(&problem, &gpu, &(gm_pins){0}, ignore, NULL);
        assert_int_equal(search.sample_count, cases[i][2]);
        assert_int_equal(search.samples[0].axis[GM_M], cases[i][3]);
        assert_int_equal(search.samples[search.sample_count - 1].axis[GM_M], cases[i][4]);
    }
}

TEST(an_m_gets_the_same_kernel_however_it_is_asked_for) {
    uint64_t seed = 5;
    for (size_t i = 0; i < GM_COUNT(layers); i++) {
        gm_dispatch whole = dispatch_of(layers[i], 0, GM_MAX_EXTENT, NULL);
        assert_in_range(whole.kernel_count, 2, 32);
        for (int round = 0; round < 6; round++) {
            int64_t low = test_random(&seed, 1, 20 << 2 * round);
            int64_t high = test_random(&seed, low, 3 * low);
            assert_agrees_with(&whole, layers[i], low, high);
            gemmill_band(low, &low, &high);
            assert_agrees_with(&whole, layers[i], low, high);
        }
        gm_dispatch_free(&whole);
    }
}

/* At the cell's top, with the config pinned unless it is NULL. */
static double predicted(const char *text, int64_t m, const gm_config *config) {
    gm_problem problem = test_problem_of(text);
    problem.shape.axis[GM_M] = (gm_extent){gm_cell_of(&problem, m).low, m, true};
    const gm_gpu gpu = gm_gpu_default();
    gm_pins pins;
    gm_ranking ranking;
    assert_ok(gm_pins_parse(config ? gm_config_text(config).text : NULL, &pins, &test_error));
    assert_ok(gm_rank(&problem, &gpu, &pins, &ranking, &test_error));
    const double microseconds = ranking.items->microseconds;
    free(ranking.items);
    return microseconds;
}

TEST(no_cell_is_predicted_to_be_far_behind_its_own_best_config) {
    gm_dispatch dispatch = dispatch_of(layers[0], 1, GM_LARGE_EXTENT, NULL);
    for (int64_t m = GM_LARGE_EXTENT; m > 0; m = gm_cell_of(&(gm_problem){0}, m).low - 1) {
        const gm_config *config = &dispatch.kernels[part_for(&dispatch, m)->kernel].config;
        assert_true(predicted(layers[0], m, config) < 1.25 * predicted(layers[0], m, NULL));
    }
    gm_dispatch_free(&dispatch);
}

TEST(a_cast_has_one_kernel_and_a_ranged_k_one_a_band) {
    gm_dispatch cast = dispatch_of("op=cast,rows=1,cols=4096,format=fp8-row", 1, 16384, NULL);
    assert_int_equal(cast.kernel_count, 1);
    gm_dispatch gemm = dispatch_of("op=gemm,m=1,n=4096,k=1..8192,align=16", 1, 16384, NULL);
    for (int i = 0; i < gemm.part_count; i++)
        assert_int_equal(gm_band_of(gemm.parts[i].m.low).m.low, i ? gemm.parts[i].m.low : 0);
    gm_dispatch_free(&cast);
    gm_dispatch_free(&gemm);
}

static const char tuned_layer[] = "op=gemm,m=1,n=4096,k=4096,a=bf16,b=bf16";

/* Its configs are told apart by their stages. */
static void use_table(const char *const *intervals, const int *stages, size_t count) {
    gm_text_printf(&table.text, "gemmill-tuning 1\n");
    for (size_t i = 0; i < count; i++)
        gm_text_printf(&table.text,
                       "h100 op=gemm,m=*,n=4096,k=4096,a=bf16,b=bf16,out=bf16 %s family=hopper,"
                       "tile=64x24x64,stages=%d,cluster=1x1,schedule=persistent,split=1,swap=0,"
                       "group=3 9.0 0000000000000000 all:64\n",
                       intervals[i], stages[i]);
    assert_ok(gm_tuning_parse(&table, "table", &test_error));
}

/* 0 if the cost model chose. */
static int tuned_stages(const gm_dispatch *dispatch, int64_t m) {
    const gm_dispatch_part *part = part_for(dispatch, m);
    return part->chooser == GM_USER_TABLE ? dispatch->kernels[part->kernel].config.stages : 0;
}

TEST(an_entry_serves_just_its_interval_and_the_narrowest_wins) {
    use_table((const char *const[]){"17..64", "257..1024", "1025..20000", "300..301", "100"},
              (const int[]){2, 3, 4, 5, 6}, 5);
    gm_dispatch whole = dispatch_of(tuned_layer, 1, GM_MAX_EXTENT, NULL);
    static const int64_t expected[][2] = {{16, 0},   {17, 2},   {64, 2},    {65, 0},   {100, 0},
                                          {256, 0},  {299, 3},  {300, 5},   {301, 5},  {302, 3},
                                          {1024, 3}, {1025, 4}, {20000, 4}, {20001, 0}};
    for (size_t i = 0; i < GM_COUNT(expected); i++) {
        assert_int_equal(tuned_stages(&whole, expected[i][0]), expected[i][1]);
        int64_t low;
        int64_t high;
        gemmill_band(expected[i][0], &low, &high);
        assert_agrees_with(&whole, tuned_layer, low, high);
    }
    gm_dispatch pinned = dispatch_of(tuned_layer, 1, 512, "stages=3");
    assert_true(tuned_stages(&pinned, 300) == 3 && tuned_stages(&pinned, 64) == 0);
    assert_int_equal(warnings, 0);
    gm_dispatch_free(&pinned);
    gm_dispatch_free(&whole);
}

TEST(an_invalid_entry_warns_once_and_not_at_all_once_it_is_replaced) {
    use_table((const char *const[]){"1..1024", "1..16", "17..32"}, (const int[]){999, 2, 3}, 3);
    gm_dispatch replaced = dispatch_of(tuned_layer, 1, 32, NULL);
    assert_int_equal(warnings, 0);
    gm_dispatch wider = dispatch_of(tuned_layer, 1, 1024, NULL);
    assert_true(warnings == 1 && tuned_stages(&wider, 33) == 0);
    gm_dispatch_free(&replaced);
    gm_dispatch_free(&wider);
}

static const char split_layer[] = "op=gemm,m=1,n=64,k=8200,a=fp16,b=fp16,align=8";

static bool needs_workspace(const gm_dispatch *dispatch, int kernel) {
    return gm_kernel_workspace_parts(&dispatch->kernels[kernel]) > 0;
}

TEST(just_the_kernels_that_need_a_workspace_have_a_fallback_that_does_not) {
    gm_dispatch dispatch = dispatch_of(split_layer, 1, GM_LARGE_EXTENT, NULL);
    int fallbacks = 0;
    for (const gm_dispatch_part *part = dispatch.parts; part < dispatch.parts + dispatch.part_count;
         part++) {
        assert_int_equal(part->fallback != GM_NO_KERNEL, needs_workspace(&dispatch, part->kernel));
        assert_true(part->fallback == GM_NO_KERNEL || !needs_workspace(&dispatch, part->fallback));
        fallbacks += part->fallback != GM_NO_KERNEL;
    }
    assert_true(fallbacks > 0 && dispatch.kernel_count <= 32);
    gm_dispatch_free(&dispatch);
}

TEST(a_pinned_split_has_no_fallback) {
    gm_dispatch dispatch = dispatch_of(split_layer, 1, 300, "split=2");
    for (int i = 0; i < dispatch.part_count; i++)
        assert_true(needs_workspace(&dispatch, dispatch.parts[i].kernel) &&
                    dispatch.parts[i].fallback == GM_NO_KERNEL);
    gm_dispatch_free(&dispatch);
}

static int split_of_one_kernel(const char *m, const char *config) {
    gm_problem problem = test_problem_of(split_layer);
    const gm_gpu gpu = gm_gpu_default();
    gm_pins pins;
    gm_selection selection;
    assert_ok(gm_extent_parse("m", m, &problem.shape.axis[GM_M], &test_error));
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    assert_ok(gm_select(&(gm_selector){.tuning = &table, .gpu = &gpu, .pins = &pins}, &problem,
                        &selection, &test_error));
    return selection.kernel.config.split;
}

TEST(an_entry_splits_only_if_it_says_so_and_one_kernel_only_if_pinned) {
#define ENTRY(m, split)                                                                            \
    "h100 op=gemm,m=*,n=64,k=8200,a=fp16,b=fp16,align=8 " m " family=portable,tile=16x16x32,"      \
    "warps=1x1,stages=2,schedule=non-persistent," split "group=1 9.0 0000000000000000 all:1\n"
    static const char text[] = "gemmill-tuning 1\n" ENTRY("1..16", "") ENTRY("17..64", "split=7,");
    gm_text_add(&table.text, text, sizeof text - 1);
    assert_ok(gm_tuning_parse(&table, "table", &test_error));
    gm_dispatch dispatch = dispatch_of(split_layer, 1, 64, NULL);
    for (int i = 0; i < dispatch.part_count; i++) {
        const gm_dispatch_part *part = &dispatch.parts[i];
        assert_int_equal(part->chooser, GM_USER_TABLE);
        assert_int_equal(dispatch.kernels[part->kernel].config.split, i ? 7 : 1);
        assert_true(i ? !needs_workspace(&dispatch, part->fallback)
                      : part->fallback == GM_NO_KERNEL);
    }
    gm_dispatch_free(&dispatch);
    assert_int_equal(split_of_one_kernel("20", NULL), 1);
    assert_int_equal(split_of_one_kernel("100", NULL), 1);
    assert_int_equal(split_of_one_kernel("20", "split=7"), 7);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bands_and_their_cells_make_up_every_m_within_32_kernels),
        cmocka_unit_test(a_plan_has_tall_tiles_for_many_groups_with_many_rows_each),
        cmocka_unit_test(the_interface_gives_the_band_of_an_m),
        cmocka_unit_test(a_search_samples_a_range_from_its_top_to_its_first_cell),
        cmocka_unit_test(an_m_gets_the_same_kernel_however_it_is_asked_for),
        cmocka_unit_test(no_cell_is_predicted_to_be_far_behind_its_own_best_config),
        cmocka_unit_test(a_cast_has_one_kernel_and_a_ranged_k_one_a_band),
        cmocka_unit_test_teardown(an_entry_serves_just_its_interval_and_the_narrowest_wins,
                                  clear_table),
        cmocka_unit_test_teardown(an_invalid_entry_warns_once_and_not_at_all_once_it_is_replaced,
                                  clear_table),
        cmocka_unit_test(just_the_kernels_that_need_a_workspace_have_a_fallback_that_does_not),
        cmocka_unit_test(a_pinned_split_has_no_fallback),
        cmocka_unit_test_teardown(an_entry_splits_only_if_it_says_so_and_one_kernel_only_if_pinned,
                                  clear_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
