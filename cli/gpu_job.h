/* What check and bench share: planning each shape on the GPU, and checking it. */
#ifndef GM_GPU_JOB_H
#define GM_GPU_JOB_H

#include "cli/job.h"
#include "harness/check.h"
#include "harness/testbed.h"

/* Adds to the row of a size that has passed its check, on the trial's data. */
typedef gemmill_status gm_follow_up(gm_testbed *testbed, const gemmill_plan *plan,
                                    const gm_trial *trial, json_t *row, void *user,
                                    gemmill_error *error);

/* For a command whose kernels run in a worker: finds the GPU without opening it, and makes it the
 * request's. */
gemmill_status gm_request_take_gpu(gm_request *request, gemmill_error *error);

/* Opens the GPU that was asked for, or its emulator, and says which. Its plans use the request's
 * tuning table. Close the testbed either way. */
gemmill_status gm_request_open_testbed(gm_testbed *testbed, const gm_request *request,
                                       gemmill_error *error);

void gm_row_check(json_t *row, const gm_check *check);

/* Checks every shape: a range at both ends of each of its kernels. `follow_up` may be NULL. */
gemmill_status gm_gpu_job_run(const gm_request *request, const gm_column *columns,
                              gm_follow_up *follow_up, void *user);

#endif
