/* The cases of one matrix: casts, prologues, the blocking of scales, and packing. */
#include "tests/prologue/cases.h"

#include "gen/pack/prepass.h"
#include "tests/gpu/cases.h"

typedef struct row {
    const char *group;
    test_check *check;
    const char *problem;
} row;

#define STACKED ",groups=5,grouping=batched"

static const row listed[] = {
    /* More than 2^31 elements, and more than 65535 blocks down. */
    {"large", test_check_random, "op=cast,rows=131201,cols=16400,prologue=rmsnorm,format=bf16"},
    {"large", test_check_random,
     "op=cast,rows=65544,cols=32800,format=mxfp8,both=1,scale-layout=blocked"},
    {"large", test_check_random, "op=cast,rows=131201,cols=16400,format=fp8-row"},
    {"large", test_check_random, "op=cast,rows=8388737,cols=3,format=fp8-1x128,both=1"},
    {"large", test_check_random, "op=cast,rows=8388737,cols=3,format=fp8-1x128,both=1,groups=3"},
    {"large", test_check_random, "op=cast,rows=4096,cols=16400,both=1,groups=1024"},
    {"large", test_check_random, "op=to-blocked,rows=8388737,cols=3"},
    {"large", test_check_random, "op=pack,rows=4194369,cols=3,b=mxfp8,mx=folded"},
    {"small", test_check_both, "op=cast,rows=3,cols=9001,format=int8-row,in=fp32"},
    {"option", test_check_both, "op=cast,rows=300,cols=520,format=fp8-row,pow2=1,scale-ub=0.75"},
    {"option", test_check_both,
     "op=cast,rows=300,cols=520,format=mxfp8,scale-layout=blocked,in=fp32"},
    {"option", test_check_both,
     "op=cast,rows=300,cols=520,format=mxfp8,scale-layout=blocked,inverse=1"},
    {"option", test_check_both,
     "op=cast,rows=512,cols=1024,format=mxfp8,scale-layout=blocked,both=1"},
    {"option", test_check_both, "op=cast,rows=300,cols=520,format=fp8-row,align=1"},
    {"range", test_check_both, "op=cast,rows=0..300,cols=0..40000,format=fp8-row,align=16"},
    {"range", test_check_both, "op=cast,rows=0..700,cols=0..700,format=nvfp4,both=1"},
    {"option", test_check_both,
     "op=cast,rows=300,cols=521,format=int4-g32-zp,scale-dtype=fp16,in=fp16,both=1"},
    {"option", test_check_both,
     "op=cast,rows=300,cols=521,format=int4-g64,scale-dtype=fp16,in=fp32"},
    {"option", test_check_both,
     "op=cast,rows=300,cols=521,format=int4-row-zp,scale-dtype=fp16,inverse=1"},
    {"range", test_check_both, "op=cast,rows=0..300,cols=0..700,format=int4-row-zp"},
    {"range", test_check_both, "op=to-blocked,rows=0..300,cols=0..70"},
    {"range", test_check_both, "op=pack,rows=0..300,cols=0..700,b=mxfp6-e3m2,mx=folded"},
    {"empty", test_check_both, "op=cast,rows=5,cols=0,format=fp8-row"},
    {"empty", test_check_both, "op=cast,rows=0,cols=5,format=fp8-row,both=1"},
    {"empty", test_check_both, "op=cast,rows=0..70,cols=0..201,format=fp8-row,both=1" STACKED},
    {"groups", test_check_both, "op=cast,rows=300,cols=520,format=fp8-128x128,both=1" STACKED},
    {"groups", test_check_both, "op=cast,rows=300,cols=521,format=int4-g128-zp" STACKED},
    {"groups", test_check_both, "op=cast,rows=300,cols=520,format=mxfp4,inverse=1" STACKED},
    {"groups", test_check_both, "op=cast,rows=0..3000,cols=2048,format=fp8-row,groups=128"},
    {"groups", test_check_both, "op=cast,rows=0..9000,cols=512,format=fp8-1x128,both=1,groups=37"},
    {"groups", test_check_both, "op=cast,rows=9000,cols=520,format=fp8-tensor,both=1,groups=8"},
    {"groups", test_check_both, "op=cast,rows=0..9000,cols=520,both=1,groups=8,gather=8"},
    {"groups", test_check_both, "op=cast,rows=1536,cols=2048,both=1,pow2=1" STACKED},
    {"groups", test_check_both, "op=cast,rows=2048,cols=768,both=1,pow2=1" STACKED},
    {"groups", test_check_both, "op=cast,rows=900,cols=72,format=bf16,transpose=1,groups=1024"},
    {"groups", test_check_both, "op=pack,rows=133,cols=659,a=fp8-row,b=mxfp4,groups=5"},
    {"groups", test_check_both, "op=pack,rows=133,cols=659,b=mxfp8,mx=folded,groups=5"},
    {"groups", test_check_both, "op=unpack,rows=133,cols=659,b=int4-g64-zp,groups=5"},
    {"pack", test_check_both, "op=pack,rows=520,cols=1179,b=mxfp8-e5m2,mx=folded"},
    {"pack", test_check_both, "op=pack,rows=300,cols=20000,b=mxfp4,mx=folded,scale-layout=blocked"},
};

