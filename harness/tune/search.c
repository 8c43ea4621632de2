#include "harness/tune/search.h"

#include <stdlib.h>

enum { SEMIFINALISTS = 16, FINALISTS = 4, MAX_FAILED_RACES = 3 };

/* A short burst can flatter a kernel by a tenth on a GPU that is held back by its power limit. */
static const double semifinal_margin = 1.2;
static const double final_margin = 1.06;
static const gm_order semifinal = {.work = GM_RACE, .rounds = 3, .graph_seconds = 2e-3};
static const gm_order final = {.work = GM_RACE, .rounds = 9, .graph_seconds = 8e-3};

static size_t enter(gm_tuner *self, const gm_kernel *kernel, const gm_config *config) {
    gm_batch *batch = &self->batch;
    for (size_t i = 0; i < batch->count && i < GM_PICKS; i++)
        if (gm_config_equal(&batch->builds[i].kernel.config, config))
            return i;
    batch->builds[batch->count].kernel = (gm_kernel){kernel->problem, kernel->gpu, *config};
    return batch->count++;
}

gemmill_status gm_tuner_open(gm_tuner *tuner, const gm_kernel *untuned, const gm_config *incumbent,
                             bool eligible, const gm_config *candidates, size_t count,
                             gemmill_error *error) {
    tuner->batch = (gm_batch){.builds = calloc(count + GM_PICKS, sizeof(gm_build))};
    tuner->standings = calloc(count + GM_PICKS, sizeof *tuner->standings);
    if (!tuner->batch.builds || !tuner->standings)
        return gm_no_memory(error);
    tuner->baselines[GM_UNTUNED] = enter(tuner, untuned, &untuned->config);
    tuner->baselines[GM_INCUMBENT] = enter(tuner, untuned, incumbent);
    tuner->outsider = eligible ? SIZE_MAX : tuner->baselines[GM_INCUMBENT];
    for (size_t i = 0; i < count; i++)
        enter(tuner, untuned, &candidates[i]);
    gm_pool_add(tuner->pool, &tuner->batch);
    return GEMMILL_OK;
}

void gm_tuner_close(gm_tuner *tuner) {
    if (tuner->pool)
        gm_pool_free_batch(tuner->pool, &tuner->batch);
    free(tuner->standings);
    tuner->standings = NULL;
}

typedef struct field {
    size_t members[GM_MAX_FIELD];
    int count;
} field;

static gm_verdict run(gm_tuner *self, gm_order order, const field *runners, gm_outcome *outcome) {
    const gm_problem *problem = &self->batch.builds->kernel.problem;
    const gm_build *builds[GM_MAX_FIELD];
    for (int i = 0; i < runners->count; i++)
        builds[i] = &self->batch.builds[runners->members[i]];
    order.shape = problem->shape;
    /* A range is what a model calls, among other kernels. */
    order.as_called = problem->shape.axis[GM_M].ranged;
    return gm_worker_run(self->worker, problem, &order, builds, runners->count, outcome);
}

/* A failure that is the kernel's own rules it out, and the search goes on. */
static gm_verdict note(gm_tuner *self, size_t index, const gm_outcome *outcome,
                       gemmill_error *error) {
    if (outcome->verdict >= GM_NO_DATA) {
        *error = outcome->error;
        return outcome->verdict;
    }
    self->standings[index].verdict = outcome->verdict;
    if (outcome->verdict != GM_PASSED) {
        self->standings[index].final = 0;
        self->reject(&self->batch.builds[index].kernel.config, outcome, self->user);
    }
    return GM_PASSED;
}

gm_verdict gm_tuner_prepare(gm_tuner *tuner, gemmill_error *error) {
    gm_outcome outcome;
    run(tuner, (gm_order){.work = GM_PREPARE}, &(field){0}, &outcome);
    *error = outcome.error;
    return outcome.verdict;
}

gm_verdict gm_tuner_step(gm_tuner *tuner, gemmill_error *error) {
    const size_t index = tuner->next++;
    gm_outcome outcome = {.verdict = GM_DID_NOT_RUN};
    const gemmill_status built =
        gm_pool_await(tuner->pool, &tuner->batch.builds[index], &outcome.error);
    if (built == GEMMILL_INVALID) /* then no other config would fare better */
        outcome.verdict = GM_NO_DATA;
    if (built == GEMMILL_OK)
        run(tuner, (gm_order){.work = GM_SCREEN, .best_seconds = tuner->best_seconds},
            &(field){{index}, 1}, &outcome);
    const double seconds = outcome.seconds[0];
    tuner->standings[index] = (gm_standing){.tried = true, .screened = seconds};
    if (outcome.verdict == GM_PASSED && index != tuner->outsider &&
        (tuner->best_seconds == 0 || seconds < tuner->best_seconds))
        tuner->best_seconds = seconds;
    return note(tuner, index, &outcome, error);
}

