/* gemmill profile: what low precision does gain for a layer, kernel by kernel. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "cli/commands/layer/rows.h"
#include "cli/gpu_job.h"
#include "cli/output.h"
#include "gen/roofline/estimate.h"

typedef struct profiler {
    /* Opened at the first valid shape, so that an invalid one is named even with no GPU. */
    gm_testbed testbed;
    json_t *events; /* with --trace */
} profiler;

static void print_speedup(const gm_profile *profile, bool has_peer, double estimated) {
    const double speedup = profile->step_seconds[GM_REF] / profile->step_seconds[GM_LOWP];
    if (isnan(speedup))
        return;
    fprintf(stderr, "Speed against %-32s %.3fx\n", has_peer ? "cuBLAS bf16" : "gemmill's own bf16",
            speedup);
    fprintf(stderr, "%-46s %.3fx, off by %+.1f%%\n", "The roofline's estimate", estimated,
            100 * (estimated / speedup - 1));
}

static void print_summary(const profiler *self, const gm_request *request,
                          const gm_profile *profile, const gemmill_estimate *estimate) {
    const gm_layer_score *score = &profile->score;
    fflush(stdout);
    fputc('\n', stderr);
    if (score->too_small)
        fputs(
            "With so small an N or K, errors have no limit: results were only seen to be finite\n",
            stderr);
    else if (score->tokens < profile->layer.size.axis[GM_M])
        fprintf(stderr, "The errors are against the C reference, on the first %" PRId64 " tokens\n",
                score->tokens);
    else
        fputs("The errors are against the C reference\n", stderr);
    if (request->emulate)
        fputs("Nothing was timed: the kernels ran in the emulator\n", stderr);
    if (profile->disturbed)
        fputs("The GPU's speed kept changing; is something else using it?\n", stderr);
    if (estimate)
        print_speedup(profile, self->testbed.peer != NULL, estimate->speedup);
}

/* In microseconds. It keeps rounding from making neighbours overlap. */
static const double gap = 0.002;

static void add_name(json_t *events, const char *what, int process, int thread, const char *name) {
    gm_json_append(events, json_pack("{ss ss si si s{ss}}", "ph", "M", "name", what, "pid", process,
                                     "tid", thread, "args", "name", name));
}

/* Adds to a trace in Chrome's JSON format, which Perfetto opens: a process for the profile, with a
 * track for each side on which its kernels lie end to end. A kernel that was not timed has its
 * estimate. */
static void add_to_trace(json_t *events, const gm_profile *profile, const gm_gpu_spec *spec,
                         const char *title) {
    /* Identifiers need only be unique, and every profile adds more than three events. */
    const int process = 1 + (int)json_array_size(events);
    const bool timed = !isnan(profile->kernels[0].seconds);
    gm_label name = {""};
    gm_append(name.text, sizeof name.text, "%s%s", title, timed ? "" : " (estimated times)");
    add_name(events, "process_name", process, process, name.text);
    for (gm_side side = 0; side < GM_SIDES; side++)
        if (profile->runs[side])
            add_name(events, "thread_name", process, process + (int)side, gm_side_names[side]);
    double clocks[GM_SIDES] = {0};
    for (const gm_profiled_kernel *each = profile->kernels;
         each < profile->kernels + profile->kernel_count; each++) {
        json_t *row = gm_kernel_row(each, spec);
        const double length = json_real_value(json_object_get(row, timed ? "us" : "estimated_us"));
        gm_json_append(events, json_pack("{ss sO sO si si sf sf so}", "ph", "X", "name",
                                         json_object_get(row, "kernel"), "cat",
                                         json_object_get(row, "kind"), "pid", process, "tid",
                                         process + (int)each->side, "ts", clocks[each->side], "dur",
                                         length, "args", row));
        clocks[each->side] += length + gap;
    }
}

static gemmill_status write_trace(json_t *events, const char *path, gemmill_error *error) {
    json_t *trace = json_pack("{sO ss}", "traceEvents", events, "displayTimeUnit", "ns");
    gm_text text = {0};
    gm_json_dump(&text, trace, JSON_INDENT(1) | JSON_REAL_PRECISION(12));
    json_decref(trace);
    const int fault = gm_write_output(path, &text);
    gm_text_free(&text);
    return gm_write_status(path, fault, error);
}

