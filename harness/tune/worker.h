/* Running untried kernels in a process of their own. After a fault a process cannot use the GPU
 * again, and a kernel that hangs ends only with its process. Opening a GPU is slow, so one worker
 * serves until that happens, and keeps its data from one order to the next. */
#ifndef GM_TUNE_WORKER_H
#define GM_TUNE_WORKER_H

#include <sys/types.h>

#include "harness/bench.h"
#include "harness/check.h"
#include "harness/tune/pool.h"

/* The command runs gm_worker_serve when this is its only argument. */
#define GM_WORKER_ARGUMENT "--serve-as-worker"

enum { GM_MAX_FIELD = 24 };

typedef enum gm_work {
    GM_PREPARE, /* only open the GPU and make the data */
    GM_SCREEN,  /* time one kernel briefly; less still if it is far behind `best_seconds` */
    GM_RACE,    /* time several against each other */
    GM_CHECK,
    GM_BENCH, /* time one beside the peers */
    GM_ONCE   /* a single launch */
} gm_work;

typedef struct gm_order {
    gm_work work;
    gm_shape shape; /* times are the mean over a few sizes in it */
    bool checks;    /* for GM_ONCE: verify the launch's result */
    bool as_called; /* for GM_SCREEN, GM_RACE and GM_BENCH; or else back to back */
    bool skewed;    /* the routing of a grouped GEMM's random data; or else uniform */
    double best_seconds;
    int rounds;
    double graph_seconds;
} gm_order;

typedef enum gm_verdict {
    GM_PASSED,
    GM_WRONG,
    GM_HUNG,
    GM_FAULTED,
    GM_DID_NOT_RUN,
    GM_NO_DATA, /* no kernel for this shape can run */
    GM_NO_GPU   /* nor for any other */
} gm_verdict;

/* A row's status. */
const char *gm_verdict_name(gm_verdict verdict);

typedef struct gm_outcome {
    gm_verdict verdict;
    gemmill_error error; /* unless it passed */
    double seconds[GM_MAX_FIELD];
    gm_bench bench; /* its time and spread are those of the first kernel */
    gm_check check;
} gm_outcome;

/* Starts zeroed, but for the first two. */
typedef struct gm_worker {
    int device;
    int sms;       /* the most that its kernels are planned for */
    pid_t process; /* 0 if none is running */
    int socket;
} gm_worker;

/* `builds` are compiled kernels for `problem`. Starts a process if need be. */
gm_verdict gm_worker_run(gm_worker *worker, const gm_problem *problem, const gm_order *order,
                         const gm_build *const *builds, int count, gm_outcome *outcome);

void gm_worker_stop(gm_worker *worker);

/* The worker's main function. */
bool gm_worker_serve(void);

#endif
