#include "runtime/rtc.h"

#include <stdlib.h>
#include <string.h>

#include "gen/core/expression.h"

/* hiprtc fails in silence when it cannot write its temporary files. */
static const char no_reason[] =
    "it gave no reason; check that TMPDIR is a writable folder with room";

gemmill_status gm_rtc_open(gm_rtc *rtc, const gm_library *library, const gm_symbol *symbols,
                           size_t count, gemmill_error *error) {
    GM_TRY(gm_library_open(library, &rtc->library, error));
    GM_TRY(gm_library_bind(library, rtc->library, symbols, count, rtc, error));
    rtc->title = library->title;
    rtc->identity = (gm_identity){0};
    rtc->get_version(&rtc->identity.version.major, &rtc->identity.version.minor);
    gm_append(rtc->identity.name, sizeof rtc->identity.name, "%s", gm_library_path(rtc->library));
    return GEMMILL_OK;
}

/* Reads one of a program's outputs, which come as a size and then the bytes. */
static gemmill_status fetch(const gm_rtc *rtc, void *program, int (*get_size)(void *, size_t *),
                            int (*get)(void *, char *), gm_text *text, gemmill_error *error) {
    int result = get_size(program, &text->size);
    if (result == 0) {
        text->capacity = text->size + 1;
        text->data = calloc(text->capacity, 1);
        if (!text->data)
            return gm_no_memory(error);
        result = text->size ? get(program, text->data) : 0;
    }
    return result == 0
               ? GEMMILL_OK
               : gm_fail(error, "%s withheld its output: %s", rtc->title, rtc->explain(result));
}

/* Skips the warnings that come before the first error. */
static const char *first_error(const char *log) {
    const char *line = strstr(log, "error");
    if (!line)
        return log;
    while (line > log && line[-1] != '\n')
        line--;
    return line;
}

static gemmill_status run(const gm_rtc *rtc, void *program, const char *source, const char *arch,
                          const char *const *options, gm_text *log, gm_binary *binary,
                          gemmill_error *error) {
    const gm_version version = rtc->identity.version;
    int count = 0;
    while (options[count])
        count++;
    const int result = rtc->compile(program, count, options);
    GM_TRY(fetch(rtc, program, rtc->get_log_size, rtc->get_log, log, error));
    if (result != 0)
        GM_TRY(gm_expression_blame(rtc->title, first_error(log->data), source, error));
    if (result != 0)
        return gm_fail(error, "%s %d.%d cannot compile the kernel for %s (%s): %s", rtc->title,
                       version.major, version.minor, arch, rtc->explain(result),
                       *log->data ? first_error(log->data) : no_reason);
    if (!rtc->read_report(log->data, binary))
        return gm_fail(error, "%s %d.%d gave no report of registers and spills", rtc->title,
                       version.major, version.minor);
    return fetch(rtc, program, rtc->get_image_size, rtc->get_image, &binary->image, error);
}

gemmill_status gm_rtc_compile(const gm_rtc *rtc, const char *source, const char *arch,
                              const char *const *options, gm_binary *binary, gemmill_error *error) {
    *binary = (gm_binary){.compiler = rtc->identity.version};
    void *program;
    const int result = rtc->create(&program, source, rtc->source_name, 0, NULL, NULL);
    if (result != 0)
        return gm_fail(error, "%s: %s", rtc->title, rtc->explain(result));
    gm_text log = {0};
    const gemmill_status status = run(rtc, program, source, arch, options, &log, binary, error);
    rtc->destroy(&program);
    gm_text_free(&log);
    if (status != GEMMILL_OK)
        gm_text_free(&binary->image);
    return status;
}
