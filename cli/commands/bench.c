/* gemmill bench: check, then time beside the baselines. */
#include <stdio.h>
#include <string.h>

#include "cli/commands/explore/facts.h"
#include "cli/gpu_job.h"
#include "cli/summary.h"
#include "cli/variants.h"
#include "gen/core/bound.h"
#include "gen/operations.h"
#include "harness/operations.h"
#include "harness/tune/worker.h"

/* The operation's own columns go between these two. */
static const gm_column leading_columns[] = {
    GM_LEADING_COLUMNS,
    {.key = "us", .heading = "us", .width = 8, .decimals = 1},
    {.key = "spread", .heading = "spread", .width = 6, .unit = "%", .decimals = 1},
    {0},
};
// clang-format off
static const gm_column trailing_columns[] = {
    {.key = "compared"}, {.key = "registers"}, {.key = "spill_bytes"}, {.key = "predicted_us"},
    {.key = "waves"}, GM_FACT_COLUMNS, {.key = "plan_ms"}, {.key = "cached"}, {.key = "host_us"},
    {.key = "sm_mhz"}, {.key = "disturbed"}, GM_TRAILING_COLUMNS};
// clang-format on

/* Whether the result is empty, so that there is nothing to time. If so, the row says that. */
static bool is_untimed(json_t *row, gm_size size) {
    const bool empty = size.axis[GM_M] == 0 || size.axis[GM_N] == 0;
    if (empty)
        gm_row_text(row, "message",
                    "an empty result launches nothing, so there is nothing to time");
    return empty;
}

static void add_times(json_t *row, const gm_bench *bench, const gm_kernel *kernel, gm_size size) {
    const gm_roofline roofline =
        gm_roofline_under(&kernel->problem, size, bench->load, &kernel->gpu);
    gm_row_real(row, "us", 1e6 * bench->seconds);
    gm_row_real(row, "spread", bench->spread);
    if (kernel->problem.operation->peak)
        gm_row_real(row, "tflops", 1e-12 * roofline.operations / bench->seconds);
    gm_row_real(row, "gbps", 1e-9 * roofline.bytes / bench->seconds);
    gm_row_real(row, "roofline_share", roofline.seconds / bench->seconds);
    if (gm_has_routing(&kernel->problem)) {
        gm_row_text(row, "routing", bench->routing == GM_SKEWED_ROUTING ? "skewed" : "uniform");
        gm_row_integer(row, "groups_in_use", (int64_t)bench->load.groups);
    }
    for (int baseline = 0; baseline < GM_BASELINES; baseline++) {
        if (bench->baseline_seconds[baseline] > 0) {
            gm_row_real(row, gm_baseline_names[baseline].time_key,
                        1e6 * bench->baseline_seconds[baseline]);
            gm_row_real(row, gm_baseline_names[baseline].ratio_key,
                        bench->baseline_seconds[baseline] / bench->seconds);
        }
    }
    if (*bench->cusparselt)
        gm_row_text(row, "cusparselt", bench->cusparselt);
    if (bench->baseline_seconds[GM_CUSPARSELT] > 0)
        gm_row_real(row, "cusparselt_error", bench->cusparselt_error);
    if (bench->refusal.status != GEMMILL_OK)
        gm_row_text(row, "message", bench->refusal.message);
    if (bench->host_seconds > 0)
        gm_row_real(row, "host_us", 1e6 * bench->host_seconds);
    if (bench->megahertz)
        gm_row_integer(row, "sm_mhz", bench->megahertz);
    gm_row_flag(row, "disturbed", bench->disturbed);
}

/* The compiler's report, and what follows from the config. */
static void add_kernel(json_t *row, const gm_kernel *kernel, const gm_binary *binary,
                       gm_size size) {
    gm_row_integer(row, "registers", binary->registers);
    gm_row_integer(row, "spill_bytes", binary->spill_bytes);
    gm_row_facts(row, kernel, size);
}

