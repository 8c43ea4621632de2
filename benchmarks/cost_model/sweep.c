/* Times many kernels briefly, for the cost models to be fitted to. It checks no result.
 *
 *     sweep [--as-called] < POINTS > TIMES
 *
 * A point is a line "PROBLEM M CONFIG". It comes out with the GPU's name before it, and with its
 * microseconds after. Consecutive points of one problem and M are timed in the same rounds,
 * and cuBLASLt after them. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "benchmarks/cost_model/stock.h"
#include "gen/core/bound.h"
#include "gen/operations.h"
#include "harness/testbed.h"
#include "harness/timer.h"
#include "harness/tune/pool.h"

enum { MAX_POINTS = 1 << 17, ROUNDS = 3, LEAST_LAUNCHES = 2, MOST_LAUNCHES = 48 };

static const double graph_seconds = 4e-4;
static const double replay_overhead = 4e-6; /* that the events around a graph see */

typedef struct point {
    const gm_build *build;
    int64_t m;
    /* While it is timed. */
    const gm_module *module;
    const gm_trial *trial;
    void *graph;
    double rounds[ROUNDS];
} point;

typedef struct sweep {
    gm_testbed testbed;
    gm_pool pool;
    gm_batch batch;
    gm_stock stock;
    point points[MAX_POINTS];
    int count;
} sweep;

static bool same_problem(const gm_problem *a, const gm_problem *b) {
    return strcmp(gm_problem_text(a).text, gm_problem_text(b).text) == 0;
}

/* The points of one problem share its kernels. */
static const gm_build *build_of(gm_batch *batch, const gm_kernel *kernel) {
    for (size_t i = batch->count; i-- > 0;) {
        const gm_kernel *known = &batch->builds[i].kernel;
        if (!same_problem(&known->problem, &kernel->problem))
            break;
        if (gm_config_equal(&known->config, &kernel->config))
            return &batch->builds[i];
    }
    batch->builds[batch->count].kernel = *kernel;
    return &batch->builds[batch->count++];
}

static gemmill_status read_points(sweep *self, gemmill_error *error) {
    gm_label text;
    gm_label m;
    gm_label config;
    while (scanf("%511s %511s %511s", text.text, m.text, config.text) == 3) {
        gm_problem problem;
        gm_extent extent;
        gm_pins pins;
        gm_kernel kernel;
        GM_TRY(gm_check_limit("points", self->count + 1, MAX_POINTS, error));
        GM_TRY(gm_problem_parse(text.text, &problem, error));
        GM_TRY(gm_extent_parse("m", m.text, &extent, error));
        GM_TRY(gm_pins_parse(config.text, &pins, error));
        if (gm_choose(&problem, &self->testbed.context->gpu, &pins, &kernel, error) != GEMMILL_OK) {
            fprintf(stderr, "sweep: skipped a point: %s\n", error->message);
            continue;
        }
        self->points[self->count++] = (point){build_of(&self->batch, &kernel), .m = extent.high};
    }
    return GEMMILL_OK;
}

static gemmill_status enqueue(void *stream, int index, void *user, gemmill_error *error) {
    const point *self = user;
    const gm_operands operands = gm_trial_operands(self->trial, index);
    return gm_module_launch(self->trial->context, self->module, &operands, stream, error);
}

/* The first replay of a graph also uploads it, so it does not count. */
static gemmill_status record(sweep *self, point *each, int launches, gemmill_error *error) {
    gemmill_context *context = self->testbed.context;
    gm_loaded loaded;
    GM_TRY(gm_pool_await(&self->pool, each->build, error));
    GM_TRY(gm_context_modules(context, &each->build->kernel, 1, &(gm_pins){0}, (gm_observer){0},
                              &loaded, error));
    each->module = loaded.module;
    GM_TRY(gm_graph_record_with(self->testbed.as_called, context, enqueue, each, launches,
                                &each->graph, error));
    return gm_graph_replay(context, each->graph, each->rounds, error);
}

static void print_point(const gm_trial *trial, const char *config, double seconds, int launches) {
    const gm_dataset *dataset = &trial->dataset;
    printf("%s %s %" PRId64 " %s %.3f\n", trial->context->gpu.name,
           gm_problem_text(&dataset->problem).text, dataset->operands.size.axis[GM_M], config,
           1e6 * (seconds - replay_overhead) / launches);
}

