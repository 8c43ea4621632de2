#include "harness/timer.h"

#include <stdlib.h>

enum { MAX_LAUNCHES = 1024 };

/* The power limit alone moves the clock by about a tenth within a round. */
static const double control_tolerance = 1.15;

static int compare_doubles(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double gm_quantile(double *values, int count, double fraction) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return values[(int)(fraction * count)];
}

static gemmill_status replay(const gemmill_context *context, const gm_contender *contender,
                             double *seconds, gemmill_error *error) {
    GM_TRY(gm_graph_replay(context, contender->graph, seconds, error));
    *seconds /= contender->launches;
    return GEMMILL_OK;
}

/* The first replay of a graph also uploads it, so it does not count. */
static gemmill_status record(const gemmill_context *context, gm_timing timing,
                             gm_contender *contender, int launches, gemmill_error *error) {
    gm_graph_destroy(context, contender->graph);
    contender->graph = NULL;
    contender->launches = launches;
    GM_TRY(gm_graph_record_with(timing.neighbour, context, contender->enqueue, contender->user,
                                launches, &contender->graph, error));
    return replay(context, contender, &contender->seconds, error);
}

static gemmill_status prepare(const gemmill_context *context, gm_timing timing,
                              gm_contender *contender, gemmill_error *error) {
    GM_TRY(record(context, timing, contender, timing.period, error));
    GM_TRY(replay(context, contender, &contender->seconds, error));
    const double wanted = timing.graph_seconds / (contender->seconds + 1e-9);
    const int periods = (int)gm_min((int64_t)wanted, MAX_LAUNCHES) / timing.period;
    return periods > 1 ? record(context, timing, contender, periods * timing.period, error)
                       : GEMMILL_OK;
}

static gemmill_status run_rounds(const gemmill_context *context, gm_timing timing,
                                 gm_contender *contenders, int count, bool *disturbed,
                                 gemmill_error *error) {
    for (int i = 0; i < count; i++)
        GM_TRY(prepare(context, timing, &contenders[i], error));
    int repeats_left = timing.rounds;
    for (int round = 0; round < timing.rounds;) {
        for (int i = 0; i < count; i++)
            GM_TRY(replay(context, &contenders[i], &contenders[i].rounds[round], error));
        double control;
        GM_TRY(replay(context, &contenders[0], &control, error));
        const double drift = control / contenders[0].rounds[round];
        const bool steady = drift < control_tolerance && drift > 1 / control_tolerance;
        if (!steady && repeats_left-- > 0)
            continue;
        *disturbed |= !steady;
        round++;
    }
    for (gm_contender *each = contenders; each < contenders + count; each++) {
        each->seconds = gm_quantile(each->rounds, timing.rounds, 0.5);
        each->spread = (gm_quantile(each->rounds, timing.rounds, 0.75) -
                        gm_quantile(each->rounds, timing.rounds, 0.25)) /
                       each->seconds;
    }
    return GEMMILL_OK;
}

gemmill_status gm_time(const gemmill_context *context, gm_timing timing, gm_contender *contenders,
                       int count, bool *disturbed, gemmill_error *error) {
    *disturbed = false;
    for (int i = 0; i < count; i++)
        contenders[i].graph = NULL;
    const gemmill_status status = run_rounds(context, timing, contenders, count, disturbed, error);
    for (int i = 0; i < count; i++)
        gm_graph_destroy(context, contenders[i].graph);
    return status;
}
