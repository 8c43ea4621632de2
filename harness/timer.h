/* Timing kernels against each other, by replaying graphs of many launches in interleaved rounds. */
#ifndef GM_TIMER_H
#define GM_TIMER_H

#include "harness/neighbour.h"

enum { GM_MAX_ROUNDS = 15 };

typedef struct gm_contender {
    gm_enqueue *enqueue;
    void *user;
    /* Results. */
    double seconds; /* a launch: the median over the rounds */
    double spread;  /* the rounds' interquartile range, over the median */
    /* Working state. */
    void *graph;
    int launches;
    double rounds[GM_MAX_ROUNDS];
} gm_contender;

typedef struct gm_timing {
    int period; /* a graph's length is a multiple of this, so each input set has its turn */
    int rounds;
    double graph_seconds;          /* how long a replay should last */
    const gm_neighbour *neighbour; /* to time as called, or NULL to time back to back */
} gm_timing;

/* The first contender is also the control: a round is repeated if its time at the end differs from
 * that at the start. `disturbed` says that the repeats ran out. The device must have been entered.
 */
gemmill_status gm_time(const gemmill_context *context, gm_timing timing, gm_contender *contenders,
                       int count, bool *disturbed, gemmill_error *error);

/* Sorts `values`, and returns the one `fraction` of the way up. */
double gm_quantile(double *values, int count, double fraction);

#endif