static void add_stages(json_t *row, const gm_bench *bench, const gm_composite *composite) {
    for (int i = 0; i < composite->count; i++) {
        gm_value key = {""};
        gm_append(key.text, sizeof key.text, "%s_us", composite->stages[i].name);
        gm_row_real(row, key.text, 1e6 * bench->stage_seconds[i]);
    }
}

static gemmill_status time_size(gm_testbed *testbed, const gemmill_plan *plan,
                                const gm_trial *trial, json_t *row, void *summary,
                                gemmill_error *error) {
    const gm_size size = trial->dataset.operands.size;
    const gm_shape shape = gm_shape_of(size);
    if (is_untimed(row, size))
        return GEMMILL_OK;
    gm_bench bench;
    GM_TRY(gm_bench_plan(testbed, plan, trial, &bench, error));
    const gm_plan_part *part = gm_plan_part_for(plan, size.axis[GM_M]);
    const gm_kernel kernel = {plan->problem, testbed->context->gpu, part->module->config};
    add_times(row, &bench, &kernel, size);
    if (plan->stages)
        add_stages(row, &bench, &plan->stages->composite);
    else
        add_kernel(row, &kernel, &part->module->report, size);
    gm_row_real(row, "plan_ms", 1e3 * part->seconds);
    gm_row_flag(row, "cached", part->origin != GM_COMPILED);
    gm_summary_add(summary, &bench, part);
    if (bench.refusal.status != GEMMILL_OK)
        fprintf(stderr, "%s: a baseline is left out of its mean: %s\n", gm_shape_text(&shape).text,
                bench.refusal.message);
    if (bench.disturbed)
        fprintf(stderr, "%s: the GPU's speed kept changing; is something else using it?\n",
                gm_shape_text(&shape).text);
    return GEMMILL_OK;
}

/* Timing beside the peers takes half a second, so a longer list is timed briefly and alone. */
enum { MOST_WITH_PEERS = 32 };
static const gm_order brief = {.work = GM_RACE, .rounds = 5, .graph_seconds = 2e-3};

typedef struct sweep {
    gm_worker worker;
    double best_seconds;
    gm_config best;
} sweep;

static gm_verdict run(sweep *self, const gm_request *request, const gm_build *build,
                      const gm_shape *shape, json_t *row, gm_outcome *outcome) {
    const gm_problem *problem = &build->kernel.problem;
    if (request->once || !request->no_check) {
        const gm_order order = {.work = request->once ? GM_ONCE : GM_CHECK,
                                .shape = *shape,
                                .skewed = request->skewed,
                                .checks = !request->no_check};
        const gm_verdict verdict =
            gm_worker_run(&self->worker, problem, &order, &build, 1, outcome);
        if (verdict <= GM_WRONG && order.checks)
            gm_row_check(row, &outcome->check);
        if (verdict != GM_PASSED || request->once)
            return verdict;
    }
    const gm_size size = gm_shape_largest(shape);
    if (is_untimed(row, size))
        return GM_PASSED;
    gm_order order =
        request->configs.count > MOST_WITH_PEERS ? brief : (gm_order){.work = GM_BENCH};
    order.shape = *shape;
    order.as_called = request->as_called;
    order.skewed = request->skewed;
    if (gm_worker_run(&self->worker, problem, &order, &build, 1, outcome) != GM_PASSED)
        return outcome->verdict;
    add_times(row, &outcome->bench, &build->kernel, size);
    if (self->best_seconds == 0 || outcome->bench.seconds < self->best_seconds) {
        self->best_seconds = outcome->bench.seconds;
        self->best = build->kernel.config;
    }
    return GM_PASSED;
}

