/* The cases that pack and unpack 4-bit weights, and the portable kernel on what they make. */
#include "tests/support/test.h"

#include "gen/core/text.h"
#include "tests/gpu/cases.h"
#include "tests/packed/checks.h"

static void list_packing(test_cases *cases) {
    static const char *const layouts[] = {
        "rows=261,cols=4203,b=int4-g32-zp",
        "rows=272,cols=4096,b=int4-g128,scale-dtype=fp16",
        "rows=17,cols=77,b=int4-row-zp",
        "rows=130,cols=2880,b=nvfp4,scale-layout=blocked",
        "rows=261,cols=1067,b=mxfp4",
        "rows=261,cols=4203,a=fp8-row,b=mxfp4,scale-layout=blocked"};
    for (size_t i = 0; i < GM_COUNT(layouts); i++)
        test_cases_add(cases, "packing", test_check_round_trip, "%s", layouts[i]);
    test_cases_add(cases, "packing", test_check_span, "%s", layouts[GM_COUNT(layouts) - 1]);
    test_cases_add_probes(cases, "op=pack,rows=37,cols=1101,a=fp8-row,b=mxfp4");
    test_cases_add_probes(cases, "op=pack,rows=37,cols=1101,b=int4-g64-zp,groups=3");
    test_cases_add_probes(cases, "op=unpack,rows=37,cols=1101,b=int4-g64-zp");
    /* More than 2^31 bytes of codes. */
    test_cases_add(cases, "large", test_check_random,
                   "op=pack,rows=2432,cols=7168,b=int4-g128,groups=256");
    test_cases_add(cases, "range", test_check_both, "op=pack,rows=0..300,cols=0..902,b=int4-row");
    test_cases_add(cases, "range", test_check_both,
                   "op=unpack,rows=0..300,cols=0..902,b=mxfp4,scale-layout=blocked");
}

static void add_portable(test_cases *cases, size_t turn, const char *pair, const char *suffix) {
    static const char *const shapes[] = {"m=5,n=1000,k=4203", "m=130,n=520,k=2880",
                                         "m=16,n=2048,k=4096"};
    test_case *item = test_cases_add(cases, "packing", test_check_both, "op=gemm,%s,%s%s",
                                     shapes[turn % GM_COUNT(shapes)], pair, suffix);
    gm_append(item->config.text, sizeof item->config.text, "family=portable");
}

/* These split a scale in two, as its type is not A's. */
static void list_rounding(test_cases *cases) {
    static const char *const pairs[] = {"a=bf16,b=int4-g32-zp,scale-dtype=fp16,packed=1",
                                        "a=fp16,b=int4-row"};
    for (size_t i = 0; i < 2 * GM_COUNT(pairs); i++) {
        test_case *item =
            test_cases_add(cases, "packing", test_check_rounding,
                           "op=gemm,m=9,n=140,k=171,align=16,out=fp32,%s", pairs[i / 2]);
        gm_append(item->config.text, sizeof item->config.text, "%s",
                  i % 2 ? "family=portable" : "");
    }
}

void test_list_packed(test_cases *cases) {
    static const char *const pairs[] = {"a=bf16,b=int4-g128,packed=1",
                                        "a=fp16,b=int4-g32-zp,scale-dtype=fp16,packed=1",
                                        "a=bf16,b=int4-g64-zp,scale-dtype=fp16,packed=1",
                                        "a=fp16,b=int4-row,packed=1",
                                        "a=bf16,b=int4-g128-zp",
                                        "a=fp16,b=int4-row-zp,scale-dtype=fp16",
                                        "a=bf16,b=mxfp4,packed=1",
                                        "a=fp16,b=nvfp4,packed=1",
                                        "a=mxfp8,b=mxfp4,packed=1",
                                        "a=fp16,b=mxfp4",
                                        "a=bf16,b=int8-row",
                                        "a=fp16,b=fp8-128x128"};
    list_packing(cases);
    list_rounding(cases);
    for (size_t i = 0; i < GM_COUNT(pairs); i++)
        add_portable(cases, i, pairs[i], "");
    const gm_class native = gm_gpu_architecture(&cases->gpu)->fp8;
    if (native == GM_CLASS_NONE)
        return;
    add_portable(cases, 0, "b=mxfp4,packed=1,a=fp8-row", native == GM_CLASS_FNUZ ? "-fnuz" : "");
    add_portable(cases, 1, "b=mxfp4,packed=1,a=fp8-1x128", native == GM_CLASS_FNUZ ? "-fnuz" : "");
}
