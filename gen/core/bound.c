#include "gen/core/bound.h"

#include <stddef.h>

#include "gen/core/composite.h"

/* The library does without libm. */
static double power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
        result *= exponent % 2 ? base : 1;
        base *= base;
    }
    return result;
}

static gm_load load_of_groups(const gm_problem *problem, gm_size size) {
    const gm_groups *groups = &problem->groups;
    const int64_t count = gm_max(1, groups->count);
    const int64_t m = size.axis[GM_M];
    const bool expects = groups->expected_rows && groups->expected_rows < m;
    if (groups->grouping != GM_BY_OFFSETS && !expects)
        return (gm_load){(double)(count * m), (double)count};
    const int64_t rows = expects ? count * groups->expected_rows : m;
    return (gm_load){(double)rows, (double)count * (1 - power(1 - 1 / (double)count, rows))};
}

gm_load gm_expected_load(const gm_problem *problem, gm_size size) {
    if (!problem->operation->stages)
        return load_of_groups(problem, size);
    gm_composite composite;
    gm_composite_of(problem, &composite);
    const gm_composite_stage *stage = &composite.stages[composite.main];
    return load_of_groups(&stage->problem, gm_stage_size(stage, size));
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

static double operations_of(const gm_problem *problem, gm_size size, gm_load load) {
    if (!problem->operation->peak)
        return 0;
    /* Groups along K have a share of it each, which adds up to one GEMM. */
    const bool whole = !problem->groups.count || problem->groups.grouping == GM_ALONG_K;
    return 2 * (whole ? (double)size.axis[GM_M] : load.rows) * (double)size.axis[GM_N] *
           (double)size.axis[GM_K];
}

static double bytes_of(const gm_problem *problem, const gm_tensor *tensor, gm_size size,
                       gm_load load) {
    const gm_buffer buffer = gm_tensor_at(tensor, size);
    return gm_dense_bytes(&buffer) * share_in_use(problem, tensor, size, load);
}

/* What passes between stages does not count. */
static gm_roofline work_of_stages(const gm_problem *problem, gm_size size, gm_load load) {
    gm_composite composite;
    gm_composite_of(problem, &composite);
    gm_roofline work = {0};
    for (const gm_composite_stage *stage = composite.stages;
         stage < composite.stages + composite.count; stage++) {
        const gm_size own = gm_stage_size(stage, size);
        work.operations += operations_of(&stage->problem, own, load);
        for (int i = 0; i < stage->tensors.count; i++)
            if (stage->wires[i].outer != GM_WORKSPACE)
                work.bytes += bytes_of(&stage->problem, &stage->tensors.items[i], own, load);
    }
    return work;
}

static gm_roofline work_of(const gm_problem *problem, gm_size size, gm_load load) {
    gm_roofline work = {.operations = operations_of(problem, size, load)};
    const gm_tensors tensors = gm_problem_tensors(problem);
    for (int i = 0; i < tensors.count; i++)
        work.bytes += bytes_of(problem, &tensors.items[i], size, load);
    return work;
}

gm_roofline gm_roofline_under(const gm_problem *problem, gm_size size, gm_load load,
                              const gm_gpu *gpu) {
    gm_roofline roofline =
        (problem->operation->stages ? work_of_stages : work_of)(problem, size, load);
    if (problem->operation->peak)
        roofline.seconds = roofline.operations / problem->operation->peak(problem, gpu);
    const double moving = roofline.bytes / (1e12 * gpu->terabytes_per_second);
    roofline.seconds = gm_larger(roofline.seconds, moving);
    return roofline;
}