/* A range is run at its top. */
static gemmill_status try_kernel(gm_job *job, const gm_variant *variant, const gm_build *build,
                                 void *user, gemmill_error *error) {
    sweep *self = user;
    if (variant->fallback)
        return GEMMILL_OK;
    const gm_size size = gm_shape_largest(&variant->shape);
    gm_variant at_top = *variant;
    at_top.shape = gm_shape_of(size);
    json_t *row = gm_variant_row(job, &at_top);
    add_kernel(row, &build->kernel, &build->binary, size);
    gm_row_flag(row, "cached", build->cached);
    gm_outcome outcome = {0};
    const gm_verdict verdict = run(self, job->request, build, &at_top.shape, row, &outcome);
    *error = outcome.error;
    job->hopeless = verdict == GM_NO_GPU;
    if (job->hopeless) {
        json_decref(row);
        return error->status;
    }
    if (job->request->no_check)
        gm_row_text(row, "status", "unchecked");
    if (verdict == GM_PASSED)
        gm_report_row(&job->report, row);
    else
        gm_job_fail_row(job, row, &at_top.shape, gm_verdict_name(verdict), error);
    return GEMMILL_OK;
}

/* A table of configs has room for what tells them apart, and not for every baseline. */
static void adapt_columns(gm_column *columns) {
    static const gm_column shown[] = {
        {.key = "registers", .heading = "registers", .width = 9},
        {.key = "predicted_us", .heading = "predicted", .width = 9, .decimals = 1},
        {.key = "waves", .heading = "waves", .width = 6, .decimals = 2},
        {.key = "gbps"},
        {.key = "cublaslt_tensor_ratio"},
        {.key = "read_us"},
    };
    for (; columns->key; columns++)
        for (size_t i = 0; i < GM_COUNT(shown); i++)
            if (strcmp(columns->key, shown[i].key) == 0)
                *columns = shown[i];
}

/* For kernels that nothing vouches for: a list of configs, an edited source, or unchecked runs.
 * They run in a worker, so that one that hangs or faults costs only its own row. */
static gemmill_status run_in_worker(const gm_request *request, const gm_column *columns) {
    gm_request on_gpu = *request;
    gemmill_error error;
    if (gm_request_take_gpu(&on_gpu, &error) != GEMMILL_OK)
        return gm_complain(&error);
    gm_job job;
    gm_job_begin(&job, &on_gpu, columns);
    if (request->configs.count > 0)
        adapt_columns(job.columns);
    sweep self = {.worker = {.device = request->device, .sms = request->sms}};
    const gemmill_status status = gm_variants_build(&job, false, true, try_kernel, &self);
    gm_worker_stop(&self.worker);
    if (request->configs.count > 1 && request->shapes.count == 1 && self.best_seconds > 0)
        fprintf(stderr, "\nThe fastest takes %.1f us: %s\n", 1e6 * self.best_seconds,
                gm_config_text(&self.best).text);
    return status;
}

/* A list may give groups to only some of its GEMMs. */
static gemmill_status check_skewed(const gm_request *request, gemmill_error *error) {
    if (!request->skewed || gm_has_routing(&request->problem) ||
        (request->from_list && request->problem.operation == &gm_gemm_op))
        return GEMMILL_OK;
    return gm_invalid(
        error, "--skewed applies to moe, and to a GEMM that has offsets or counts; add --groups E "
               "with any grouping but batched, or leave it out");
}

gemmill_status gm_run_bench(const gm_request *request) {
    gemmill_error error;
    if (check_skewed(request, &error) != GEMMILL_OK ||
        gm_require_harness_row(&request->problem, &error) != GEMMILL_OK)
        return gm_complain(&error);
    const gm_column *const parts[] = {
        leading_columns, gm_harness_row_of(&request->problem)->columns(&request->problem),
        trailing_columns};
    gm_column shown[GM_MAX_COLUMNS + 1] = {0};
    for (size_t i = 0, count = 0; i < GM_COUNT(parts); i++)
        for (const gm_column *each = parts[i]; each->key && count < GM_MAX_COLUMNS; each++)
            shown[count++] = *each;
    gm_summary summary = {0};
    /* A worker runs one kernel, and a composite has several. */
    const bool composite = request->problem.operation && request->problem.operation->stages;
    const bool untried = request->configs.count > 0 || request->source.data ||
                         ((request->no_check || request->once) && !composite);
    const gemmill_status status = untried ? run_in_worker(request, shown)
                                          : gm_gpu_job_run(request, shown, time_size, &summary);
    gm_summary_print(&summary);
    return status;
}
