/* The worker's end: it answers calls until the command goes away, and keeps its data between them.
 */
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>

#include "gen/core/bound.h"
#include "gen/operations.h"
#include "harness/timer.h"
#include "harness/tune/protocol.h"
#include "harness/tune/worker.h"

/* Starts zeroed, and must not move. */
typedef struct workbench {
    gm_testbed testbed;
    gm_label subject; /* the problem and shape that the trials are for */
    gm_trial random;  /* open if it has a context, as is the next */
    gm_trial exact;
    uint64_t routings; /* on the device, once needed: offsets or counts for each sample */
} workbench;

enum { SAMPLES = 3, MAX_SCREEN_LAUNCHES = 256, SCREEN_REPLAYS = 4 };

typedef int32_t group_entries[GM_MAX_GROUPS];

/* A kernel is dropped after replay i if it is this many times slower than the best. The first
 * replay is a cold one. */
static const double hopeless[SCREEN_REPLAYS] = {2.5, 1.25, 1.12, 0};
static const double screen_seconds = 1e-3;
static const double loading_seconds = 120;

/* Sample 0 is the top of the shape's ranges. The others are evenly spaced below it, in ratio. */
static gm_size sample_size(const gm_problem *problem, const gm_shape *shape, int sample) {
    gm_size size;
    for (int axis = 0; axis < GM_AXES; axis++) {
        const gm_extent extent = shape->axis[axis];
        const int64_t large = axis == GM_M ? gm_large_m(problem) : GM_LARGE_EXTENT;
        const int64_t top = gm_max(extent.low, gm_min(extent.high, large));
        const double bottom = (double)gm_max(extent.low, top / 8);
        const double share = top > 0 ? pow(bottom / (double)top, (double)sample / SAMPLES) : 1;
        size.axis[axis] = gm_max(gm_max(extent.low, gm_min(top, 1)), llround(share * (double)top));
    }
    return size;
}

static void close_trials(workbench *self) {
    gm_trial_close(&self->random);
    gm_trial_close(&self->exact);
}

static bool open_trial(workbench *self, gm_trial *trial, const gm_problem *problem, gm_size size,
                       gemmill_error *error) {
    const bool timed = trial == &self->random;
    if (!trial->context &&
        gm_trial_open(trial, self->testbed.context, problem, size,
                      timed ? GM_RANDOM_DATA : GM_EXACT_DATA, timed, error) != GEMMILL_OK)
        trial->context = NULL;
    return trial->context;
}

/* A smaller sample needs offsets of its own, or its rows would all go to the first groups. */
static gemmill_status route(workbench *self, const gm_order *order, gemmill_error *error) {
    const gm_problem *problem = &self->random.dataset.problem;
    if (!gm_is_routed_gemm(problem))
        return GEMMILL_OK;
    const gm_routing routing = order->skewed ? GM_SKEWED_ROUTING : GM_UNIFORM_ROUTING;
    GM_TRY(gm_trial_route(&self->random, routing, error));
    group_entries entries[SAMPLES] = {0};
    for (int sample = 0; sample < SAMPLES; sample++)
        gm_routing_write(routing, &problem->groups, sample_size(problem, &order->shape, sample),
                         entries[sample]);
    const gemmill_context *context = self->testbed.context;
    if (!self->routings)
        GM_TRY(context->backend->allocate(context->device, sizeof entries, &self->routings, error));
    return context->backend->upload(context->device, self->routings, entries, sizeof entries,
                                    error);
}

