/* The cases of batch invariance. */
#include "tests/support/test.h"

#include "gen/core/text.h"
#include "gen/gemm/portable/portable.h"
#include "tests/gpu/cases.h"
#include "tests/gpu/invariance.h"

enum { SAMPLES = 4 };

static void check_invariance(gemmill_context *context, const char *problem, const char *config) {
    assert_ok(test_compare_batches(context, problem, config, SAMPLES, &test_error));
}

/* The first K leaves a residue in every k-block but the shallowest. With align=8 a Hopper GPU takes
 * the portable family too, whose tiles have a choice of K only where they divide it. */
void test_list_invariance(test_cases *cases) {
    for (int i = 0; test_invariant_kinds[i]; i++) {
        const char *const depths[] = {"k=2208", i % 2 ? "k=2208,align=8" : "k=2304,align=8"};
        for (size_t j = 0; j < GM_COUNT(depths); j++) {
            gm_label text = {""};
            gm_append(text.text, sizeof text.text, "op=gemm,m=1..4096,n=136,%s,%s", depths[j],
                      test_invariant_kinds[i]);
            const gm_problem problem = test_problem_of(text.text);
            if (gm_family_accepts(&gm_portable_family, &problem, &cases->gpu, NULL) == GEMMILL_OK)
                test_cases_add(cases, "invariant", check_invariance, "%s", text.text);
        }
    }
}
