#include "cli/job.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/input/shape_columns.h"
#include "cli/output.h"
#include "gen/core/file.h"

static void add_experts(const gm_job *job, json_t *row) {
    const gm_shape_kind kind = job->request->shapes.kind;
    if (job->experts.count)
        gm_row_integer(row, gm_shape_column_name(kind, GM_GROUPS_COLUMN), job->experts.count);
    if (job->experts.grouping)
        gm_row_text(row, gm_shape_column_name(kind, GM_GROUPING_COLUMN), job->experts.grouping);
    if (job->experts.top_k)
        gm_row_integer(row, gm_shape_column_name(kind, GM_TOP_K_COLUMN), job->experts.top_k);
}

json_t *gm_job_row(const gm_job *job, const gm_shape *shape, const gm_config *config) {
    json_t *row = json_object();
    if (job->name)
        gm_row_text(row, "name", job->name);
    for (int axis = 0; axis < gm_shape_axes(shape); axis++) {
        const char *name = gm_shape_column_name(job->request->shapes.kind, axis);
        if (shape->axis[axis].ranged)
            gm_row_text(row, name, gm_extent_text(shape->axis[axis]).text);
        else
            gm_row_integer(row, name, shape->axis[axis].low);
    }
    add_experts(job, row);
    gm_row_text(row, "config", config ? gm_config_text(config).text : "");
    gm_row_text(row, "status", "ok");
    return row;
}

void gm_job_fail_row(gm_job *job, json_t *row, const gm_shape *shape, const char *status,
                     const gemmill_error *error) {
    fprintf(stderr, "gemmill: %s: %s\n", gm_shape_text(shape).text, error->message);
    gm_row_text(row, "status", status);
    gm_row_text(row, "message", error->message);
    /* For people, the message is enough unless the row belongs among others. */
    if (job->report.style != GM_TABLE || job->report.started || job->request->configs.count > 0)
        gm_report_row(&job->report, row);
    else
        json_decref(row);
    job->status = error->status > job->status ? error->status : job->status;
}

/* Those of a list that has groups. A table shows the counts alone. */
static int add_expert_columns(gm_shape_kind kind, gm_column *columns) {
    int count = 0;
    for (int column = GM_GROUPS_COLUMN; column < GM_SHAPE_COLUMNS; column++) {
        const char *name = gm_shape_column_name(kind, column);
        if (name)
            columns[count++] = (gm_column){
                .key = name, .heading = column == GM_GROUPING_COLUMN ? NULL : name, .width = 7};
    }
    return count;
}

/* Copies the columns, with the list's own in place of m, n and k. */
static void fit_columns(const gm_shape_list *list, const gm_column *columns, gm_column *fitted) {
    for (int count = 0; columns->key && count < GM_MAX_COLUMNS; columns++) {
        int axis = 0;
        while (axis < GM_AXES && strcmp(columns->key, gm_axis_names[axis]) != 0)
            axis++;
        fitted[count] = *columns;
        if (axis < GM_AXES && list->kind != GM_GEMMS)
            fitted[count].key = fitted[count].heading = gm_shape_column_name(list->kind, axis);
        count += fitted[count].key != NULL;
        if (axis == GM_K && list->first_grouped.count)
            count += add_expert_columns(list->kind, fitted + count);
    }
}

void gm_job_begin(gm_job *job, const gm_request *request, const gm_column *columns) {
    *job = (gm_job){
        .request = request,
        .report = {.style = request->style, .columns = job->columns, .kept = request->rows}};
    fit_columns(&request->shapes, columns, job->columns);
}

gm_label gm_job_title(const gm_request *request) {
    const gm_long_label arguments = gm_problem_arguments(&request->problem);
    const char *options = strstr(arguments.text, " --");
    gm_label title = {""};
    gm_append(title.text, sizeof title.text, "%.*s%.600s on the %s",
              (int)strcspn(arguments.text, " "), arguments.text, options ? options : "",
              request->gpu.name);
    return title;
}

gemmill_status gm_job_run(const gm_request *request, const gm_column *columns, gm_shape_task *task,
                          void *user) {
    gm_job job;
    gm_job_begin(&job, request, columns);
    for (size_t i = 0; i < request->shapes.count; i++) {
        gm_problem problem;
        const gm_named_shape *item = &request->shapes.items[i];
        job.name = item->name;
        job.experts = item->experts;
        gemmill_error error;
        if (gm_request_item_problem(request, item, &item->shape, &problem, &error) == GEMMILL_OK &&
            task(&job, &problem, user, &error) == GEMMILL_OK)
            continue;
        if (job.hopeless)
            return gm_complain(&error);
        gm_job_fail_row(&job, gm_job_row(&job, &problem.shape, NULL), &problem.shape,
                        gm_failure_name(&error), &error);
    }
    return job.status;
}

bool gm_job_writes_folder(const gm_job *job) {
    const gm_request *request = job->request;
    struct stat facts;
    return request->output && (request->from_list || request->configs.count > 0 ||
                               request->output[strlen(request->output) - 1] == '/' ||
                               (stat(request->output, &facts) == 0 && S_ISDIR(facts.st_mode)));
}

/* The kernels of a list of configs have one problem, so their names also tell the config. */
static void add_file_name(const gm_job *job, const gm_kernel *kernel, gm_text *path) {
    gm_text_printf(path, "%s%s", path->failed || path->data[path->size - 1] == '/' ? "" : "/",
                   gm_problem_file_name(&kernel->problem).text);
    if (job->request->configs.count == 0)
        return;
    const gm_label config = gm_config_text(&kernel->config);
    gm_text_add(path, "_", 1);
    for (const char *at = config.text; *at; at++)
        gm_text_add(path, *at == ',' ? "_" : *at == '=' ? "-" : at, 1);
}

gemmill_status gm_job_write(gm_job *job, const gm_kernel *kernel, const char *suffix,
                            const gm_text *contents, json_t *row, gemmill_error *error) {
    gm_text path = {0};
    gm_text_printf(&path, "%s", job->request->output);
    int fault = 0;
    if (gm_job_writes_folder(job)) {
        fault = gm_make_folders(job->request->output);
        add_file_name(job, kernel, &path);
        gm_text_printf(&path, "%s", suffix);
    }
    if (!fault)
        fault = path.failed ? ENOMEM : gm_write_output(path.data, contents);
    const gemmill_status status = gm_write_status(path.data ? path.data : "", fault, error);
    if (status == GEMMILL_OK)
        gm_row_text(row, "file", path.data);
    gm_text_free(&path);
    job->hopeless = fault != 0;
    return status;
}
