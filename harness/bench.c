#include "harness/bench.h"

#include <math.h>

#include "harness/operations.h"

enum { ROUNDS = 9, HOST_BATCHES = 8, HOST_LAUNCHES = 32 };

static const double graph_seconds = 4e-3;

const gm_baseline_name gm_baseline_names[GM_BASELINES] = {
    [GM_CUBLASLT] = {"cuBLASLt", "cublaslt_us", "cublaslt_ratio"},
    [GM_CUBLASLT_TENSOR] = {"cuBLASLt tensorwise", "cublaslt_tensor_us", "cublaslt_tensor_ratio"},
    [GM_CUBLAS_BF16] = {"cuBLAS bf16", "cublas_bf16_us", "cublas_bf16_ratio"},
    [GM_CUSPARSELT] = {"cuSPARSELt", "cusparselt_us", "cusparselt_ratio"},
    [GM_OUR_DENSE] = {"our dense kernel", "dense_us", "dense_ratio"},
    [GM_OUR_PLAIN] = {"our plain GEMM", "plain_us", "plain_ratio"},
    [GM_OUR_UNFUSED] = {"our GEMM and then our cast", "unfused_us", "unfused_ratio"},
    [GM_BARE_READ] = {"a bare read of the weights", "read_us", "read_ratio"},
    [GM_BARE_MOVE] = {"a bare move of the same bytes", "bare_us", "bare_ratio"},
    [GM_PLAIN_CAST] = {"the cast with plain scales", "plain_scales_us", "plain_scales_ratio"},
};

void gm_comparison_add(gm_comparison *comparison, gm_baseline baseline, gm_enqueue *enqueue,
                       void *user) {
    comparison->baselines[comparison->count] = baseline;
    comparison->contenders[comparison->count++] = (gm_contender){.enqueue = enqueue, .user = user};
}

gm_timing gm_comparison_timing(const gm_comparison *comparison) {
    return (gm_timing){.period = comparison->trial->copies,
                       .rounds = ROUNDS,
                       .graph_seconds = graph_seconds,
                       .neighbour = comparison->testbed->as_called};
}

gemmill_status gm_comparison_time(gm_comparison *comparison, gemmill_error *error) {
    gm_bench *bench = comparison->bench;
    GM_TRY(gm_time(comparison->testbed->context, gm_comparison_timing(comparison),
                   comparison->contenders, comparison->count, &bench->disturbed, error));
    bench->megahertz = gm_clock_megahertz(&comparison->testbed->clock);
    bench->seconds = comparison->contenders[0].seconds;
    bench->spread = comparison->contenders[0].spread;
    for (int i = 1; i < comparison->count; i++) {
        double *seconds = &bench->baseline_seconds[comparison->baselines[i]];
        if (*seconds == 0 || comparison->contenders[i].seconds < *seconds)
            *seconds = comparison->contenders[i].seconds;
    }
    return GEMMILL_OK;
}

/* The median time for a launch to return. Batches are short, so that the device's queue never
 * fills, and fewer where they would keep it busy for long. */
static gemmill_status time_host(const gemmill_context *context, gm_plan_run *run, gm_bench *bench,
                                gemmill_error *error) {
    const int batches =
        (int)gm_max(1, HOST_BATCHES / gm_max(1, (int64_t)ceil(1e3 * bench->seconds)));
    double times[HOST_BATCHES * HOST_LAUNCHES];
    int count = 0;
    for (int batch = 0; batch < batches; batch++) {
        for (int i = 0; i < HOST_LAUNCHES; i++, count++) {
            const double start = gm_seconds();
            GM_TRY(gm_plan_run_enqueue(NULL, count, run, error));
            times[count] = gm_seconds() - start;
        }
        GM_TRY(context->backend->synchronize(context->device, error));
    }
    bench->host_seconds = gm_quantile(times, count, 0.5);
    return GEMMILL_OK;
}

gemmill_status gm_bench_plan(gm_testbed *testbed, const gemmill_plan *plan, const gm_trial *trial,
                             gm_bench *bench, gemmill_error *error) {
    *bench =
        (gm_bench){.routing = trial->dataset.routing, .load = gm_dataset_load(&trial->dataset)};
    gm_plan_run run = {plan, trial};
    gm_comparison comparison = {testbed,    trial,
                                bench,      {{.enqueue = gm_plan_run_enqueue, .user = &run}},
                                .count = 1, .plan = plan};
    GM_TRY(gm_harness_row_of(&plan->problem)->baselines(&comparison, error));
    return time_host(testbed->context, &run, bench, error);
}
