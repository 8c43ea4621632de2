/* The portable configs of a GEMM with a fused epilogue. */
#include "tests/support/test.h"

#include <stdlib.h>

#include "gen/choose.h"
#include "gen/operations.h"

static gemmill_status rank(const char *arch, const char *keys, const char *more_keys,
                           const char *config, gm_ranking *ranking) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,%s%s", keys, more_keys);
    gm_problem problem;
    gm_gpu gpu;
    gm_pins pins;
    assert_ok(gm_problem_parse(text.text, &problem, &test_error));
    assert_ok(gm_gpu_for_arch(arch, &gpu, &test_error));
    assert_ok(gm_pins_parse(config, &pins, &test_error));
    return gm_rank(&problem, &gpu, &pins, ranking, &test_error);
}

#define FEW_ROWS "m=16,n=4096,k=4096,"

TEST(a_tile_that_cannot_serve_the_epilogue_names_the_rule) {
    static const struct {
        const char *keys, *config, *message;
    } rows[] = {
        {FEW_ROWS "out-format=mxfp8", "tile=16x48x64,split=1",
         "whole blocks of 32 columns for out-format=mxfp8; try 64"},
        {FEW_ROWS "out-format=fp8-1x128,activation=swiglu", "tile=16x128x64,split=1",
         "its gate half must hold whole blocks of 128 columns for out-format=fp8-1x128; try 256"},
        {FEW_ROWS "sparse=1,activation=swiglu", "tile=16x16x128,split=1",
         "whole groups of 16 rows; try 32"},
        {FEW_ROWS "add=1,align=1", "tile=128x64x32,warps=8x1,split=1", "try fewer warps along M"},
        {FEW_ROWS "add=1", "tile=128x64x32,warps=8x1,stages=2,split=1", "try stages=6"},
    };
    for (size_t i = 0; i < GM_COUNT(rows); i++) {
        gm_ranking ranking;
        assert_error(rank("sm_89", rows[i].keys, "", rows[i].config, &ranking), GEMMILL_INVALID,
                     rows[i].message);
    }
}

/* Of all that the search offers. It must be a config of the same GEMM with a wide result too. */
static void expect_a_config_that_leaves_k_whole(const char *arch, const char *keys) {
    gm_ranking ranking;
    assert_ok(rank(arch, keys, ",out-format=fp8-1x128", "family=portable", &ranking));
    size_t i = 0;
    while (i < ranking.count && ranking.items[i].config.split > 1)
        i++;
    assert_true(i < ranking.count);
    const gm_label config = gm_config_text(&ranking.items[i].config);
    free(ranking.items);
    assert_ok(rank(arch, keys, "", config.text, &ranking));
    free(ranking.items);
}

TEST(the_widest_blocks_need_no_workspace) {
    static const char *const targets[][2] = {{"sm_80", "a=int8-row,b=int8-row"},
                                             {"sm_89", "b=fp8-128x128"},
                                             {"sm_90a", "b=fp8-128x128"},
                                             {"sm_100", "a=fp8-1x128,b=fp8-row"},
                                             {"sm_100", "sparse=1"},
                                             {"sm_120", "b=nvfp4"},
                                             {"gfx942", "b=fp8-128x128-fnuz"},
                                             {"gfx942", "a=bf16,b=bf16,sparse=1"}};
    static const char *const shapes[] = {"m=3,n=32,k=4000", "m=300,n=4128,k=1001",
                                         "m=3,n=32,k=4001,activation=swiglu",
                                         "m=300,n=4128,k=1001,activation=swiglu,bias=1,add=1"};
    for (size_t i = 0; i < GM_COUNT(targets); i++)
        for (size_t j = 0; j < GM_COUNT(shapes); j++) {
            gm_label keys = {""};
            gm_append(keys.text, sizeof keys.text, "%s,%s", shapes[j], targets[i][1]);
            expect_a_config_that_leaves_k_whole(targets[i][0], keys.text);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_tile_that_cannot_serve_the_epilogue_names_the_rule),
        cmocka_unit_test(the_widest_blocks_need_no_workspace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
