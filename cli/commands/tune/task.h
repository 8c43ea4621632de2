/* A request to tune, as tasks: one for each part of the cost model's cover of each shape. The
 * parts depend on neither the table nor the pins, so a later run finds the same ones. */
#ifndef GM_TUNE_TASK_H
#define GM_TUNE_TASK_H

#include "cli/request.h"
#include "harness/tune/search.h"

typedef struct gm_interval {
    const gm_named_shape *item;
    gm_extent m;
    gm_config untuned; /* what a plan with no table and no pins has there; zero if it has none */
    double share;      /* of its shape's time */
} gm_interval;

typedef struct gm_task {
    const gm_named_shape *item;
    gm_problem problem;
    double share; /* of its shape's time */
    enum { GM_TO_SEARCH, GM_TUNED_ALREADY, GM_NOTHING_TO_TIME, GM_OUT_OF_TIME, GM_REFUSED } state;
    gemmill_error error;
    gm_ranking ranking;
    gm_selection incumbent; /* what a plan with no pins gets today */
    /* The search goes through the ranking, or a shard's part of it, from where it last stopped. */
    gm_label scope;
    size_t resumed_at;
    gm_config *candidates;
    size_t candidate_count;
    gm_tuner tuner;
    gm_label in_table; /* the config that the table has for this task, as far as we know */
    size_t stored;     /* which of the tuner's that is, after a store */
} gm_task;

typedef struct gm_task_list {
    const gm_request *request;
    gm_interval *intervals;
    size_t count;                /* that this shard has */
    size_t total;                /* of all shards */
    size_t position;             /* among those */
    const gm_named_shape *spent; /* the last shape whose budget has run out, or NULL */
} gm_task_list;

/* Free the list after a failure too. */
gemmill_status gm_task_list_open(gm_task_list *list, const gm_request *request,
                                 gemmill_error *error);
void gm_task_list_free(gm_task_list *list);

/* Opens the next task, and sets the pool to compiling for it. `tools` has a tuner's first fields.
 */
bool gm_task_next(gm_task_list *list, const gm_tuner *tools, gm_task *task);

/* Stores the faster of the winner and the incumbent, and how far the search has come. */
gemmill_status gm_task_store(gm_task *task, size_t winner, const char *path, gemmill_error *error);

/* Safe on a task that is zeroed. */
void gm_task_close(gm_task *task);

#endif