/* Opens the GPU and makes the data that the order needs, unless that is done. */
static gm_verdict prepare(workbench *bench, const gm_worker_call *call, const gm_problem *problem,
                          gemmill_error *error) {
    const gm_order *order = &call->order;
    if (!bench->testbed.context) {
        if (gm_testbed_open(&bench->testbed, call->device, error) != GEMMILL_OK)
            return GM_NO_GPU;
        gm_context_share(bench->testbed.context,
                         (gm_sharing){.sms = call->sms, .dependent_launch = true});
    }
    if (gm_testbed_time_as_called(&bench->testbed, order->as_called, error) != GEMMILL_OK)
        return GM_NO_GPU;
    const gm_size size = sample_size(problem, &order->shape, 0);
    const gm_shape top = gm_shape_of(size);
    gm_label subject = gm_shape_text(&top);
    gm_append(subject.text, sizeof subject.text, " %s", gm_problem_key(problem).text);
    if (strcmp(subject.text, bench->subject.text) != 0)
        close_trials(bench);
    bench->subject = subject;
    return open_trial(bench, &bench->random, problem, size, error) &&
                   route(bench, order, error) == GEMMILL_OK &&
                   (order->work != GM_CHECK ||
                    open_trial(bench, &bench->exact, problem, size, error))
               ? GM_PASSED
               : GM_NO_DATA;
}

/* A loaded kernel, as a plan of its own. */
typedef struct candidate {
    gm_module module;
    gm_plan_part part;
    gemmill_plan plan;
    const gm_trial *trial;
    const gm_shape *shape;
    uint64_t routings;
} candidate;

static gemmill_status load(gemmill_context *context, const gm_build *build, candidate *self,
                           gemmill_error *error) {
    gm_kernel kernel = build->kernel;
    kernel.gpu = context->gpu;
    self->module =
        (gm_module){.config = kernel.config, .config_text = gm_config_text(&kernel.config)};
    GM_TRY(gm_kernel_launch(&kernel, &self->module.launch, error));
    self->plan = gm_plan_of_module(context, &kernel, &self->module, &self->part);
    void *handle;
    GM_TRY(context->backend->load(context->device, &build->binary, &self->module.launch, &handle,
                                  self->module.functions, error));
    self->module.handle = handle;
    return GEMMILL_OK;
}

/* Launches take the samples in turn. A smaller one works on the start of the trial's buffers. */
static gemmill_status enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const candidate *self = user;
    const gm_operands whole = gm_trial_operands(self->trial, index);
    const gm_size size = sample_size(&self->plan.problem, self->shape, index % SAMPLES);
    gm_operands operands = gm_operands_describe(&self->plan.problem, size);
    for (int id = 0; id < GM_BUFFERS; id++) {
        gm_buffer *buffer = &operands.buffers[id];
        buffer->address = whole.buffers[id].address;
        if (buffer->strided) {
            buffer->row_stride = buffer->rows > 1 ? whole.buffers[id].row_stride : 0;
            buffer->column_stride = whole.buffers[id].column_stride;
        }
    }
    if (gm_is_routed_gemm(&self->plan.problem))
        operands.buffers[gm_routing_buffer(&self->plan.problem)].address =
            self->routings + (size_t)(index % SAMPLES) * sizeof(group_entries);
    return gm_module_launch(self->plan.context, &self->module, &operands, stream, error);
}

/* In so many launches each copy of the inputs has its turn, and each sample as many as the next. */
static int period_of(const candidate *self) {
    const gm_size top = sample_size(&self->plan.problem, self->shape, 0);
    const gm_size bottom = sample_size(&self->plan.problem, self->shape, SAMPLES - 1);
    return (int)gm_round_up(self->trial->copies, memcmp(&top, &bottom, sizeof top) ? SAMPLES : 1);
}

