/* gemmill tune: search each shape's configs, and keep the winners in the tuning table. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands/tune/task.h"
#include "cli/gpu_job.h"
#include "cli/mean.h"
#include "cli/meter.h"
#include "harness/tune/table.h"

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    {.key = "us", .heading = "us", .width = 8, .decimals = 1},
    {.key = "untuned_us"},
    {.key = "untuned_ratio", .heading = "untuned", .width = 7, .unit = "x", .decimals = 3},
    {.key = "previous_us"},
    {.key = "previous_ratio", .heading = "previous", .width = 8, .unit = "x", .decimals = 3},
    {.key = "rank", .heading = "rank", .width = 4},
    {.key = "tried", .heading = "tried", .width = 5},
    {.key = "configs", .heading = "of", .width = 5},
    {.key = "rejected"},
    {.key = "seconds", .heading = "seconds", .width = 7, .decimals = 1},
    {.key = "stored"},
    {.key = "untuned_config"},
    GM_TRAILING_COLUMNS,
};

/* Without --budget or --exhaustive, a search also ends after this long, or after its share of the
 * time for a shape. */
static const double usual_seconds = 12;
static const double usual_shape_seconds = 240;
/* A shorter search would only time the config to beat. Under a small budget, fewer are made. */
static const double least_seconds = 3;
/* A process that is killed outright loses at most this much of a search. */
static const double seconds_between_saves = 30;

static volatile sig_atomic_t stop_signal;

