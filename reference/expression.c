#include "reference/expression.h"

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gen/core/file.h"
#include "gen/core/prune.h"
#include "reference/cxx.h"

/* The size of the word, number or other character at `at`. */
static size_t token_size(const char *at, bool is_number) {
    size_t size = 0;
    while (at[size] && (strchr(GM_IDENTIFIER_CHARACTERS, at[size]) ||
                        (is_number && (at[size] == '.' ||
                                       (strchr("+-", at[size]) && strchr("eEpP", at[size - 1]))))))
        size++;
    return size ? size : 1;
}

/* Makes each floating literal a Real. Otherwise 0.1f * row would carry no rounding error. */
static void wrap_literals(const char *at, gm_text *text) {
    while (*at) {
        const bool is_number = isdigit((unsigned char)at[*at == '.']);
        const size_t size = token_size(at, is_number);
        const bool floats = is_number && strcspn(at, gm_lower(at[1]) == 'x' ? "pP" : ".eE") < size;
        gm_text_printf(text, floats ? "Real(%.*s)" : "%.*s", (int)size, at);
        at += size;
    }
}

static void write_source(const char *expression, const gm_expression_args *args, gm_text *source) {
    gm_text_printf(source, "#include \"interval.hh\"\n"
                           "namespace interval {\n"
                           "#define DEVICE static\n"
                           "#define INFINITY Real(interval::infinity)\n"
                           "#define float Real\n"
                           "#define double Real\n");
    gm_expression_define(expression, args, source);
    gm_text_printf(source,
                   "\n#undef double\n"
                   "extern \"C\" __attribute__((visibility(\"default\"))) void\n"
                   "apply(double *value, double *bound, int row, int col, const double *args) {\n"
                   "    const Real x = __builtin_isfinite(*value)\n"
                   "        ? Real(*value, *value - *bound, *value + *bound) : *value;\n"
                   "    enclose([&] { return expression(x, row, col");
    for (int i = 0; i < args->count; i++)
        gm_text_printf(source, ", args[%d]", i);
    gm_text_printf(source, "); }, value, bound);\n}\n}\n");
}

static gemmill_status compile(const gm_fusion *fusion, gm_text *image, gemmill_error *error) {
    static const char purpose[] = "the check of an epilogue";
    gm_path program;
    GM_TRY(gm_cxx_find(purpose, program.text, sizeof program.text, error));
    gm_text wrapped = {0};
    gm_text source = {0};
    gm_text as_given = {0};
    wrap_literals(fusion->expression.text, &wrapped);
    write_source(wrapped.data ? wrapped.data : "", &fusion->args, &source);
    gm_expression_define(fusion->expression.text, &fusion->args, &as_given);
    const gm_template headers[] = {{"interval.hh", gm_interval_header}, {NULL, NULL}};
    const gm_cxx_job job = {program.text, purpose, headers, source.data, as_given.data};
    const gemmill_status status = wrapped.failed || source.failed || as_given.failed
                                      ? gm_no_memory(error)
                                      : gm_cxx_build(&job, image, error);
    gm_text_free(&wrapped);
    gm_text_free(&source);
    gm_text_free(&as_given);
    return status;
}

/* The descriptor stays open, because the loader would take a later file of its name for this one.
 */
static gemmill_status load(const gm_text *image, gm_host_expression **function,
                           gemmill_error *error) {
    const int descriptor = memfd_create("gemmill-epilogue", MFD_CLOEXEC);
    const int fault =
        descriptor < 0 ? errno : gm_write_descriptor(descriptor, image->data, image->size);
    void *library =
        fault ? NULL : dlopen(gm_path_of("/proc/self/fd/%d", descriptor).text, RTLD_NOW);
    void *symbol = library ? dlsym(library, "apply") : NULL;
    memcpy(function, &symbol, sizeof symbol);
    if (symbol)
        return GEMMILL_OK;
    if (descriptor >= 0)
        close(descriptor);
    return gm_fail(error, "cannot load the epilogue on the host: %s",
                   fault ? strerror(fault) : dlerror());
}

gemmill_status gm_host_expression_get(const gm_fusion *fusion, gm_host_expression **function,
                                      gemmill_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static gm_host_expression *last;
    static uint64_t last_hash;
    const uint64_t hash = gm_hash(fusion->expression.hash, &fusion->args, sizeof fusion->args);
    gemmill_status status = GEMMILL_OK;
    pthread_mutex_lock(&lock);
    if (!last || hash != last_hash) {
        gm_text image = {0};
        last = NULL;
        last_hash = hash;
        status = compile(fusion, &image, error);
        if (status == GEMMILL_OK)
            status = load(&image, &last, error);
        gm_text_free(&image);
    }
    *function = last;
    pthread_mutex_unlock(&lock);
    return status;
}