static gemmill_status open_gpu(profiler *self, const gm_request *request, const gm_layer *layer,
                               gemmill_error *error) {
    const gemmill_status status = gm_request_open_testbed(&self->testbed, request, error);
    if (status == GEMMILL_FAILED && !request->emulate)
        gm_append(error->message, sizeof error->message,
                  ". Without a GPU, 'gemmill roofline %s --recipe %s' estimates the speedup, and "
                  "--emulate checks a small size",
                  layer->kind->name, layer->recipe->name);
    GM_TRY(status);
    if (!self->testbed.peer && !request->emulate && !gm_layer_only_casts(layer))
        gm_print_warning(
            "gemmill's own kernels do the bf16 GEMMs, and pay to transpose their operands", NULL);
    return GEMMILL_OK;
}

static gemmill_status run(profiler *self, gm_job *job, const gm_layer *layer,
                          const gemmill_estimate *estimate, gm_profile *profile,
                          gemmill_error *error) {
    const gm_request *request = job->request;
    const gm_shape shape = gm_shape_of(layer->size);
    gm_label title = gm_layer_title(layer);
    gm_append(title.text, sizeof title.text, ", %s", gm_shape_text(&shape).text);
    fprintf(stderr, "%s\n", title.text);
    const gemmill_status status =
        gm_profile_open(profile, &self->testbed, layer, request->layer.sides, error);
    if (profile->score.wrong) {
        gm_print_profile(job, profile, &request->layer.spec, NULL);
        gm_job_fail_row(job, gm_job_row(job, &shape, NULL), &shape, "wrong", error);
        return GEMMILL_OK;
    }
    GM_TRY(status);
    if (!request->emulate) {
        GM_TRY(gm_profile_time_steps(profile, error));
        GM_TRY(gm_profile_time_kernels(profile, false, error));
    }
    gm_print_profile(job, profile, &request->layer.spec, estimate);
    print_summary(self, request, profile, estimate);
    if (self->events)
        add_to_trace(self->events, profile, &request->layer.spec, title.text);
    return GEMMILL_OK;
}

static gemmill_status profile_shape(gm_job *job, const gm_problem *problem, void *user,
                                    gemmill_error *error) {
    profiler *self = user;
    const gm_request *request = job->request;
    gm_layer layer = request->layer.layer;
    GM_TRY(gm_layer_resize(&layer, &problem->shape, error));
    const bool estimates = gm_profile_is_estimated(&request->layer);
    gemmill_estimate estimate = {0};
    if (estimates)
        GM_TRY(gm_estimate(&layer, &request->layer.spec, &estimate, error));
    if (!self->testbed.context) {
        job->hopeless = open_gpu(self, request, &layer, error) != GEMMILL_OK;
        if (job->hopeless)
            return error->status;
        if (estimate.warning)
            gm_print_warning(estimate.warning, NULL);
    }
    gm_profile profile;
    const gemmill_status status =
        run(self, job, &layer, estimates ? &estimate : NULL, &profile, error);
    gm_profile_close(&profile);
    gemmill_context *context = self->testbed.context;
    if (status == GEMMILL_FAILED)
        job->hopeless = context->backend->synchronize(context->device, NULL) != GEMMILL_OK;
    return status;
}

gemmill_status gm_run_profile(const gm_request *request) {
    const char *trace = request->layer.trace;
    gemmill_error error;
    if (trace && gm_check_output(trace, &error) != GEMMILL_OK)
        return gm_complain(&error);
    profiler self = {.events = trace ? json_array() : NULL};
    if (trace && !self.events)
        gm_json_fail();
    gemmill_status status = gm_job_run(request, gm_profile_columns, profile_shape, &self);
    gm_testbed_close(&self.testbed);
    if (json_array_size(self.events) > 0 && write_trace(self.events, trace, &error) != GEMMILL_OK)
        status = (gemmill_status)gm_max(status, gm_complain(&error));
    json_decref(self.events);
    return status;
}
