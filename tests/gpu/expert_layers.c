/* Expert layers, and their stages route and combine. */
#include "tests/support/test.h"

#include "tests/gpu/cases.h"
#include "tests/moe/checks.h"

void test_list_expert_layers(test_cases *cases) {
    const char *fp8 = gm_gpu_architecture(&cases->gpu)->fp8 == GM_CLASS_NONE ? "a=bf16,b=fp8-row"
                      : gm_gpu_architecture(&cases->gpu)->cuda               ? "b=fp8-row"
                                                                             : "b=fp8-row-fnuz";
    test_cases_add_probes(cases, "op=route,rows=300,cols=264,experts=33,top-k=8,a=fp8-row");
    test_cases_add_probes(cases, "op=combine,rows=70,cols=1030,top-k=6");
    test_cases_add_probes(cases, "op=route,rows=37,cols=201,experts=7,top-k=3,weight-input=1");
    gm_label layer = {"op=moe,tokens=37,hidden=272,width=144,experts=7,top-k=3,"};
    gm_append(layer.text, sizeof layer.text, "%s", fp8);
    test_cases_add_probes(cases, layer.text);
    test_cases_add(cases, "special", test_check_special_tokens, "%s", layer.text);
    static const char casts_between_gemms[] =
        "op=moe,tokens=20,hidden=256,width=176,experts=6,top-k=2,a=fp8-row,b=mxfp4,packed=1";
    test_cases_add_probes(cases, casts_between_gemms);
    test_cases_add(cases, "special", test_check_special_tokens, "%s", casts_between_gemms);
    test_cases_add(cases, "empty", test_check_both,
                   "op=moe,tokens=0..1,hidden=256,width=128,experts=4,top-k=2,%s", fp8);
    /* More than 65535 blocks. */
    test_cases_add(cases, "large", test_check_exact,
                   "op=route,rows=70001,cols=8,experts=5,top-k=2");
    test_cases_add(cases, "large", test_check_exact, "op=combine,rows=70001,cols=8,top-k=2");
    /* More than 2^31 elements in the sorted rows and their results, and then between the GEMMs. */
    test_cases_add(cases, "large", test_check_random,
                   "op=moe,tokens=16600,hidden=4096,width=128,experts=32,top-k=32,%s", fp8);
    test_cases_add(cases, "large", test_check_random,
                   "op=moe,tokens=16600,hidden=128,width=4096,experts=32,top-k=32,%s", fp8);
    test_cases_add(
        cases, "invariant", test_check_token_invariance,
        "op=moe,tokens=1..300,hidden=256,width=128,experts=16,top-k=8,batch-invariant=1,%s", fp8);

    static const char *const others[] = {
        /* The scan takes a second turn from 257 chunks on. */
        "op=route,rows=0..9000,cols=136,experts=256,top-k=8,a=fp8-1x128,index-dtype=int64",
        "op=route,rows=33,cols=7168,experts=1024,top-k=1,a=fp8-row,weight-input=1,first-expert=5",
        "op=moe,tokens=64,hidden=288,width=288,experts=8,top-k=4,b=mxfp4,packed=1,bias=1,"
        "activation=swiglu-clamped,interleaved=1",
        "op=moe,tokens=1,hidden=512,width=256,experts=128,top-k=8,b=int4-g128,packed=1,out=fp16,"
        "weight-dtype=fp16"};
    for (size_t i = 0; i < GM_COUNT(others); i++)
        test_cases_add(cases, "experts", test_check_both, "%s", others[i]);
}
