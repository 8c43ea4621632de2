/* gemmill export: the kernels of each shape's plan and their launcher, as a C file and a header. */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands/export/composite.h"
#include "cli/output.h"
#include "cli/variants.h"
#include "gen/core/composite.h"
#include "gen/core/file.h"
#include "gen/core/prune.h"

enum { MAX_NAME = 64 };
static const char mark[] = "Written by gemmill";

static const gm_column columns[] = {
    GM_LEADING_COLUMNS, GM_KERNEL_COLUMNS,   {.key = "bytes", .heading = "bytes", .width = 7},
    {.key = "file"},    GM_TRAILING_COLUMNS,
};

static const char *name_of(const gm_request *request) {
    return request->name ? request->name : "kernels";
}

static gm_path path_of(const gm_request *request, const char *suffix) {
    return gm_path_of("%s/%s%s", request->output, name_of(request), suffix);
}

static gemmill_status add_kernel(gm_job *job, const gm_variant *variant, const gm_build *build,
                                 void *package, gemmill_error *error) {
    if (!variant->repeated)
        GM_TRY(gm_package_add_kernel(package, variant->number, &build->kernel, &build->binary.image,
                                     error));
    gm_package_add_route(package, variant->number, &build->kernel, &variant->shape);
    if (!variant->fallback && variant->shape.axis[GM_M].low == variant->item->shape.axis[GM_M].low)
        gm_package_add_shape(package, &variant->item->shape);
    json_t *row = gm_variant_kernel_row(job, variant);
    gm_row_integer(row, "bytes", variant->repeated ? 0 : (int64_t)build->binary.image.size);
    gm_row_text(row, "file", path_of(job->request, ".c").text);
    gm_report_row(&job->report, row);
    return GEMMILL_OK;
}

static gemmill_status write_file(const gm_request *request, const char *suffix, const gm_text *text,
                                 gemmill_error *error) {
    const gm_path file = path_of(request, suffix);
    int fault = gm_make_folders(request->output);
    if (!fault)
        fault = gm_replace_file(file.text, text->data, text->size);
    return gm_write_status(file.text, fault, error);
}

/* `composite` is NULL unless the package is the launcher of one. */
static gemmill_status write_package(const gm_request *request, gm_package *package,
                                    const gm_problem *composite, gemmill_error *error) {
    gm_text header = {0};
    gm_text source = {0};
    const gm_label title = gm_job_title(request);
    gemmill_status status = composite
                                ? gm_package_print_composite(package, composite, &request->gpu,
                                                             title.text, &header, &source, error)
                                : gm_package_print(package, title.text, &header, &source, error);
    if (status == GEMMILL_OK)
        status = write_file(request, ".c", &source, error);
    if (status == GEMMILL_OK)
        status = write_file(request, ".h", &header, error);
    if (status == GEMMILL_OK)
        fprintf(stderr, "Wrote %s and %s\n", path_of(request, ".c").text,
                path_of(request, ".h").text);
    gm_text_free(&header);
    gm_text_free(&source);
    return status;
}

static gemmill_status check_files(const gm_request *request, gemmill_error *error) {
    GM_TRY(gm_check_replaceable(path_of(request, ".c").text, mark, error));
    return gm_check_replaceable(path_of(request, ".h").text, mark, error);
}

static gemmill_status check_request(const gm_request *request, gemmill_error *error) {
    const char *name = name_of(request);
    if (!request->output)
        return gm_invalid(error, "name the folder to write: -o FOLDER");
    if (!isalpha((unsigned char)*name) || name[strspn(name, GM_IDENTIFIER_CHARACTERS)] ||
        strlen(name) > MAX_NAME)
        return gm_invalid(error,
                          "--name %.80s: it begins C identifiers, so it is a letter and then up "
                          "to %d letters, digits and _; try --name llama_fp8",
                          name, MAX_NAME - 1);
    if (request->shard.count > 1 && !request->name)
        return gm_invalid(
            error,
            "each shard would write the same %s.c; give each its own, as with --name part%zu", name,
            request->shard.index + 1);
    if (request->shapes.count == 0)
        return gm_invalid(error, "this shard has no shape, so there is nothing to export");
    return check_files(request, error);
}

/* Exports the job's request, and prints its own errors. */
static gemmill_status export_package(gm_job *job, const gm_problem *composite) {
    gemmill_error error;
    gm_package package;
    if (gm_package_open(&package, name_of(job->request), &error) != GEMMILL_OK)
        return gm_complain(&error);
    gemmill_status status =
        composite ? GEMMILL_OK : gm_variants_build(job, false, false, add_kernel, &package);
    if (status != GEMMILL_OK)
        fputs("gemmill: nothing was exported\n", stderr);
    else if (write_package(job->request, &package, composite, &error) != GEMMILL_OK)
        status = gm_complain(&error);
    gm_package_free(&package);
    return status;
}

/* A request for one stage alone. `name` must last as long. */
static gm_request request_of_stage(const gm_request *request, const gm_composite *composite,
                                   int stage, gm_label *name) {
    gm_request own = *request;
    *name = (gm_label){""};
    gm_append(name->text, sizeof name->text, "%s_%s", name_of(request),
              composite->stages[stage].name);
    own.name = name->text;
    own.shapes.items += stage;
    own.shapes.count = 1;
    return own;
}

static gemmill_status read_composite(const gm_request *request, gm_problem *whole,
                                     gm_composite *composite, gemmill_error *error) {
    const gm_stage_origin *origin = &request->shapes.items->origin;
    GM_TRY(gm_request_item_problem(request, &(gm_named_shape){.experts = origin->experts},
                                   &origin->shape, whole, error));
    gm_composite_of(whole, composite);
    if (request->shapes.count != (size_t)composite->count)
        return gm_invalid(error,
                          "an export of %s holds one shape, whose first extent may be a range; "
                          "export each under a --name of its own",
                          whole->operation->name);
    for (int i = 0; i < composite->count; i++) {
        gm_label name;
        const gm_request own = request_of_stage(request, composite, i, &name);
        GM_TRY(check_files(&own, error));
    }
    return GEMMILL_OK;
}

static gemmill_status export_composite(gm_job *job) {
    const gm_request *request = job->request;
    gemmill_error error;
    gm_problem whole;
    gm_composite composite;
    if (read_composite(request, &whole, &composite, &error) != GEMMILL_OK)
        return gm_complain(&error);
    for (int i = 0; i < composite.count; i++) {
        gm_label name;
        const gm_request own = request_of_stage(request, &composite, i, &name);
        job->request = &own;
        const gemmill_status status = export_package(job, NULL);
        job->request = request;
        GM_TRY(status);
    }
    return export_package(job, &whole);
}

gemmill_status gm_run_export(const gm_request *request) {
    gemmill_error error;
    if (check_request(request, &error) != GEMMILL_OK)
        return gm_complain(&error);
    gm_job job;
    gm_job_begin(&job, request, columns);
    return request->problem.operation->stages ? export_composite(&job) : export_package(&job, NULL);
}
