/* gemmill templates: the built-in templates, as files to edit. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/request.h"
#include "gen/core/file.h"
#include "gen/core/templates.h"

static const gm_column columns[] = {
    {.key = "status", .heading = "status", .width = -6},
    {.key = "file", .heading = "file"},
    {0},
};

static bool holds(const char *path, const char *text) {
    gm_text found = {0};
    const bool same = gm_read_file(path, strlen(text), &found) == 0 && !strcmp(found.data, text);
    gm_text_free(&found);
    return same;
}

/* A file that is there already may hold someone's work, so it is never replaced. */
static gemmill_status write_template(const char *path, const gm_template *template,
                                     gm_report *report, gemmill_error *error) {
    const bool exists = access(path, F_OK) == 0;
    int fault = gm_make_folders(gm_folder_of(path).text);
    if (!fault && !exists)
        fault = gm_replace_file(path, template->text, strlen(template->text));
    GM_TRY(gm_write_status(path, fault, error));
    const bool edited = exists && !holds(path, template->text);
    if (edited)
        fprintf(stderr, "gemmill: warning: %s is not the built-in one, and was left as it is\n",
                path);
    json_t *row = json_object();
    gm_row_text(row, "status", edited ? "kept" : "ok");
    gm_row_text(row, "file", path);
    gm_report_row(report, row);
    return GEMMILL_OK;
}

gemmill_status gm_run_templates(const gm_request *request) {
    gemmill_error error;
    gm_report report = {.style = request->style, .columns = columns};
    gemmill_status status =
        request->output ? GEMMILL_OK : gm_invalid(&error, "name the folder to write: -o FOLDER");
    for (size_t i = 0; i < gm_embedded_template_count && status == GEMMILL_OK; i++)
        status =
            write_template(gm_path_of("%s/%s", request->output, gm_embedded_templates[i].name).text,
                           &gm_embedded_templates[i], &report, &error);
    if (status != GEMMILL_OK)
        return gm_complain(&error);
    fprintf(stderr, "To use them, set GEMMILL_TEMPLATES=%s\n", request->output);
    return GEMMILL_OK;
}
