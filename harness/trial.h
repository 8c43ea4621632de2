/* A dataset with its copies on the device. The device must have been entered. */
#ifndef GM_TRIAL_H
#define GM_TRIAL_H

#include "harness/dataset.h"
#include "harness/graph.h"
#include "runtime/plan.h"

typedef struct gm_trial {
    const gemmill_context *context;
    gm_dataset dataset;
    int copies;
    uint64_t arena;
    size_t copy_bytes;
    size_t block_at[GM_BUFFERS]; /* within a copy */
} gm_trial;

/* How many copies of so many bytes add up to three times the L2 and L3; at most 256. */
int gm_copies_to_defeat_l2(const gm_gpu *gpu, double bytes);

/* With `rotate`, makes enough copies that their inputs defeat the L2. */
gemmill_status gm_trial_open(gm_trial *trial, const gemmill_context *context,
                             const gm_problem *problem, gm_size size, gm_data_kind kind,
                             bool rotate, gemmill_error *error);

/* Also safe on a trial that is zeroed, is closed, or failed to open. */
void gm_trial_close(gm_trial *trial);

/* Sends the dataset's inputs to every copy again, after they were changed. */
gemmill_status gm_trial_upload(const gm_trial *trial, gemmill_error *error);

/* Gives a grouped GEMM or a router that routing, on the host and in every copy. Others stay as they
 * are. */
gemmill_status gm_trial_route(gm_trial *trial, gm_routing routing, gemmill_error *error);

/* Makes every copy the same as the first, on the device. */
gemmill_status gm_trial_repeat_first_copy(const gm_trial *trial, gemmill_error *error);

/* A view is a trial in memory that is another's, with no data on the host. This makes `rotated` the
 * view itself if that is large, or else copies of its first in an arena to close. */
gemmill_status gm_trial_rotate_view(const gm_trial *view, gm_trial *rotated, gemmill_error *error);

/* The buffers that launch number `index` should use. */
gm_operands gm_trial_operands(const gm_trial *trial, int index);

/* Poisons the results and the workspace, makes one launch, and brings them back into the dataset.
 */
gemmill_status gm_trial_run(gm_trial *trial, gm_enqueue *enqueue, void *user, gemmill_error *error);

/* A plan at work on a trial, through the public interface. */
typedef struct gm_plan_run {
    const gemmill_plan *plan;
    const gm_trial *trial;
} gm_plan_run;

gm_enqueue gm_plan_run_enqueue;

/* gemmill_launch, with these extents and buffers. */
gemmill_status gm_plan_launch_on(const gemmill_plan *plan, const gm_operands *operands,
                                 void *stream, gemmill_error *error);

#endif
