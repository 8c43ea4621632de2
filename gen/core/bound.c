#include "gen/core/bound.h"

#include <stddef.h>

#include "gen/core/operation.h"

/* The library does without libm. */
static double power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base)
        result *= exponent % 2 ? base : 1;
    return result;
}

gm_load gm_expected_load(const gm_problem *problem, gm_size size) {
    const gm_groups *groups = &problem->groups;
    const int64_t count = gm_max(1, groups->count);
    const int64_t m = size.axis[GM_M];
    const bool expects = groups->expected_rows && groups->expected_rows < m;
    if (groups->grouping != GM_BY_OFFSETS && !expects)
        return (gm_load){(double)(count * m), (double)count};
    const int64_t rows = expects ? count * groups->expected_rows : m;
    return (gm_load){(double)rows, (double)count * (1 - power(1 - 1 / (double)count, rows))};
}

static double share_in_use(const gm_problem *problem, const gm_tensor *tensor, gm_size size,
                           gm_load load) {
    const gm_groups *groups = &problem->groups;
    if (!(problem->operation->keys & GM_GEMM_KEYS) || !groups->count ||
        groups->grouping == GM_ALONG_K || size.axis[GM_M] == 0)
        return 1;
    const double stacked = tensor->rows.times;
    const gm_count rows = tensor->rows.counts[0];
    if (rows.per && rows.axis == GM_M)
        return load.rows / (stacked * (double)size.axis[GM_M]);
    return stacked > 1 ? load.groups / stacked : 1;
}

gm_roofline gm_roofline_under(const gm_problem *problem, gm_size size, gm_load load,
                              const gm_gpu *gpu) {
    gm_roofline roofline = {0};
    if (problem->operation->peak) {
        /* Groups along K have a share of it each, which adds up to one GEMM. */
        const bool whole = !problem->groups.count || problem->groups.grouping == GM_ALONG_K;
        roofline.operations = 2 * (whole ? (double)size.axis[GM_M] : load.rows) *
                              (double)size.axis[GM_N] * (double)size.axis[GM_K];
        roofline.seconds = roofline.operations / problem->operation->peak(problem, gpu);
    }
    const gm_tensors tensors = gm_problem_tensors(problem);
    for (const gm_tensor *each = tensors.items; each < tensors.items + tensors.count; each++) {
        const gm_buffer buffer = gm_tensor_at(each, size);
        roofline.bytes += gm_dense_bytes(&buffer) * share_in_use(problem, each, size, load);
    }
    const double moving = roofline.bytes / (1e12 * gpu->terabytes_per_second);
    roofline.seconds = roofline.seconds > moving ? roofline.seconds : moving;
    return roofline;
}
