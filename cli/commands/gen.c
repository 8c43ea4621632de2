/* gemmill gen: the source of one kernel for each shape and config. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/output.h"
#include "cli/variants.h"
#include "gen/core/file.h"
#include "gen/core/operation.h"
#include "gen/core/source.h"

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    {.key = "file", .heading = "file"},
    {.key = "source"},
    GM_TRAILING_COLUMNS,
};

/* The manifest names a file as it lies beside it. */
static void note_kernel(json_t *kernels, const json_t *row, const gm_kernel *kernel) {
    const char *path = json_string_value(json_object_get(row, "file"));
    json_t *entry = json_deep_copy(row);
    gm_row_text(entry, "file", path ? strrchr(path, '/') + 1 : "");
    gm_row_text(entry, "problem", gm_problem_text(&kernel->problem).text);
    json_object_del(entry, "status");
    gm_json_append(kernels, entry);
}

static gemmill_status generate(gm_job *job, const gm_variant *variant,
                               const gm_templates *templates, json_t *kernels,
                               gemmill_error *error) {
    const gm_request *request = job->request;
    const gm_kernel *kernel = &variant->selection.kernel;
    gm_text source;
    GM_TRY(gm_kernel_source(kernel, templates, &source, error));
    json_t *row = gm_variant_row(job, variant);
    gemmill_status status = GEMMILL_OK;
    if (request->output)
        status = gm_job_write(job, kernel, gm_gpu_architecture(&kernel->gpu)->cuda ? ".cu" : ".hip",
                              &source, row, error);
    else if (request->style == GM_TABLE)
        fputs(source.data, stdout);
    else
        gm_row_text(row, "source", source.data);
    if (status == GEMMILL_OK && kernels)
        note_kernel(kernels, row, kernel);
    if (status == GEMMILL_OK && (request->style != GM_TABLE || kernels))
        gm_report_row(&job->report, row);
    else
        json_decref(row);
    gm_text_free(&source);
    return status;
}

/* Each shard has its own, so that they can share the folder. */
static gm_path manifest_path(const gm_request *request) {
    const gm_work_shard shard = request->shard;
    return shard.count > 1 ? gm_path_of("%s/manifest-%zu-of-%zu.json", request->output,
                                        shard.index + 1, shard.count)
                           : gm_path_of("%s/manifest.json", request->output);
}

static gemmill_status write_manifest(const gm_request *request, json_t *kernels,
                                     gemmill_error *error) {
    const gm_path path = manifest_path(request);
    json_t *manifest =
        json_pack("{s:i, s:s, s:s, s:s, s:O}", "version", 1, "gemmill", gemmill_version(), "gpu",
                  request->gpu.name, "arch", request->gpu.arch, "kernels", kernels);
    gm_text text = {0};
    gm_json_dump(&text, manifest, JSON_INDENT(2));
    gm_text_add(&text, "\n", 1);
    const int fault = text.failed ? ENOMEM : gm_replace_file(path.text, text.data, text.size);
    gm_text_free(&text);
    json_decref(manifest);
    return gm_write_status(path.text, fault, error);
}

static gemmill_status generate_all(gm_job *job, const gm_templates *templates, json_t *kernels,
                                   gemmill_error *error) {
    if (kernels)
        GM_TRY(gm_check_replaceable(manifest_path(job->request).text, "\"gemmill\":", error));
    gm_variants variants = {.request = job->request, .whole = true};
    gemmill_status status = GEMMILL_OK;
    for (gm_variant next; status == GEMMILL_OK && gm_variants_next(&variants, &next);) {
        if (next.error.status != GEMMILL_OK)
            gm_variant_fail(job, &next, &next.error);
        else
            status = generate(job, &next, templates, kernels, error);
    }
    gm_variants_free(&variants);
    GM_TRY(status);
    return json_array_size(kernels) > 0 ? write_manifest(job->request, kernels, error) : GEMMILL_OK;
}

gemmill_status gm_run_gen(const gm_request *request) {
    gemmill_error error;
    if ((request->from_list || request->configs.count > 0) && !request->output &&
        request->style == GM_TABLE) {
        gm_set_error(&error, GEMMILL_INVALID,
                     "there is a source for each %s: give -o FOLDER, or --json",
                     request->problem.operation->stages ? "stage" : "shape and config");
        return gm_complain(&error);
    }
    gm_templates templates;
    if (gm_templates_load(&templates, &error) != GEMMILL_OK)
        return gm_complain(&error);
    gm_job job;
    gm_job_begin(&job, request, columns);
    json_t *kernels = gm_job_writes_folder(&job) ? json_array() : NULL;
    if (gm_job_writes_folder(&job) && !kernels)
        gm_json_fail();
    const gemmill_status status = generate_all(&job, &templates, kernels, &error);
    json_decref(kernels);
    gm_templates_free(&templates);
    return status == GEMMILL_OK ? job.status : gm_complain(&error);
}
