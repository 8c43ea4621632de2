/* Chosen values in the emulator: on the Hopper kernel, and the portable one of both makers. */
#include "tests/support/emulator.h"

#include "tests/scaled/checks.h"

enum { HOPPER = 1, AMPERE = 2, AMD = 4, ADA = 8, WIDE = HOPPER | AMPERE | AMD };

typedef struct row {
    unsigned targets;
    const char *options;
} row;

/* K does not fill its last block, and N has two blocks of 128 rows. */
static void check_rows(test_check *check, const row *rows, size_t count) {
    static const char *const archs[] = {"sm_90a", "sm_80", "gfx942", "sm_89"};
    for (size_t target = 0; target < GM_COUNT(archs); target++) {
        gemmill_context *context = open_emulator(archs[target]);
        for (size_t i = 0; i < count; i++) {
            gm_label text = {"op=gemm,m=9,n=140,k=171,align=16,"};
            gm_append(text.text, sizeof text.text, "%s", rows[i].options);
            if (rows[i].targets >> target & 1)
                check(context, text.text, NULL);
        }
        gemmill_close(context);
    }
}

TEST(a_nan_spoils_only_what_depends_on_it) {
    static const row rows[] = {
        {HOPPER | ADA, "b=fp8-128x128"},
        {HOPPER, "a=fp8-1x128-e5m2,b=fp8-1x128"},
        {AMD, "b=fp8-128x128-fnuz"},
        {WIDE, "a=mxfp8,b=mxfp8-e5m2"},
        {HOPPER | AMD, "a=mxfp8-e5m2,b=mxfp4,scale-layout=blocked"},
        {WIDE, "b=nvfp4"},
        {WIDE, "a=bf16,b=fp8-row"},
        {AMD, "a=bf16,b=fp8-row-fnuz"},
        {HOPPER | AMD, "a=bf16,b=int4-g64"},
        {AMD, "a=fp16,b=nvfp4,packed=1"},
        {HOPPER | AMD, "a=mxfp8,b=mxfp8,mx=folded"},
    };
    check_rows(test_check_nans, rows, GM_COUNT(rows));
}

TEST(scale_bytes_at_the_ends_are_exact) {
    static const row rows[] = {
        {WIDE, "a=mxfp8,b=mxfp8,out=fp32"},
        {HOPPER | AMD, "a=mxfp6-e3m2,b=mxfp4,out=fp32"},
        {HOPPER | AMPERE, "b=mxfp4,packed=1,out=fp32"},
    };
    check_rows(test_check_extreme_scales, rows, GM_COUNT(rows));
}

TEST(a_weight_is_rounded_once) {
    static const row rows[] = {
        {WIDE, "a=bf16,b=int4-g32-zp,scale-dtype=fp16,out=fp32"},
        {HOPPER | AMD, "a=fp16,b=int4-row,out=fp32"},
        {WIDE, "a=fp16,b=int4-g128-zp,scale-dtype=fp16,packed=1,out=fp32"},
        {HOPPER | AMPERE, "a=fp16,b=fp8-1x128,out=fp32"},
        {HOPPER, "a=fp16,b=mxfp8,out=fp32"},
        {WIDE, "a=fp16,b=mxfp4,packed=1,out=fp32"},
    };
    check_rows(test_check_rounding, rows, GM_COUNT(rows));
}

TEST(products_read_what_the_casts_write) {
    static const row rows[] = {
        {HOPPER, "b=fp8-128x128"},
        {HOPPER, "a=mxfp8,b=mxfp4,scale-layout=blocked"},
        {AMD, "a=mxfp4,b=mxfp6-e2m3"},
        {HOPPER | AMPERE, "b=nvfp4,scale-layout=blocked"},
        {HOPPER | AMD, "a=mxfp8,b=mxfp4,mx=folded"},
    };
    check_rows(test_check_after_casts, rows, GM_COUNT(rows));
}

TEST(a_workspace_may_be_dirty_but_not_missing) {
    static const row rows[] = {{HOPPER | AMD, "a=mxfp8,b=mxfp8-e5m2"},
                               {HOPPER | AMD, "a=mxfp8,b=mxfp8,mx=folded"}};
    check_rows(test_check_workspace, rows, GM_COUNT(rows));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_nan_spoils_only_what_depends_on_it),
        cmocka_unit_test(scale_bytes_at_the_ends_are_exact),
        cmocka_unit_test(a_weight_is_rounded_once),
        cmocka_unit_test(products_read_what_the_casts_write),
        cmocka_unit_test(a_workspace_may_be_dirty_but_not_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
