/* What the commands share: going through a request's shapes, and giving each its rows. */
#ifndef GM_JOB_H
#define GM_JOB_H

#include "cli/request.h"
#include "gen/core/family.h"

// clang-format off
#define GM_LEADING_COLUMNS                                                                         \
    {.key = "name"},                                                                               \
    {.key = "m", .heading = "M", .width = 9},                                                      \
    {.key = "n", .heading = "N", .width = 6},                                                      \
    {.key = "k", .heading = "K", .width = 6},                                                      \
    {.key = "status", .heading = "status", .width = -7}
#define GM_TRAILING_COLUMNS                                                                        \
    {.key = "config", .heading = "config"},                                                        \
    {.key = "chosen_by"},                                                                          \
    {.key = "message"},                                                                            \
    {0}
// clang-format on

enum { GM_MAX_COLUMNS = 96 };

/* Must not move once begun. */
typedef struct gm_job {
    const gm_request *request;
    gm_column columns[GM_MAX_COLUMNS + 1];
    gm_report report;
    const char *name;      /* of the present shape, or NULL */
    gm_experts experts;    /* what the list gives it */
    gemmill_status status; /* the worst so far */
    bool hopeless;         /* set with a failure that every other shape would repeat */
} gm_job;

void gm_job_begin(gm_job *job, const gm_request *request, const gm_column *columns);

/* Prints its own rows. If it fails, the failure gets one. */
typedef gemmill_status gm_shape_task(gm_job *job, const gm_problem *problem, void *user,
                                     gemmill_error *error);

/* Returns the exit status. */
gemmill_status gm_job_run(const gm_request *request, const gm_column *columns, gm_shape_task *task,
                          void *user);

/* A row with the status "ok". `config` may be NULL. */
json_t *gm_job_row(const gm_job *job, const gm_shape *shape, const gm_config *config);

/* The problem without its shape, and the GPU. */
gm_label gm_job_title(const gm_request *request);

/* The status of a row whose work ended with this error. */
static inline const char *gm_failure_name(const gemmill_error *error) {
    return error->status == GEMMILL_INVALID ? "invalid" : "failed";
}

/* Gives the row a status and the message, prints both, and counts the failure. */
void gm_job_fail_row(gm_job *job, json_t *row, const gm_shape *shape, const char *status,
                     const gemmill_error *error);

/* Whether -o names a folder: it does for a list, and if it is one already or ends in a slash. */
bool gm_job_writes_folder(const gm_job *job);

/* Writes a kernel's source or binary where -o says, and notes the path in the row. */
gemmill_status gm_job_write(gm_job *job, const gm_kernel *kernel, const char *suffix,
                            const gm_text *contents, json_t *row, gemmill_error *error);

#endif
