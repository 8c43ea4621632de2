/* gemmill roofline: what low precision should gain, for each shape. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands/layer/heat_map.h"
#include "cli/gpu_job.h"
#include "cli/mean.h"
#include "gen/roofline/estimate.h"
#include "harness/layer/profile.h"

#define SECONDS(name, title)                                                                       \
    { .key = (name), .heading = (title), .width = 12, .unit = " us", .decimals = 1, .factor = 1e6 }

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    SECONDS("bf16_gemm_s", "bf16 GEMM"),
    SECONDS("lowp_gemm_s", "lowp GEMM"),
    SECONDS("overhead_s", "overhead"),
    SECONDS("other_s", "other"),
    {.key = "speedup", .heading = "speedup", .width = 7, .unit = "x", .decimals = 2},
    {.key = "layer"},
    {.key = "recipe"},
    {.key = "estimator"},
    {.key = "gemm_time"},
    {.key = "gpu"},
    {.key = "message"},
    {0},
};

typedef struct roofline {
    gm_gpu_spec spec;
    gm_testbed testbed; /* if anything is measured */
    gm_heat_map map;    /* with --plot */
    gm_mean speedup;
    size_t gains;
} roofline;

/* Replaces the GEMMs' times by those of the real layer's. gemmill's estimator counts their
 * pre-passes among the casts, and torchao's knows of none. */
static gemmill_status measure_gemms(const gm_testbed *testbed, const gm_layer *layer,
                                    gemmill_estimate *estimate, gemmill_error *error) {
    gm_profile profile;
    gemmill_status status =
        gm_profile_open(&profile, testbed, layer, (const bool[]){true, true}, error);
    if (status == GEMMILL_OK)
        status = gm_profile_time_kernels(&profile, true, error);
    double seconds[GM_SIDES] = {0};
    for (const gm_profiled_kernel *each = profile.kernels;
         each < profile.kernels + profile.kernel_count; each++)
        if (each->node->call->category == GM_MULTIPLIES &&
            (each->effort.element || layer->estimator == GM_TORCHAO))
            seconds[each->side] += each->seconds;
    gm_profile_close(&profile);
    estimate->bf16_gemm_s = seconds[GM_REF];
    estimate->lowp_gemm_s = seconds[GM_LOWP];
    gm_estimate_conclude(estimate);
    return status;
}

static gemmill_status estimate_shape(gm_job *job, const gm_problem *problem, void *user,
                                     gemmill_error *error) {
    roofline *self = user;
    gm_layer layer = job->request->layer.layer;
    gemmill_estimate estimate;
    job->report.precise = true;
    GM_TRY(gm_layer_resize(&layer, &problem->shape, error));
    GM_TRY(gm_estimate(&layer, &self->spec, &estimate, error));
    if (estimate.warning && self->speedup.count == 0)
        gm_print_warning(estimate.warning, NULL);
    if (job->request->layer.measures_gemms)
        GM_TRY(measure_gemms(&self->testbed, &layer, &estimate, error));
    json_t *row = gm_job_row(job, &problem->shape, NULL);
    json_object_del(row, "config");
    gm_row_real(row, "bf16_gemm_s", estimate.bf16_gemm_s);
    gm_row_real(row, "lowp_gemm_s", estimate.lowp_gemm_s);
    gm_row_real(row, "overhead_s", estimate.overhead_s);
    gm_row_real(row, "other_s", estimate.other_s);
    gm_row_real(row, "speedup", estimate.speedup);
    gm_row_text(row, "layer", layer.kind->name);
    gm_row_text(row, "recipe", layer.recipe->name);
    gm_row_text(row, "estimator", gm_estimator_names[layer.estimator]);
    gm_row_text(row, "gemm_time", job->request->layer.measures_gemms ? "measured" : "roofline");
    gm_row_text(row, "gpu", self->spec.gpu.name);
    gm_report_row(&job->report, row);
    self->gains += estimate.speedup > 1;
    gm_mean_add(&self->speedup, estimate.speedup);
    if (job->request->plot)
        gm_heat_map_add(&self->map, layer.size, estimate.speedup);
    return GEMMILL_OK;
}