/* The first signal lets the present search conclude. A second, of either kind, is not caught. */
static void note_signal(int number) {
    stop_signal = number;
    signal(SIGINT, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
}

/* What tune says on stderr: its progress, and at the end its means. */
typedef struct tune_tally {
    size_t total, done, searched, skipped, unreached; /* tasks */
    double most_seconds;
    gm_meter meter;
    gm_mean untuned, previous, seconds;
} tune_tally;

/* `fraction` is how much of the task is done. */
static void show_progress(tune_tally *tally, const gm_task *task, double fraction) {
    char best[48] = "";
    if (task->tuner.best_seconds > 0)
        gm_append(best, sizeof best, ", best %.1f us", 1e6 * task->tuner.best_seconds);
    gm_meter_show(&tally->meter, (double)tally->searched + fraction,
                  (double)(tally->total - tally->done) - fraction,
                  "[%zu/%zu] %s: %zu of %zu configs%s", tally->done + 1, tally->total,
                  gm_shape_text(&task->problem.shape).text, task->tuner.next,
                  task->tuner.batch.count, best);
}

static double add_to_mean(gm_mean *mean, const json_t *row, const char *key) {
    const double value = json_number_value(json_object_get(row, key));
    gm_mean_add(mean, value);
    return value;
}

/* `row` is NULL for a task that failed. */
static void count_task(tune_tally *tally, const gm_task *task, const json_t *row) {
    tally->done++;
    tally->searched += task->state == GM_TO_SEARCH;
    tally->skipped += task->state == GM_TUNED_ALREADY;
    tally->unreached += task->state == GM_OUT_OF_TIME;
    add_to_mean(&tally->untuned, row, "untuned_ratio");
    add_to_mean(&tally->previous, row, "previous_ratio");
    tally->most_seconds = fmax(tally->most_seconds, add_to_mean(&tally->seconds, row, "seconds"));
}

static void print_mean(const char *what, gm_mean mean, const char *unit) {
    if (mean.count > 0)
        fprintf(stderr, "%-44s %.3f%s, geometric mean of %zu\n", what, gm_mean_value(mean), unit,
                mean.count);
}

static void print_means(const tune_tally *tally, const gm_request *request, int cores) {
    if (tally->seconds.count + tally->skipped == 0)
        return;
    fputc('\n', stderr);
    print_mean("The untuned pick's time over the winner's", tally->untuned, "x");
    print_mean("The previous pick's time over the winner's", tally->previous, "x");
    print_mean("Time to search", tally->seconds, " s");
    if (tally->seconds.count > 0)
        fprintf(stderr, "%-44s %.1f s on %d cores\n", "Longest search", tally->most_seconds, cores);
    fprintf(stderr, "%zu tuned now and %zu already, in %s\n", tally->seconds.count, tally->skipped,
            request->tuning->path);
    if (tally->unreached > 0)
        fprintf(stderr,
                "The budget did not reach %zu intervals. The same command goes on with them.\n",
                tally->unreached);
}

typedef struct tune_job {
    gm_job job;
    gm_pool pool;
    gm_worker worker;
    gm_task_list list;
    tune_tally tally;
    const gm_task *present;
    int rejected; /* in the present task */
    const gm_named_shape *shape;
    double shape_seconds; /* that its searches have taken */
} tune_job;

static void report_rejection(const gm_config *config, const gm_outcome *outcome, void *user) {
    tune_job *self = user;
    self->rejected++;
    gm_meter_clear(&self->tally.meter);
    fprintf(stderr, "gemmill: warning: %s: skipped %s (%s): %s\n",
            gm_shape_text(&self->present->problem.shape).text, gm_config_text(config).text,
            gm_verdict_name(outcome->verdict), outcome->error.message);
}

static double allowance(const gm_request *request, const gm_task *task) {
    if (request->budget > 0)
        return fmax(request->budget * task->share, fmin(request->budget, least_seconds));
    return request->exhaustive ? 1e30 : fmin(usual_seconds, usual_shape_seconds * task->share);
}

static gm_verdict conclude(tune_job *self, gm_task *task, size_t *winner, gemmill_error *error) {
    const gm_verdict verdict = gm_tuner_decide(&task->tuner, winner, error);
    if (verdict != GM_PASSED)
        return verdict;
    return gm_task_store(task, *winner, self->job.request->tuning->path, error) == GEMMILL_OK
               ? GM_PASSED
               : GM_NO_GPU;
}

static gm_verdict search(tune_job *self, gm_task *task, size_t *winner, gemmill_error *error) {
    gm_tuner *tuner = &task->tuner;
    const double start = gm_seconds();
    gm_verdict verdict = gm_tuner_prepare(tuner, error);
    /* The last check makes data again, and the finals take about a second. */
    const double limit = allowance(self->job.request, task) - (gm_seconds() - start) - 1;
    double saved = start;
    while (verdict == GM_PASSED && tuner->next < tuner->batch.count) {
        const double now = gm_seconds();
        const bool can_decide = tuner->next > tuner->baselines[GM_INCUMBENT];
        if (can_decide && (stop_signal || (now - start > limit && tuner->best_seconds > 0)))
            break;
        const double by_count = (double)tuner->next / (double)tuner->batch.count;
        const double by_time = (now - start) / limit;
        show_progress(&self->tally, task, by_time > by_count && by_time < 1 ? by_time : by_count);
        if (can_decide && tuner->best_seconds > 0 && now - saved > seconds_between_saves) {
            verdict = conclude(self, task, winner, error);
            saved = gm_seconds();
        } else {
            verdict = gm_tuner_step(tuner, error);
        }
    }
    gm_pool_cancel(&self->pool, &tuner->batch);
    return verdict == GM_PASSED ? conclude(self, task, winner, error) : verdict;
}

static void add_baseline(json_t *row, const char *time_key, const char *ratio_key, double seconds,
                         double best) {
    if (seconds <= 0)
        return;
    gm_row_real(row, time_key, 1e6 * seconds);
    gm_row_real(row, ratio_key, seconds / best);
}

static json_t *winner_row(tune_job *self, const gm_task *task, size_t winner, double seconds) {
    const gm_tuner *tuner = &task->tuner;
    const gm_config *config = &tuner->batch.builds[winner].kernel.config;
    const double best = tuner->standings[winner].final;
    const size_t untuned = tuner->baselines[GM_UNTUNED];
    const size_t incumbent = tuner->baselines[GM_INCUMBENT];
    json_t *row = gm_job_row(&self->job, &task->problem.shape, config);
    gm_row_real(row, "us", 1e6 * best);
    add_baseline(row, "untuned_us", "untuned_ratio", tuner->standings[untuned].final, best);
    if (task->incumbent.entry || incumbent != untuned)
        add_baseline(row, "previous_us", "previous_ratio", tuner->standings[incumbent].final, best);
    for (size_t i = 0; i < task->ranking.count; i++)
        if (gm_config_equal(&task->ranking.items[i].config, config))
            gm_row_integer(row, "rank", (int64_t)i + 1);
    gm_row_integer(row, "tried", (int64_t)tuner->next);
    gm_row_integer(row, "configs", (int64_t)task->ranking.count);
    gm_row_integer(row, "rejected", self->rejected);
    gm_row_real(row, "seconds", seconds);
    gm_row_flag(row, "stored", task->stored == winner);
    gm_row_text(row, "untuned_config",
                gm_config_text(&tuner->batch.builds[untuned].kernel.config).text);
    if (task->stored != winner)
        gm_row_text(row, "message", "the config that plans use already is faster, and stays");
    return row;
}

static json_t *idle_row(tune_job *self, const gm_task *task) {
    if (task->state == GM_OUT_OF_TIME) {
        json_t *row = gm_job_row(&self->job, &task->problem.shape, NULL);
        gm_row_integer(row, "tried", 0);
        gm_row_text(row, "message", "the budget is spent; the same command goes on from here");
        return row;
    }
    const bool tuned = task->state == GM_TUNED_ALREADY;
    json_t *row = gm_job_row(&self->job, &task->problem.shape, &task->incumbent.kernel.config);
    if (tuned)
        gm_row_real(row, "us", task->incumbent.entry->microseconds);
    gm_row_integer(row, "tried", 0);
    gm_row_integer(row, "configs", (int64_t)task->ranking.count);
    gm_row_text(row, "message", tuned ? "tuned already" : "there is nothing to time");
    return row;
}

static void charge(tune_job *self, const gm_task *task, double seconds) {
    self->shape_seconds = seconds + (task->item == self->shape ? self->shape_seconds : 0);
    self->shape = task->item;
    const double budget = self->job.request->budget;
    if (budget > 0 && self->shape_seconds >= budget)
        self->list.spent = task->item;
}

static void run_task(tune_job *self, gm_task *task) {
    const double start = gm_seconds();
    self->job.name = task->item->name;
    self->job.experts = task->item->experts;
    self->present = task;
    self->rejected = 0;
    size_t winner = 0;
    gm_verdict verdict = task->state == GM_REFUSED ? GM_DID_NOT_RUN : GM_PASSED;
    if (task->state == GM_TO_SEARCH && task->item == self->list.spent)
        task->state = GM_OUT_OF_TIME;
    if (task->state == GM_TO_SEARCH) {
        verdict = search(self, task, &winner, &task->error);
        charge(self, task, gm_seconds() - start);
    }
    gm_meter_clear(&self->tally.meter);
    json_t *row = NULL;
    if (verdict == GM_PASSED)
        row = task->state == GM_TO_SEARCH ? winner_row(self, task, winner, gm_seconds() - start)
                                          : idle_row(self, task);
    count_task(&self->tally, task, row);
    self->job.hopeless = verdict == GM_NO_GPU;
    if (row)
        gm_report_row(&self->job.report, row);
    else
        gm_job_fail_row(&self->job, gm_job_row(&self->job, &task->problem.shape, NULL),
                        &task->problem.shape, gm_failure_name(&task->error), &task->error);
}

/* While one task is timed, the next is compiled. */
static void run_tasks(tune_job *self, gm_task_list *list) {
    gm_task tasks[2] = {0};
    const gm_tuner tools = {
        .pool = &self->pool, .worker = &self->worker, .reject = report_rejection, .user = self};
    bool more = gm_task_next(list, &tools, &tasks[0]);
    for (int turn = 0; more && !stop_signal && !self->job.hopeless; turn = !turn) {
        more = gm_task_next(list, &tools, &tasks[!turn]);
        run_task(self, &tasks[turn]);
        gm_task_close(&tasks[turn]);
    }
    gm_task_close(&tasks[0]);
    gm_task_close(&tasks[1]);
}

static gemmill_status open_job(tune_job *self, gm_request *request, gemmill_error *error) {
    /* A request that is invalid is named even with no GPU. */
    if (!request->from_list) {
        const gm_named_shape *item = request->shapes.items;
        gm_problem only;
        GM_TRY(gm_request_item_problem(request, item, &item->shape, &only, error));
        GM_TRY(gm_choose(&only, &request->gpu, &request->pins, &(gm_kernel){0}, error));
    }
    GM_TRY(gm_request_take_gpu(request, error));
    GM_TRY(gm_table_check_writable(request->tuning->path, error));
    GM_TRY(gm_task_list_open(&self->list, request, error));
    GM_TRY(gm_pool_open(&self->pool, &request->gpu, true, error));
    gm_builder_set_warning_handler(&self->pool.builder, gm_print_warning, NULL);
    return gm_builder_can_compile(&self->pool.builder, error);
}

gemmill_status gm_run_tune(const gm_request *request) {
    if (request->merge_count > 0)
        return gm_run_merge(request);
    gm_request on_gpu = *request;
    tune_job self = {.worker = {.device = on_gpu.device, .sms = on_gpu.sms}};
    gm_job_begin(&self.job, &on_gpu, columns);
    gemmill_error error;
    if (open_job(&self, &on_gpu, &error) != GEMMILL_OK) {
        gm_pool_close(&self.pool);
        gm_task_list_free(&self.list);
        return gm_complain(&error);
    }
    const struct sigaction catcher = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGINT, &catcher, NULL);
    sigaction(SIGTERM, &catcher, NULL);
    self.tally = (tune_tally){.total = self.list.count, .meter = gm_meter_start()};
    run_tasks(&self, &self.list);
    gm_task_list_free(&self.list);
    gm_worker_stop(&self.worker);
    print_means(&self.tally, &on_gpu, self.pool.thread_count);
    gm_pool_close(&self.pool);
    if (stop_signal) {
        fputs("Stopped. The same command goes on from here.\n", stderr);
        raise(stop_signal);
    }
    return self.job.status;
}