/* One for each kind of kernel. Where a scale spans blocks, they meet in an atomic maximum. */
static const char *const probed[] = {
    "op=cast,rows=70,cols=203,format=fp8-row",
    "op=cast,rows=133,cols=200,format=fp8-row,both=1",
    "op=cast,rows=300,cols=520,format=fp8-tensor,given-scale=1,both=1",
    "op=cast,rows=133,cols=200,format=fp8-1x128,both=1",
    "op=cast,rows=133,cols=201,format=nvfp4,both=1,scale-layout=blocked",
    "op=cast,rows=133,cols=201,format=mxfp4,inverse=1,transpose=1",
    "op=cast,rows=133,cols=201,format=int4-g128-zp,both=1",
    "op=cast,rows=133,cols=201,format=int4-row-zp,both=1",
    "op=cast,rows=70,cols=201,format=nvfp4,scale-layout=blocked,groups=3,grouping=batched",
    "op=cast,rows=533,cols=200,format=fp8-row,both=1,groups=7",
    "op=cast,rows=533,cols=200,format=fp8-row,groups=7,gather=3",
    "op=cast,rows=533,cols=200,format=fp8-1x128,both=1,groups=7,gather=2",
    "op=cast,rows=533,cols=200,format=fp8-tensor,both=1,groups=7",
    "op=cast,rows=533,cols=72,format=bf16,transpose=1,groups=7",
    "op=cast,rows=520,cols=136,format=fp8-row,both=1,groups=3,grouping=batched",
    "op=cast,rows=133,cols=200,format=fp8-128x128,both=1,groups=3,grouping=batched",
    "op=cast,rows=70,cols=201,format=int4-g32-zp,inverse=1,groups=3,grouping=batched",
    "op=cast,rows=133,cols=201,format=mxfp4,both=1",
    "op=to-blocked,rows=131,cols=9",
    "op=from-blocked,rows=131,cols=9",
    "op=pack,rows=133,cols=659,b=mxfp4,mx=folded",
};

static void check_every_value_of(gemmill_context *context, const char *options,
                                 const char *config UNUSED) {
    check_every_value(context, options);
}

static void add_casts(test_cases *cases) {
    static const char *const wides[] = {"bf16", "fp16", "fp32"};
    static const char *const ways[] = {"in", "transpose=1,in", "both=1,in", "inverse=1,out"};
    for (size_t i = 0; i < GM_COUNT(every_encoding); i++)
        test_cases_add(cases, "values", check_every_value_of, "%s", every_encoding[i]);
    for (size_t format = 0; format < GM_FORMATS; format++)
        for (size_t way = 0; gm_formats[format].scale && way < GM_COUNT(ways); way++)
            test_cases_add(cases, "format", test_check_both,
                           "op=cast,rows=%d,cols=%d,format=%s,%s=%s", format % 2 ? 272 : 261,
                           way % 2 ? 531 : 528, gm_formats[format].name, ways[way],
                           wides[(format + way) % GM_COUNT(wides)]);
}

static void add_prologues(test_cases *cases) {
    static const char *const prologues[] = {"layernorm,weight=1,bias=1", "swiglu",
                                            "rmsnorm,weight=1,residual=1"};
    static const char *const wides[] = {"bf16", "fp16", "fp32", "bf16"};
    for (size_t i = 0; i < GM_COUNT(training_cases); i++)
        test_cases_add(cases, "training", test_check_both, "%s",
                       with_operation(training_cases[i]).text);
    for (size_t i = 0; i < 2 * GM_FORMATS; i++)
        if (gm_formats[i / 2].scale && !gm_is_int4(&gm_formats[i / 2]))
            test_cases_add(cases, "format", test_check_both,
                           "op=cast,rows=261,cols=%d,format=%s,both=%zu,in=%s,prologue=%s",
                           i % 5 ? 5120 : 2531, gm_formats[i / 2].name, i % 2,
                           wides[i / 3 % GM_COUNT(wides)], prologues[i % GM_COUNT(prologues)]);
    test_cases_add(cases, "wide", test_check_both,
                   "op=cast,rows=70,cols=%d,prologue=layernorm,both=1", GM_MOST_NORM_COLUMNS);
    for (size_t i = 0; i < GM_COUNT(small_cases); i++)
        test_cases_add_probes(cases, with_operation(small_cases[i]).text);
}

void test_list_casts(test_cases *cases) {
    const bool folds = gm_check_can_fold(&cases->gpu, NULL) == GEMMILL_OK;
    for (const row *each = listed; each < listed + GM_COUNT(listed); each++)
        if (folds || !strstr(each->problem, "op=pack"))
            test_cases_add(cases, each->group, each->check, "%s", each->problem);
    add_prologues(cases);
    add_casts(cases);
    for (size_t i = 0; i < GM_COUNT(probed); i++)
        if (folds || !strstr(probed[i], "op=pack"))
            test_cases_add_probes(cases, probed[i]);
}