/* Takes the least time: the host is busy compiling, and can only delay a replay. */
static gemmill_status screen(const gm_testbed *testbed, candidate *self, double best, double least,
                             gm_outcome *outcome) {
    const gemmill_context *context = self->plan.context;
    const int period = period_of(self);
    const double wanted = fmin(screen_seconds / (best > 0 ? best : 2 * least), MAX_SCREEN_LAUNCHES);
    const int launches = period * (int)gm_max(1, llround(wanted / period));
    void *graph;
    GM_TRY(gm_graph_record_with(testbed->as_called, context, enqueue, self, launches, &graph,
                                &outcome->error));
    gemmill_status status = GEMMILL_OK;
    double fastest = INFINITY;
    for (int i = 0; i < SCREEN_REPLAYS && status == GEMMILL_OK; i++) {
        double seconds = 0;
        status = gm_graph_replay(context, graph, &seconds, &outcome->error);
        fastest = fmin(fastest, seconds / launches);
        /* A replay of a millisecond is cheap to repeat, and easy to disturb. */
        if (best > 0 && fastest > hopeless[i] * best && (i > 1 || seconds > 4 * screen_seconds))
            break;
    }
    gm_graph_destroy(context, graph);
    outcome->seconds[0] = outcome->bench.seconds = fastest;
    return status;
}

static gemmill_status race(workbench *self, const gm_order *order, candidate *candidates, int count,
                           gm_outcome *outcome) {
    gm_contender contenders[GM_MAX_FIELD] = {0};
    for (int i = 0; i < count; i++)
        contenders[i] = (gm_contender){.enqueue = enqueue, .user = &candidates[i]};
    const gm_timing timing = {.period = period_of(candidates),
                              .rounds = order->rounds,
                              .graph_seconds = order->graph_seconds,
                              .neighbour = self->testbed.as_called};
    GM_TRY(gm_time(self->testbed.context, timing, contenders, count, &outcome->bench.disturbed,
                   &outcome->error));
    for (int i = 0; i < count; i++)
        outcome->seconds[i] = contenders[i].seconds;
    outcome->bench.seconds = contenders[0].seconds;
    outcome->bench.routing = self->random.dataset.routing;
    outcome->bench.load = gm_dataset_load(&self->random.dataset);
    outcome->bench.spread = contenders[0].spread;
    outcome->bench.megahertz = gm_clock_megahertz(&self->testbed.clock);
    return GEMMILL_OK;
}

/* One launch, so that a hang is found soon. It has no part in any time. */
static gemmill_status try_out(candidate *self, gemmill_error *error) {
    const gemmill_context *context = self->plan.context;
    void *graph;
    double seconds;
    GM_TRY(gm_graph_record(context, enqueue, self, 1, &graph, error));
    const gemmill_status status = gm_graph_replay(context, graph, &seconds, error);
    gm_graph_destroy(context, graph);
    return status;
}

/* Tells the command for how many seconds a sound kernel could now keep the GPU busy. */
static void warn_of_launch(double patience) {
    gm_socket_send(GM_WORKER_SOCKET, &(gm_notice){GM_LAUNCHING, patience}, sizeof(gm_notice));
}

static gemmill_status carry_out(workbench *self, const gm_order *order, candidate *candidates,
                                int count, gm_outcome *outcome) {
    gemmill_error *error = &outcome->error;
    const gemmill_plan *plan = &candidates->plan;
    const double least =
        gm_roofline_of(&plan->problem, sample_size(&plan->problem, &order->shape, 0),
                       &plan->context->gpu)
            .seconds;
    /* The worst configs take a hundred times the roofline's time, and the GPU may be shared. */
    const double patience = 3 + 1000 * least;
    if (order->work == GM_ONCE) {
        warn_of_launch(3600); /* a profiler may replay the launch for as long as it likes */
        return order->checks ? gm_check_trial(plan, &self->random, NULL, &outcome->check, error)
                             : gm_trial_run(&self->random, enqueue, candidates, error);
    }
    warn_of_launch(patience);
    if (order->work == GM_SCREEN)
        return screen(&self->testbed, candidates, order->best_seconds, least, outcome);
    if (count == 1)
        GM_TRY(try_out(candidates, error));
    warn_of_launch(20 * patience);
    if (order->work == GM_RACE)
        return race(self, order, candidates, count, outcome);
    if (order->work == GM_BENCH)
        return gm_bench_plan(&self->testbed, plan, &self->random, &outcome->bench, error);
    GM_TRY(gm_check_trial(plan, &self->exact, NULL, &outcome->check, error));
    GM_TRY(gm_check_routings(plan, &self->exact, &outcome->check, error));
    return gm_check_trial(plan, &self->random, self->testbed.peer, &outcome->check, error);
}

