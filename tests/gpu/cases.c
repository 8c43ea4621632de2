#include "tests/support/test.h"

#include <stdio.h>
#include <string.h>

#include "gen/families.h"
#include "tests/gpu/cases.h"

/* The small ones come early because other cases, and the sanitizers, use their kernels. */
static const char *const first_groups[] = {"large", "training", "small", "invariant"};

test_case *test_cases_add(test_cases *cases, const char *group, test_check *check,
                          const char *format, ...) {
    assert_true(cases->count < TEST_MAX_CASES);
    test_case *item = &cases->items[cases->count++];
    *item = (test_case){.group = group, .check = check};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(item->problem.text, sizeof item->problem.text, format, arguments);
    va_end(arguments);
    return item;
}

void test_cases_add_probes(test_cases *cases, const char *problem) {
    test_cases_add(cases, "small", test_check_both, "%s", problem);
    test_cases_add(cases, "repeat", test_check_repeats, "%s", problem);
    test_cases_add(cases, "far", test_check_far_rows, "%s", problem);
}

void test_cases_add_gemm(test_cases *cases, const char *group, test_check *check, const char *keys,
                         const char *config) {
    gm_label text = {""};
    gm_append(text.text, sizeof text.text, "op=gemm,%s", keys);
    const gm_problem problem = test_problem_of(text.text);
    for (const gm_family *const *family = gm_families; *family; family++) {
        if (gm_family_accepts(*family, &problem, &cases->gpu, NULL) != GEMMILL_OK)
            continue;
        test_case *item = test_cases_add(cases, group, check, "%s", text.text);
        gm_append(item->config.text, sizeof item->config.text, "family=%s%s%s", (*family)->name,
                  *config ? "," : "", config);
        /* Only the first family may have a batch-invariant GEMM. */
        if (problem.batch_invariant)
            return;
    }
}

static size_t rank_of(const test_case *item) {
    size_t rank = 0;
    while (rank < GM_COUNT(first_groups) && strcmp(first_groups[rank], item->group) != 0)
        rank++;
    return rank;
}

void test_cases_list(const gm_gpu *gpu, test_cases *cases) {
    static test_cases found;
    found.gpu = cases->gpu = *gpu;
    found.count = cases->count = 0;
    test_list_casts(&found);
    test_list_sparse_preparation(&found);
    test_list_packed(&found);
    test_list_products(&found);
    test_list_gemm_probes(&found);
    test_list_grouped(&found);
    test_list_expert_layers(&found);
    test_list_invariance(&found);
    test_list_random(&found);
    for (size_t rank = 0; rank <= GM_COUNT(first_groups); rank++)
        for (const test_case *item = found.items; item < found.items + found.count; item++)
            if (rank_of(item) == rank)
                cases->items[cases->count++] = *item;
}
