/* Spreading slow, independent tasks over the cores. */
#ifndef GM_PARALLEL_H
#define GM_PARALLEL_H

/* Those that this thread may run on: at least one. */
int gm_usable_cores(void);

typedef void gm_parallel_task(int index, void *user);

/* Runs the task once for each index below `count`, and returns when all have ended. The calling
 * thread takes its share, or all of them if no other thread can start. */
void gm_parallel_for(int count, gm_parallel_task *task, void *user);

#endif
