/* gemmill tune --merge: add other tables' entries to the user's. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/request.h"
#include "gen/core/templates.h"
#include "harness/tune/table.h"

static const gm_column columns[] = {
    {.key = "entries", .heading = "entries", .width = 7},
    {.key = "status", .heading = "status", .width = -6},
    {.key = "file", .heading = "file"},
    {0},
};

static void warn_if_invalid(const char *path, const gm_tuning_entry *entry) {
    gemmill_error fault;
    if (gm_table_check_entry(entry, &fault) == GEMMILL_OK)
        return;
    gm_add_subject(&fault, "%s, line %d: its config is not valid, so it replaces no valid entry",
                   path, entry->line);
    gm_print_warning(fault.message, NULL);
}

/* Every file is read before anything is written, so one that is damaged changes nothing. */
static gemmill_status merge(const gm_request *request, gm_tuning *sources, gm_tuning *all,
                            gemmill_error *error) {
    for (int i = 0; i < request->merge_count; i++) {
        const char *path = request->merge_files[i];
        if (access(path, R_OK) != 0)
            return gm_invalid(error, "cannot read %s: %s", path, strerror(errno));
        GM_TRY(gm_tuning_read(&sources[i], path, error));
        for (size_t j = 0; j < sources[i].count; j++) {
            warn_if_invalid(path, &sources[i].entries[j]);
            GM_TRY(gm_tuning_append(all, &sources[i].entries[j], error));
        }
    }
    gm_templates templates;
    GM_TRY(gm_templates_load(&templates, error));
    const gm_table_change change = {all->entries, all->count, templates.hash, NULL};
    gm_templates_free(&templates);
    return gm_table_store(request->tuning->path, &change, error);
}

gemmill_status gm_run_merge(const gm_request *request) {
    gemmill_error error;
    gm_tuning all = {0};
    gm_tuning *sources = calloc((size_t)request->merge_count, sizeof *sources);
    const gemmill_status status =
        sources ? merge(request, sources, &all, &error) : gm_no_memory(&error);
    gm_report report = {.style = request->style, .columns = columns};
    for (int i = 0; i < request->merge_count && sources; i++) {
        if (status == GEMMILL_OK) {
            json_t *row = json_object();
            gm_row_integer(row, "entries", (int64_t)sources[i].count);
            gm_row_text(row, "status", "ok");
            gm_row_text(row, "file", request->merge_files[i]);
            gm_report_row(&report, row);
        }
        gm_tuning_free(&sources[i]);
    }
    free(sources);
    gm_tuning_free(&all);
    if (status != GEMMILL_OK)
        return gm_complain(&error);
    fprintf(stderr, "Merged into %s\n", request->tuning->path);
    return GEMMILL_OK;
}
