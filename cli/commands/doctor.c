/* gemmill doctor: what was found, what is missing, and how to get it. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands/explore/gnuplot.h"
#include "cli/request.h"
#include "gen/choose.h"
#include "gen/core/file.h"
#include "gen/core/m4.h"
#include "gen/operations.h"
#include "harness/emulator/emulator.h"
#include "harness/peers/cublaslt.h"
#include "harness/peers/cusparselt.h"

static const gm_column columns[] = {
    {.key = "part", .heading = "part", .width = -10},
    {.key = "status", .heading = "status", .width = -7},
    {.key = "needed_for", .heading = "needed for", .width = -21},
    {.key = "detail", .heading = "detail"},
    {0},
};

/* A probe fills `found`, or says in `error` what is wrong. */
typedef struct probe {
    int device;
    gm_text found;
} probe;

static void describe(const gm_identity *identity, gm_text *found) {
    gm_text_printf(found, "%d.%d, %s", identity->version.major, identity->version.minor,
                   identity->name);
}

static gemmill_status probe_m4(probe *self, gemmill_error *error) {
    char path[PATH_MAX];
    GM_TRY(gm_m4_find(path, sizeof path, error));
    gm_text input = {0};
    gm_text_printf(&input, "m4_ifdef(`__gnu__', , `m4_errprint(`this m4 is not GNU m4')')m4_dnl\n");
    const gemmill_status status = gm_m4_expand(&input, &self->found, error);
    gm_text_free(&input);
    gm_text_printf(&self->found, "%s", path);
    return status;
}

static gemmill_status probe_templates(probe *self, gemmill_error *error) {
    gm_templates templates;
    GM_TRY(gm_templates_load(&templates, error));
    gm_text_printf(&self->found, "%s",
                   templates.edited ? gm_environment("GEMMILL_TEMPLATES") : "built in");
    gm_templates_free(&templates);
    return GEMMILL_OK;
}

/* A compiler must know its vendor's GPU if one is present, and otherwise `arch`. */
static gemmill_status probe_compiler(const char *arch, probe *self, gemmill_error *error) {
    const gm_backend *backend = gm_backend_for_arch(arch);
    gm_identity identity;
    gm_gpu gpu;
    if (backend->open_device(self->device, NULL, &identity, &gpu, NULL) == GEMMILL_OK)
        arch = gpu.arch;
    gm_compiler *compiler;
    GM_TRY(backend->open_compiler(&compiler, &identity, error));
    const gemmill_status status = backend->check_target(compiler, arch, error);
    backend->close_compiler(compiler);
    describe(&identity, &self->found);
    return status;
}

static gemmill_status probe_nvrtc(probe *self, gemmill_error *error) {
    return probe_compiler("sm_90a", self, error);
}

static gemmill_status probe_hiprtc(probe *self, gemmill_error *error) {
    return probe_compiler("gfx942", self, error);
}

static gemmill_status probe_cxx(probe *self, gemmill_error *error) {
    char path[PATH_MAX];
    GM_TRY(gm_emulator_find_compiler(path, sizeof path, error));
    gm_text_printf(&self->found, "%s", path);
    return GEMMILL_OK;
}

static gemmill_status probe_cache(probe *self, gemmill_error *error) {
    gm_cache cache;
    GM_TRY(gm_cache_open(&cache, 0, error));
    if (!*cache.folder)
        return gm_fail(error, "HOME is not set; set GEMMILL_CACHE to a writable folder");
    int fault = gm_make_folders(cache.folder);
    if (!fault && access(cache.folder, W_OK | X_OK) != 0)
        fault = errno;
    if (fault)
        return gm_fail(error, "cannot write to %.800s (%s); set GEMMILL_CACHE to a writable folder",
                       cache.folder, strerror(fault));
    gm_text_printf(&self->found, "%s", cache.folder);
    return GEMMILL_OK;
}

static gemmill_status probe_tuning(probe *self, gemmill_error *error) {
    gm_tuning table;
    const gemmill_status status = gm_tuning_open(&table, NULL, error);
    gm_text_printf(&self->found, "%zu entries in %s", table.count,
                   *table.path ? table.path : "no table");
    gm_tuning_free(&table);
    return status;
}

static gemmill_status probe_gnuplot(probe *self, gemmill_error *error) {
    gm_text script = {0};
    const gemmill_status status = gm_gnuplot_run(&script, NULL, error);
    gm_text_printf(&self->found, "on the PATH");
    return status;
}

static gemmill_status probe_gpu(probe *self, gemmill_error *error) {
    gm_identity identity;
    gm_gpu gpu;
    const gm_backend *backend;
    GM_TRY(gm_backend_for_device(self->device, &backend, &identity, &gpu, error));
    gm_problem simplest;
    gm_kernel kernel;
    GM_TRY(gm_problem_parse("op=gemm,m=128,n=128,k=128,a=bf16,b=bf16", &simplest, error));
    GM_TRY(gm_choose(&simplest, &gpu, &(gm_pins){0}, &kernel, error));
    gm_text_printf(&self->found, "%s (%s, %s, %d %s), driver for %s %d.%d", identity.name, gpu.name,
                   gpu.arch, gpu.sms, backend == &gm_hip_backend ? "CUs" : "SMs", backend->platform,
                   identity.version.major, identity.version.minor);
    return GEMMILL_OK;
}

static gemmill_status probe_peer(probe *self, gemmill_error *error) {
    gm_cublaslt peer;
    GM_TRY(gm_cublaslt_open(&peer, NULL, error));
    describe(&peer.identity, &self->found);
    return GEMMILL_OK;
}

static gemmill_status probe_sparse_peer(probe *self, gemmill_error *error) {
    gm_cusparselt peer;
    GM_TRY(gm_cusparselt_open(&peer, NULL, error));
    describe(&peer.identity, &self->found);
    return GEMMILL_OK;
}

static const struct part {
    const char *name, *needed_for;
    gemmill_status (*find)(probe *self, gemmill_error *error);
} parts[] = {
    {"m4", "every new kernel", probe_m4},
    {"templates", "every kernel", probe_templates},
    /* AMD's first: conda's builds need their own libstdc++, and NVRTC would load the system's. */
    {"hiprtc", "compiling for AMD", probe_hiprtc},
    {"nvrtc", "compiling for NVIDIA", probe_nvrtc},
    {"c++", "check --emulate", probe_cxx},
    {"cache", "compiling only once", probe_cache},
    {"tuning", "tuned plans", probe_tuning},
    {"gnuplot", "--plot", probe_gnuplot},
    {"gpu", "check, bench, tune", probe_gpu},
    {"cublaslt", "comparisons on NVIDIA", probe_peer},
    {"cusparselt", "bench --sparse", probe_sparse_peer},
};

/* Succeeds whatever is missing: the report is the work. */
gemmill_status gm_run_doctor(const gm_request *request) {
    gm_report report = {.style = request->style, .columns = columns};
    for (size_t i = 0; i < GM_COUNT(parts); i++) {
        probe self = {.device = request->device};
        gemmill_error error;
        const bool present = parts[i].find(&self, &error) == GEMMILL_OK &&
                             gm_text_status(&self.found, &error) == GEMMILL_OK;
        json_t *row = json_object();
        gm_row_text(row, "part", parts[i].name);
        gm_row_text(row, "status", present ? "ok" : "missing");
        gm_row_text(row, "needed_for", parts[i].needed_for);
        gm_row_text(row, "detail", present ? self.found.data : error.message);
        gm_report_row(&report, row);
        gm_text_free(&self.found);
    }
    return GEMMILL_OK;
}