/* Loads the kernels, carries out the order, and unloads them. */
static gm_verdict load_and_run(workbench *bench, const gm_order *order, const gm_build *builds,
                               int count, gm_outcome *outcome) {
    gemmill_context *context = bench->testbed.context;
    warn_of_launch(loading_seconds);
    candidate *candidates = calloc((size_t)count, sizeof *candidates);
    gemmill_status status = candidates ? GEMMILL_OK : gm_no_memory(&outcome->error);
    for (int i = 0; i < count && status == GEMMILL_OK; i++) {
        candidates[i] = (candidate){
            .trial = &bench->random, .shape = &order->shape, .routings = bench->routings};
        status = load(context, &builds[i], &candidates[i], &outcome->error);
    }
    if (status == GEMMILL_OK && count > 0)
        status = carry_out(bench, order, candidates, count, outcome);
    const bool faulted =
        status != GEMMILL_OK && context->backend->synchronize(context->device, NULL) != GEMMILL_OK;
    for (int i = 0; i < count && candidates && !faulted; i++)
        if (candidates[i].module.handle)
            context->backend->unload(context->device, candidates[i].module.handle);
    free(candidates);
    if (status == GEMMILL_OK || faulted)
        return faulted ? GM_FAULTED : GM_PASSED;
    if (!outcome->check.wrong)
        return GM_DID_NOT_RUN;
    close_trials(bench); /* it may have written over the inputs */
    return GM_WRONG;
}

static bool receive_kernel(gm_build *build) {
    gm_sent_kernel sent;
    gm_pins pins;
    if (!gm_socket_receive(GM_WORKER_SOCKET, &sent, sizeof sent) ||
        gm_pins_parse(sent.config.text, &pins, NULL) != GEMMILL_OK)
        return false;
    const size_t size = sent.binary.image.size;
    build->kernel.config = pins.values;
    build->binary = sent.binary;
    build->binary.image =
        (gm_text){.data = calloc(size + 1, 1), .size = size, .capacity = size + 1};
    return build->binary.image.data &&
           gm_socket_receive(GM_WORKER_SOCKET, build->binary.image.data, size);
}

static bool answer(workbench *bench, const gm_worker_call *call, gm_build *builds) {
    gm_problem problem;
    if (call->count > GM_MAX_FIELD || gm_problem_parse(call->problem.text, &problem, NULL))
        return false;
    for (int i = 0; i < call->count; i++) {
        builds[i].kernel.problem = problem;
        if (!receive_kernel(&builds[i]))
            return false;
    }
    gm_outcome outcome = {.check.peer_error = -1};
    outcome.verdict = prepare(bench, call, &problem, &outcome.error);
    if (outcome.verdict == GM_PASSED && call->count > 0)
        outcome.verdict = load_and_run(bench, &call->order, builds, call->count, &outcome);
    return gm_socket_send(GM_WORKER_SOCKET, &(gm_notice){GM_FINISHED, 0}, sizeof(gm_notice)) &&
           gm_socket_send(GM_WORKER_SOCKET, &outcome, sizeof outcome);
}

bool gm_worker_serve(void) {
    /* Otherwise a kernel that hangs would outlive a command that was killed. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    workbench bench = {0};
    bool sound = true;
    for (gm_worker_call call; sound && gm_socket_receive(GM_WORKER_SOCKET, &call, sizeof call);) {
        gm_build builds[GM_MAX_FIELD] = {0};
        sound = answer(&bench, &call, builds);
        for (int i = 0; i < GM_MAX_FIELD; i++)
            gm_text_free(&builds[i].binary.image);
    }
    close_trials(&bench);
    if (bench.routings)
        bench.testbed.context->backend->release(bench.testbed.context->device, bench.routings);
    gm_testbed_close(&bench.testbed);
    return sound;
}
