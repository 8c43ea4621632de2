/* Fused epilogues under the sanitizers, with special values, repeated, and with far rows. */
#include "tests/support/test.h"

#include <string.h>

#include "gen/core/text.h"
#include "gen/families.h"
#include "tests/gpu/cases.h"

/* Both have edge tiles. The first also runs in place. */
static const char *const problems[] = {
    "op=gemm,m=133,n=264,k=272,align=16,bias=1,activation=gelu,add=1",
    "op=gemm,m=133,n=528,k=272,align=16,bias=1,activation=swiglu,out-format=fp8-1x128"};

void test_list_fused_probes(test_cases *cases) {
    static const struct {
        const char *group;
        test_check *check;
    } probes[] = {{"small", test_check_both},
                  {"special", test_check_special_values},
                  {"repeat", test_check_repeats},
                  {"far", test_check_far_rows}};
    for (size_t i = 0; i < GM_COUNT(problems); i++) {
        const gm_problem problem = test_problem_of(problems[i]);
        for (const gm_family *const *family = gm_families; *family; family++) {
            if (!gm_family_serves(*family, problem.operation) ||
                gm_family_accepts(*family, &problem, &cases->gpu, NULL) != GEMMILL_OK)
                continue;
            for (size_t probe = 0; probe < GM_COUNT(probes); probe++) {
                test_case *item = test_cases_add(cases, probes[probe].group, probes[probe].check,
                                                 "%s", problems[i]);
                gm_append(item->config.text, sizeof item->config.text, "family=%s",
                          (*family)->name);
            }
        }
    }
    /* Blocks that share an amax, over several tiles each. */
    for (int swap = 0; swap < 2 && strcmp(cases->gpu.arch, "sm_90a") == 0; swap++) {
        for (size_t probe = 0; probe < 3; probe += 2) {
            test_case *item = test_cases_add(
                cases, probes[probe].group, probes[probe].check, "%s",
                "op=gemm,m=700,n=2000,k=256,groups=9,activation=swiglu,out-format=fp8-1x128");
            gm_append(item->config.text, sizeof item->config.text,
                      "tile=64x128x128,cluster=1x2,stages=8,swap=%d", swap);
        }
    }
}
