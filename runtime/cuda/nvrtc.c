/* Compiling with NVRTC, straight to a cubin. */
#include <string.h>

#include "gen/core/parse.h"
#include "runtime/cuda/cuda.h"
#include "runtime/rtc.h"

/* The first NVRTC that compiles our kernels for each target. The last row serves the rest. */
static const struct requirement {
    const char *arch;
    gm_version oldest;
} requirements[] = {
    {"sm_100", {12, 8}},
    {"sm_120", {12, 8}},
    {NULL, {12, 1}},
};

/* Instructions that are younger than the targets that have them. */
static const struct {
    const char *spelling, *subject;
    gm_version oldest;
} instructions[] = {
    {"mma.sync.aligned.m16n8k32.row.col.f32.e", "FP8 in the portable kernel", {12, 4}},
    {"mma.sp.sync.aligned.m16n8k64.row.col.f32.e", "FP8 in the portable kernel", {12, 4}},
    {"wgmma.mma_async.sp", "the sparse Hopper kernel", {12, 2}},
};

static const gm_symbol symbols[] = {GM_RTC_FUNCTIONS(GM_NVIDIA_SYMBOL, gm_rtc)};

static const gm_library library = {
    .title = "NVRTC",
    .variable = "GEMMILL_NVRTC",
    .sonames = (const char *const[]){"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so", NULL},
    .remedy =
        "install it with 'pip install nvidia-cuda-nvrtc' or with the CUDA toolkit, and if need "
        "be set GEMMILL_NVRTC to the path of libnvrtc.so.13",
};

static bool at_least(gm_version version, gm_version wanted) {
    return version.major != wanted.major ? version.major > wanted.major
                                         : version.minor >= wanted.minor;
}

/* The largest number that stands just before `words` anywhere in the log, or -1. */
static int largest_before(const char *log, const char *words) {
    int64_t largest = -1;
    for (const char *at = log; (at = strstr(at, words)); at++) {
        const char *digits = at;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9')
            digits--;
        int64_t value;
        if (gm_scan_count(&digits, &value))
            largest = gm_max(largest, gm_min(value, INT32_MAX));
    }
    return (int)largest;
}

static bool read_report(const char *log, gm_binary *binary) {
    binary->registers = largest_before(log, " registers");
    /* An array that could not be kept in registers shows only in the stack frame. */
    binary->spill_bytes = (int)gm_max(largest_before(log, " bytes spill stores"),
                                      largest_before(log, " bytes stack frame"));
    binary->slow_paths = (strstr(log, "Potential Performance Loss") != NULL) +
                         (strstr(log, "'setmaxnreg' ignored") != NULL);
    return binary->registers >= 0 && binary->spill_bytes >= 0;
}

gemmill_status gm_nvrtc_open(gm_compiler **compiler, gm_identity *identity, gemmill_error *error) {
    gm_rtc rtc = {.source_name = "kernel.cu", .read_report = read_report};
    GM_TRY(gm_rtc_open(&rtc, &library, symbols, GM_COUNT(symbols), error));
    *identity = rtc.identity;
    /* NVRTC will ask for this by name, which fails outside the loader's path unless it is loaded.
     */
    char builtins[64] = "";
    gm_append(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", identity->version.major,
              identity->version.minor);
    gm_library_open_beside(rtc.library, builtins);
    return gm_duplicate(&rtc, sizeof rtc, compiler, error);
}

static gemmill_status require(const gm_rtc *rtc, const char *subject, gm_version oldest,
                              gemmill_error *error) {
    const gm_version version = rtc->identity.version;
    if (at_least(version, oldest))
        return GEMMILL_OK;
    return gm_fail(error, "%s is NVRTC %d.%d, but %s needs %d.%d or later; %s", rtc->identity.name,
                   version.major, version.minor, subject, oldest.major, oldest.minor,
                   library.remedy);
}

gemmill_status gm_nvrtc_check_target(gm_compiler *compiler, const char *arch,
                                     gemmill_error *error) {
    const struct requirement *row = requirements;
    while (row->arch && strcmp(row->arch, arch) != 0)
        row++;
    return require(compiler, arch, row->oldest, error);
}

gemmill_status gm_nvrtc_compile(gm_compiler *compiler, const char *source, const char *arch,
                                gm_binary *binary, gemmill_error *error) {
    const gm_rtc *rtc = compiler;
    GM_TRY(gm_nvrtc_check_target(compiler, arch, error));
    for (size_t i = 0; i < GM_COUNT(instructions); i++)
        if (strstr(source, instructions[i].spelling))
            GM_TRY(require(rtc, instructions[i].subject, instructions[i].oldest, error));
    char target[64] = "";
    gm_append(target, sizeof target, "--gpu-architecture=%s", arch);
    const char *options[7] = {target, "--std=c++17", "--ptxas-options=-v",
                              "--modify-stack-limit=false"};
    int count = 4;
    /* A hit in NVRTC's own cache comes without the report. */
    if (at_least(rtc->identity.version, (gm_version){12, 9}))
        options[count++] = "--no-cache";
    if (strstr(source, "// Compile with --fmad=false"))
        options[count++] = "--fmad=false";
    return gm_rtc_compile(rtc, source, arch, options, binary, error);
}
