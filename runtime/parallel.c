#include "runtime/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "gen/core/base.h"

enum { MAX_THREADS = 64 };

int gm_usable_cores(void) {
    cpu_set_t cores;
    return (int)gm_max(1, sched_getaffinity(0, sizeof cores, &cores) == 0
                              ? CPU_COUNT(&cores)
                              : sysconf(_SC_NPROCESSORS_ONLN));
}

typedef struct queue {
    gm_parallel_task *task;
    void *user;
    int count;
    atomic_int next;
} queue;

static void *drain(void *user) {
    queue *self = user;
    for (int index; (index = atomic_fetch_add(&self->next, 1)) < self->count;)
        self->task(index, self->user);
    return NULL;
}

void gm_parallel_for(int count, gm_parallel_task *task, void *user) {
    queue self = {.task = task, .user = user, .count = count};
    const int64_t wanted = gm_min(gm_min(count, gm_usable_cores()), MAX_THREADS) - 1;
    /* The program's signals must go to its own threads. A new thread inherits this mask. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    pthread_t threads[MAX_THREADS];
    int started = 0;
    while (started < wanted && pthread_create(&threads[started], NULL, drain, &self) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    drain(&self);
    while (started > 0)
        pthread_join(threads[--started], NULL);
}
