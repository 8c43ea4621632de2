#include "gen/gemm/mean_group.h"

#include "gen/gemm/groups.h"

/* The mean number of spans that cover a Poisson count, and the chance that it is not 0. The terms
 * are summed outwards from the likeliest, and only their ratios matter. */
static void cover_random_count(double mean, int span, double *spans, double *in_use) {
    const double negligible = 1e-4;
    const int64_t mode = (int64_t)mean;
    double total = 0, covered = 0, empty = 0, term = 1;
    for (int64_t count = mode; count >= 0 && term > negligible; count--) {
        total += term;
        covered += term * (double)gm_ceil_div(count, span);
        empty += count == 0 ? term : 0;
        term *= (double)count / mean;
    }
    term = mean / (double)(mode + 1);
    for (int64_t count = mode + 1; count == 1 || term > negligible; count++) {
        total += term;
        covered += term * (double)gm_ceil_div(count, span);
        term *= mean / (double)(count + 1);
    }
    *in_use = 1 - empty / total;
    *spans = covered / (total - empty);
}

gm_mean_group gm_mean_group_of(const gm_problem *problem, gm_size size, int span) {
    const gm_groups *groups = &problem->groups;
    const int64_t m = size.axis[GM_M];
    gm_mean_group group = {size, (double)gm_max(1, groups->count), (double)gm_ceil_div(m, span)};
    if (gm_groups_k(problem))
        group.size.axis[GM_K] = gm_ceil_div(size.axis[GM_K], groups->count);
    const bool expects = groups->expected_rows && groups->expected_rows < m;
    if (!groups->count || m == 0 || !(groups->grouping == GM_BY_OFFSETS || expects))
        return group;
    const double mean = expects ? groups->expected_rows : (double)m / groups->count;
    /* Real routing is more uneven than chance, so a large group ends anywhere in its last span. */
    double share = 1;
    if (mean > 2 * span || mean > 256)
        group.spans = mean / span + 0.5;
    else
        cover_random_count(mean, span, &group.spans, &share);
    /* A token's rows go to different groups, so a few rows use more groups than chance would. */
    const double in_use = group.in_use * share;
    group.in_use = gm_smaller(group.in_use, (double)(int64_t)(in_use + 0.999));
    group.size.axis[GM_M] = gm_max(1, (int64_t)(mean / share + 0.5));
    return group;
}