static gm_label title_of(const gm_layer *layer, const gm_gpu_spec *spec) {
    gm_label title = gm_layer_title(layer);
    bool changed = false;
    for (gm_figure figure = 0; figure < GM_FIGURES; figure++)
        changed |= spec->given[figure] > 0;
    gm_append(title.text, sizeof title.text, "; the %s estimator, for the %s%s",
              gm_estimator_names[layer->estimator], spec->gpu.name,
              changed ? " with figures of its own" : "");
    return title;
}

/* As options, so that they can be copied and changed. */
static void print_heading(const gm_layer *layer, const gm_gpu_spec *spec) {
    double figures[GM_FIGURES];
    gm_estimate_figures(layer, spec, figures);
    fprintf(stderr, "%s:\n ", title_of(layer, spec).text);
    for (gm_figure figure = 0; figure < GM_FIGURES; figure++)
        if (figures[figure] > 0)
            fprintf(stderr, " --%s %g", gm_figure_keys[figure], figures[figure]);
    fputc('\n', stderr);
}

/* One shape makes no map, so it is shown among the powers of two, at its own K. */
static void add_surroundings(roofline *self, gm_layer layer) {
    enum { LEAST = 16, SIDES = 13 };
    const gm_size own = self->map.cells[0].size;
    self->map.marks_first = true;
    for (int cell = 0; cell < (SIDES + 1) * (SIDES + 1) - 1; cell++) {
        const int steps[] = {[GM_M] = cell / (SIDES + 1), [GM_N] = cell % (SIDES + 1)};
        gm_size size = own;
        for (int axis = GM_M; axis <= GM_N; axis++)
            size.axis[axis] = steps[axis] < SIDES ? (int64_t)LEAST << steps[axis] : own.axis[axis];
        layer.size = size;
        gemmill_estimate estimate;
        const gemmill_status status = gm_estimate(&layer, &self->spec, &estimate, NULL);
        if (status == GEMMILL_OK)
            gm_heat_map_add(&self->map, size, estimate.speedup);
        self->map.failed |= status == GEMMILL_FAILED;
    }
}

static gemmill_status draw(roofline *self, const gm_request *request, gemmill_error *error) {
    const gm_layer *layer = &request->layer.layer;
    if (self->map.count == 1 && !request->from_list && !request->layer.measures_gemms)
        add_surroundings(self, *layer);
    return gm_heat_map_draw(&self->map, request->plot, title_of(layer, &self->spec).text, error);
}

static gemmill_status open_gpu(roofline *self, const gm_request *request, gemmill_error *error) {
    const gemmill_status status = gm_request_open_testbed(&self->testbed, request, error);
    if (status == GEMMILL_FAILED)
        gm_append(
            error->message, sizeof error->message,
            ". Only measuring needs a GPU: without --gemm-time and --ceilings, roofline does not");
    GM_TRY(status);
    return request->layer.measures_ceilings
               ? gm_measure_ceilings(&self->testbed, &self->spec, error)
               : GEMMILL_OK;
}

gemmill_status gm_run_roofline(const gm_request *request) {
    roofline self = {.spec = request->layer.spec};
    gemmill_error error;
    if ((request->layer.measures_gemms || request->layer.measures_ceilings) &&
        open_gpu(&self, request, &error) != GEMMILL_OK) {
        gm_testbed_close(&self.testbed);
        return gm_complain(&error);
    }
    print_heading(&request->layer.layer, &self.spec);
    gemmill_status status = gm_job_run(request, columns, estimate_shape, &self);
    if (self.speedup.count > 1)
        fprintf(stderr, "\nLow precision pays for %zu of %zu shapes; the geometric mean is %.2fx\n",
                self.gains, self.speedup.count, gm_mean_value(self.speedup));
    if (request->plot && draw(&self, request, &error) != GEMMILL_OK)
        status = (gemmill_status)gm_max(status, gm_complain(&error));
    free(self.map.cells);
    gm_testbed_close(&self.testbed);
    return status;
}
