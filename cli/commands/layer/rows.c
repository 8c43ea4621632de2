#include "cli/commands/layer/rows.h"

#include <math.h>
#include <stdio.h>

#include "gen/roofline/estimate.h"

static const char *const pass_names[GM_PASSES] = {"ahead", "forward", "backward"};
static const char *const category_names[GM_CATEGORIES] = {"gemm", "cast", "other"};
static const char *const category_keys[GM_CATEGORIES] = {"gemm_us", "cast_us", "other_us"};

// clang-format off
#define SIDE_COLUMN {.key = "side", .heading = "side", .width = -4}
#define TIME_COLUMNS                                                                               \
    {.key = "us", .heading = "us", .width = 9, .decimals = 1},                                     \
    {.key = "estimated_us", .heading = "estimate", .width = 9, .decimals = 1}
#define KERNEL_COLUMNS                                                                             \
    {.key = "pass", .heading = "pass", .width = -8},                                               \
    {.key = "kernel", .heading = "kernel", .width = -24},                                          \
    {.key = "kind", .heading = "kind", .width = -5},                                               \
    {.key = "bytes", .heading = "MB", .width = 7, .decimals = 1, .factor = 1e-6},                  \
    {.key = "gbps", .heading = "GB/s", .width = 5},                                                \
    {.key = "tflops", .heading = "TFLOP/s", .width = 7},                                           \
    {.key = "roofline_share", .heading = "roofline", .width = 8, .unit = "%"}
#define RESULT_COLUMNS                                                                             \
    {.key = "result", .heading = "result", .width = -6},                                           \
    {.key = "snr_db", .heading = "SNR to bf16", .width = 11, .unit = " dB", .decimals = 1},        \
    {.key = "lowp_error", .heading = "lowp error", .width = 10, .decimals = -1},                   \
    {.key = "ref_error", .heading = "ref error", .width = 9, .decimals = -1}
#define TOTAL_COLUMNS                                                                              \
    {.key = "gemm_us", .heading = "gemm", .width = 9, .decimals = 1},                              \
    {.key = "cast_us", .heading = "cast", .width = 8, .decimals = 1},                              \
    {.key = "other_us", .heading = "other", .width = 8, .decimals = 1}
#define SPEEDUP_COLUMNS                                                                            \
    {.key = "spread", .heading = "spread", .width = 6, .unit = "%", .decimals = 1},                \
    {.key = "speedup", .heading = "speedup", .width = 7, .unit = "x", .decimals = 2},              \
    {.key = "estimated_speedup", .heading = "estimate", .width = 8, .unit = "x", .decimals = 2}

static const gm_column kernel_columns[] = {SIDE_COLUMN, KERNEL_COLUMNS, TIME_COLUMNS, {0}};
static const gm_column result_columns[] = {
    RESULT_COLUMNS, {.key = "status", .heading = "status"}, {0}};
static const gm_column total_columns[] = {
    SIDE_COLUMN, TOTAL_COLUMNS, TIME_COLUMNS, SPEEDUP_COLUMNS, {0}};

const gm_column gm_profile_columns[] = {
    GM_LEADING_COLUMNS, {.key = "layer"}, {.key = "recipe"}, {.key = "mode"}, {.key = "row"},
    SIDE_COLUMN, KERNEL_COLUMNS, TIME_COLUMNS, RESULT_COLUMNS, TOTAL_COLUMNS, SPEEDUP_COLUMNS,
    {.key = "disturbed"}, {.key = "problem"}, GM_TRAILING_COLUMNS};
// clang-format on

static double roofline_seconds(const gm_profiled_kernel *kernel, const gm_gpu *gpu) {
    const gm_effort *effort = &kernel->effort;
    const double moving = (effort->read + effort->written) / (1e12 * gpu->terabytes_per_second);
    if (!effort->element)
        return moving;
    const double peak =
        gm_gpu_peak(gpu, effort->element) * (kernel->node->call->problem.sparse ? 2 : 1);
    return fmax(moving, effort->operations / peak);
}

json_t *gm_kernel_row(const gm_profiled_kernel *kernel, const gm_gpu_spec *spec) {
    const gm_layer_node *node = kernel->node;
    const gm_effort *effort = &kernel->effort;
    const double bytes = effort->read + effort->written;
    gm_label name = {""};
    gm_append(name.text, sizeof name.text, "%s%s%s", node->call->name, effort->stage ? ": " : "",
              effort->stage ? effort->stage : "");
    json_t *row = json_object();
    gm_row_text(row, "side", gm_side_names[kernel->side]);
    gm_row_text(row, "pass", pass_names[node->call->pass]);
    gm_row_text(row, "kernel", name.text);
    gm_row_text(row, "kind", category_names[effort->category]);
    gm_row_integer(row, "bytes", (int64_t)bytes);
    gm_row_real(row, "us", 1e6 * kernel->seconds);
    gm_row_real(row, "estimated_us", 1e6 * gm_own_kernel_seconds(node->call, effort, spec));
    gm_row_real(row, "gbps", 1e-9 * bytes / kernel->seconds);
    if (effort->element)
        gm_row_real(row, "tflops", 1e-12 * effort->operations / kernel->seconds);
    gm_row_real(row, "roofline_share", roofline_seconds(kernel, &spec->gpu) / kernel->seconds);
    if (!node->auxiliary)
        gm_row_text(row, "problem", gm_problem_text(&node->call->problem).text);
    if (node->plan) {
        gm_row_text(row, "config", node->plan->parts[0].module->config_text.text);
        gm_row_text(row, "chosen_by", gm_chooser_names[node->plan->parts[0].chooser]);
    } else if (node->matmul.peer) {
        gm_row_text(row, "config", "cuBLASLt");
    }
    return row;
}