static gm_verdict check(gm_tuner *self, size_t index, gemmill_error *error) {
    if (self->standings[index].checked)
        return GM_PASSED;
    self->standings[index].checked = true;
    gm_outcome outcome;
    self->suspicious |=
        run(self, (gm_order){.work = GM_CHECK}, &(field){{index}, 1}, &outcome) != GM_PASSED;
    return note(self, index, &outcome, error);
}

static bool in_running(const gm_tuner *self, size_t index) {
    return self->standings[index].tried && self->standings[index].verdict == GM_PASSED;
}

static bool has(const field *runners, size_t index) {
    for (int i = 0; i < runners->count; i++)
        if (runners->members[i] == index)
            return true;
    return false;
}

/* The fastest in screening that may win and is not among the runners yet, or SIZE_MAX. */
static size_t next_fastest(const gm_tuner *self, const field *runners) {
    size_t best = SIZE_MAX;
    for (size_t i = 0; i < self->next; i++)
        if (in_running(self, i) && i != self->outsider && !has(runners, i) &&
            (best == SIZE_MAX || self->standings[i].screened < self->standings[best].screened))
            best = i;
    return best;
}

static gm_verdict seat_semifinal(gm_tuner *self, field *runners, gemmill_error *error) {
    const gm_standing *standings = self->standings;
    *runners = (field){0};
    while (runners->count < (self->suspicious ? FINALISTS : SEMIFINALISTS)) {
        const size_t next = next_fastest(self, runners);
        if (next == SIZE_MAX ||
            (runners->count > 0 &&
             standings[next].screened > semifinal_margin * standings[*runners->members].screened))
            break;
        const gm_verdict verdict = self->suspicious ? check(self, next, error) : GM_PASSED;
        if (verdict != GM_PASSED)
            return verdict;
        if (in_running(self, next))
            runners->members[runners->count++] = next;
    }
    if (runners->count > 0)
        return GM_PASSED;
    gm_set_error(error, GEMMILL_FAILED, "none of the %zu configs that were tried works",
                 self->next);
    return GM_DID_NOT_RUN;
}

/* Leaves the few fastest of the semifinal. */
static void seat_final(field *runners, const double *seconds) {
    field finalists = {0};
    for (double fastest = 0; finalists.count < FINALISTS && finalists.count < runners->count;) {
        int next = -1;
        for (int i = 0; i < runners->count; i++)
            if (!has(&finalists, runners->members[i]) && (next < 0 || seconds[i] < seconds[next]))
                next = i;
        if (finalists.count == 0)
            fastest = seconds[next];
        if (seconds[next] > final_margin * fastest)
            break;
        finalists.members[finalists.count++] = runners->members[next];
    }
    *runners = finalists;
}

static gm_verdict hold_races(gm_tuner *self, field *runners, gm_outcome *outcome) {
    if (runners->count > FINALISTS) {
        if (run(self, semifinal, runners, outcome) != GM_PASSED)
            return outcome->verdict;
        seat_final(runners, outcome->seconds);
    }
    for (int i = 0; i < GM_PICKS; i++)
        if (in_running(self, self->baselines[i]) && !has(runners, self->baselines[i]))
            runners->members[runners->count++] = self->baselines[i];
    for (size_t i = 0; i < self->next; i++)
        self->standings[i].final = 0;
    if (run(self, final, runners, outcome) != GM_PASSED)
        return outcome->verdict;
    for (int i = 0; i < runners->count; i++)
        self->standings[runners->members[i]].final = outcome->seconds[i];
    return GM_PASSED;
}

static size_t fastest_finalist(const gm_tuner *self, const field *runners) {
    size_t best = *runners->members;
    for (const size_t *each = runners->members; each < runners->members + runners->count; each++)
        if (*each != self->outsider && self->standings[*each].final < self->standings[best].final)
            best = *each;
    return best;
}

gm_verdict gm_tuner_decide(gm_tuner *tuner, size_t *winner, gemmill_error *error) {
    for (int failed_races = 0;;) {
        field runners;
        gm_outcome outcome;
        gm_verdict verdict = seat_semifinal(tuner, &runners, error);
        if (verdict != GM_PASSED)
            return verdict;
        if (hold_races(tuner, &runners, &outcome) != GM_PASSED) {
            *error = outcome.error;
            if (outcome.verdict >= GM_NO_DATA || ++failed_races == MAX_FAILED_RACES)
                return outcome.verdict;
            /* Each ran on its own, so the fault comes and goes. Look for its owner. */
            for (int i = 0; i < runners.count && verdict == GM_PASSED; i++)
                verdict = check(tuner, runners.members[i], error);
            if (verdict != GM_PASSED)
                return verdict;
            continue;
        }
        *winner = fastest_finalist(tuner, &runners);
        verdict = check(tuner, *winner, error);
        if (verdict == GM_PASSED && !in_running(tuner, *winner))
            continue;
        if (verdict == GM_PASSED && has(&runners, tuner->outsider) &&
            tuner->standings[tuner->outsider].final < tuner->standings[*winner].final)
            verdict = check(tuner, tuner->outsider, error);
        return verdict;
    }
}