/* Prints a point whose config is "cublaslt": its fastest algorithm, with one scale a tensor. */
static gemmill_status time_peer(const gm_testbed *testbed, const gm_trial *trial, int launches,
                                gemmill_error *error) {
    gm_matmul matmul;
    if (!testbed->peer || trial->dataset.problem.sparse || trial->dataset.problem.groups.count ||
        gm_matmul_open(&matmul, testbed->peer, trial, true, NULL) != GEMMILL_OK)
        return GEMMILL_OK;
    gemmill_status status = GEMMILL_OK;
    double best = INFINITY;
    for (; matmul.chosen < matmul.algorithm_count && status == GEMMILL_OK; matmul.chosen++) {
        void *graph;
        double rounds[ROUNDS] = {0};
        status = gm_graph_record_with(testbed->as_called, testbed->context, gm_matmul_enqueue,
                                      &matmul, launches, &graph, error);
        for (int round = 0; round <= ROUNDS && status == GEMMILL_OK; round++)
            status = gm_graph_replay(testbed->context, graph, &rounds[round % ROUNDS], error);
        gm_graph_destroy(testbed->context, graph);
        best = fmin(best, gm_quantile(rounds, ROUNDS, 0.5));
    }
    gm_matmul_close(&matmul);
    print_point(trial, "cublaslt", best, launches);
    return status;
}

static gemmill_status race(sweep *self, point *first, const point *end, gemmill_error *error) {
    const gemmill_context *context = self->testbed.context;
    const gm_problem *problem = &first->build->kernel.problem;
    gm_size size = gm_shape_largest(&problem->shape);
    size.axis[GM_M] = first->m;
    gm_trial trial;
    GM_TRY(gm_stock_take(&self->stock, problem, size, &trial, error));
    const double least = gm_roofline_of(&trial.dataset.problem, size, &context->gpu).seconds;
    const int64_t wanted = gm_min(MOST_LAUNCHES, (int64_t)(graph_seconds / (1.3 * least + 4e-6)));
    const int launches = (int)gm_round_up(gm_max(LEAST_LAUNCHES, wanted), trial.copies);
    for (point *each = first; each < end; each++) {
        each->trial = &trial;
        GM_TRY(record(self, each, launches, error));
    }
    for (int round = 0; round < ROUNDS; round++)
        for (point *each = first; each < end; each++)
            GM_TRY(gm_graph_replay(context, each->graph, &each->rounds[round], error));
    for (point *each = first; each < end; each++) {
        print_point(&trial, each->module->config_text.text, gm_quantile(each->rounds, ROUNDS, 0.5),
                    launches);
        gm_graph_destroy(context, each->graph);
    }
    GM_TRY(time_peer(&self->testbed, &trial, launches, error));
    fflush(stdout);
    return GEMMILL_OK;
}

static gemmill_status run(sweep *self, bool as_called, gemmill_error *error) {
    GM_TRY(gm_testbed_open(&self->testbed, 0, error));
    GM_TRY(gm_testbed_time_as_called(&self->testbed, as_called, error));
    self->stock.context = self->testbed.context;
    self->batch = (gm_batch){.builds = calloc(MAX_POINTS, sizeof(gm_build)), .fills_cache = true};
    if (!self->batch.builds)
        return gm_no_memory(error);
    GM_TRY(read_points(self, error));
    GM_TRY(gm_pool_open(&self->pool, &self->testbed.context->gpu, true, error));
    gm_pool_add(&self->pool, &self->batch);
    const point *last = self->points + self->count;
    for (point *first = self->points, *end = first; first < last; first = end) {
        while (end < last && end->m == first->m &&
               same_problem(&end->build->kernel.problem, &first->build->kernel.problem))
            end++;
        GM_TRY(race(self, first, end, error));
    }
    return GEMMILL_OK;
}

int main(int argc, char **argv) {
    static sweep self;
    gemmill_error error;
    const bool as_called = argc == 2 && strcmp(argv[1], "--as-called") == 0;
    const gemmill_status status =
        argc > 1 + as_called ? gm_invalid(&error, "usage: sweep [--as-called] < POINTS > TIMES")
                             : run(&self, as_called, &error);
    if (status != GEMMILL_OK)
        fprintf(stderr, "sweep: %s\n", error.message);
    /* After a failure the pool's threads may still be compiling. */
    _Exit((int)status);
}