typedef struct printer {
    gm_job *job;
    const gm_profile *profile;
    const char *kind; /* of the rows to come */
    gm_report table;
} printer;

/* For people, each kind of row has a table of its own. */
static void begin(printer *self, const char *kind, const gm_column *columns) {
    self->kind = kind;
    self->table = (gm_report){.style = GM_TABLE, .columns = columns};
    if (self->job->report.style == GM_TABLE)
        putchar('\n');
}

/* Releases `own`. */
static void print(printer *self, json_t *own, bool wrong) {
    const gm_layer *layer = &self->profile->layer;
    const gm_shape shape = gm_shape_of(layer->size);
    json_t *row = gm_job_row(self->job, &shape, NULL);
    gm_row_text(row, "status",
                wrong                            ? "wrong"
                : self->profile->score.too_small ? "unchecked"
                                                 : "ok");
    gm_row_text(row, "layer", layer->kind->name);
    gm_row_text(row, "recipe", layer->recipe->name);
    gm_row_text(row, "mode", gm_mode_names[layer->mode]);
    gm_row_text(row, "row", self->kind);
    if (json_object_update(row, own) != 0)
        gm_json_fail();
    json_decref(own);
    gm_report_row(self->job->report.style == GM_TABLE ? &self->table : &self->job->report, row);
}

static void print_results(printer *self) {
    const gm_profile *profile = self->profile;
    const gm_program *program = &profile->runs[profile->runs[GM_LOWP] ? GM_LOWP : GM_REF]->program;
    begin(self, "result", result_columns);
    for (gm_port port = GM_PORT_Y; port < GM_PORTS; port++) {
        const gm_port_score *score = &profile->score.ports[port];
        if (!gm_has_port(program, port))
            continue;
        json_t *row = json_object();
        gm_row_text(row, "result", gm_port_names[port]);
        gm_row_real(row, "snr_db", -20 * log10(score->difference));
        gm_row_real(row, "lowp_error", score->errors[GM_LOWP]);
        gm_row_real(row, "ref_error", score->errors[GM_REF]);
        if (isnan(score->difference) && isnan(score->errors[GM_LOWP]) &&
            isnan(score->errors[GM_REF]))
            gm_row_text(row, "status", "unchecked");
        print(self, row, score->wrong);
    }
}

static void print_total(printer *self, gm_side side, const gm_gpu_spec *spec,
                        const gemmill_estimate *estimate) {
    const gm_profile *profile = self->profile;
    const bool timed = !isnan(profile->step_seconds[side]);
    json_t *row = json_object();
    gm_row_text(row, "side", gm_side_names[side]);
    double estimated = 0;
    for (gm_category category = 0; category < GM_CATEGORIES; category++) {
        estimated += gm_profile_seconds(profile, spec, side, category);
        if (timed)
            gm_row_real(row, category_keys[category],
                        1e6 * gm_profile_seconds(profile, NULL, side, category));
    }
    gm_row_real(row, "us", 1e6 * profile->step_seconds[side]);
    gm_row_real(row, "estimated_us", 1e6 * estimated);
    gm_row_real(row, "spread", profile->step_spreads[side]);
    if (side == GM_LOWP)
        gm_row_real(row, "speedup", profile->step_seconds[GM_REF] / profile->step_seconds[GM_LOWP]);
    if (side == GM_LOWP && estimate)
        gm_row_real(row, "estimated_speedup", estimate->speedup);
    if (timed)
        gm_row_flag(row, "disturbed", profile->disturbed);
    print(self, row, false);
}

void gm_print_profile(gm_job *job, const gm_profile *profile, const gm_gpu_spec *spec,
                      const gemmill_estimate *estimate) {
    printer self = {.job = job, .profile = profile};
    if (profile->score.wrong) {
        print_results(&self);
        return;
    }
    begin(&self, "kernel", kernel_columns);
    for (int i = 0; i < profile->kernel_count; i++)
        print(&self, gm_kernel_row(&profile->kernels[i], spec), false);
    print_results(&self);
    begin(&self, "total", total_columns);
    for (gm_side side = 0; side < GM_SIDES; side++)
        if (profile->runs[side])
            print_total(&self, side, spec, estimate);
}
