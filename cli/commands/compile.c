/* gemmill compile: fill the cache with the kernels that a plan would load, or write one binary. */
#include "cli/commands/explore/facts.h"
#include "cli/variants.h"

static const gm_column columns[] = {
    GM_LEADING_COLUMNS,
    GM_KERNEL_COLUMNS,
    {.key = "registers", .heading = "registers", .width = 9},
    {.key = "spill_bytes", .heading = "spills", .width = 6},
    {.key = "shared_bytes", .heading = "shared", .width = 6},
    {.key = "slow_paths"},
    {.key = "seconds", .heading = "seconds", .width = 7, .decimals = 3},
    {.key = "cached", .heading = "cached", .width = -6},
    {.key = "file"},
    GM_TRAILING_COLUMNS,
};

static gemmill_status report(gm_job *job, const gm_variant *variant, const gm_build *build,
                             void *user, gemmill_error *error) {
    (void)user;
    const gm_kernel *kernel = &build->kernel;
    const gm_binary *binary = &build->binary;
    json_t *row = gm_variant_kernel_row(job, variant);
    gm_row_integer(row, "registers", binary->registers);
    gm_row_integer(row, "spill_bytes", binary->spill_bytes);
    gm_row_integer(row, "shared_bytes", gm_main_step(kernel).shared_bytes);
    gm_row_integer(row, "slow_paths", binary->slow_paths);
    gm_row_real(row, "seconds", variant->repeated ? 0 : build->seconds);
    gm_row_flag(row, "cached", build->cached);
    if (binary->slow_paths && !variant->repeated)
        gm_print_warning(
            "the compiler serialized wgmma or ignored setmaxnreg, so this kernel is slow", NULL);
    const char *suffix = gm_backend_for_arch(kernel->gpu.arch)->binary_suffix;
    const gemmill_status status =
        job->request->output ? gm_job_write(job, kernel, suffix, &binary->image, row, error)
                             : GEMMILL_OK;
    if (status == GEMMILL_OK)
        gm_report_row(&job->report, row);
    else
        json_decref(row);
    return status;
}

gemmill_status gm_run_compile(const gm_request *request) {
    gm_job job;
    gm_job_begin(&job, request, columns);
    return gm_variants_build(&job, request->output != NULL, false, report, NULL);
}
