#include "reference/cxx.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gen/core/expression.h"
#include "gen/core/file.h"

enum { MAX_OUTPUT_BYTES = 64 << 20 };

/* Returns 0 or an errno value. What the program prints goes to the file `log`. */
static int run(char *const *arguments, const char *log, int *status) {
    const int output = open(log, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (output < 0)
        return errno;
    const int fault = gm_run_program(arguments, (const int[]){-1, output, output}, status);
    close(output);
    return fault;
}

static bool answers(const char *program) {
    int status = 0;
    return run((char *[]){(char *)program, "--version", NULL}, "/dev/null", &status) == 0 &&
           status == 0;
}

gemmill_status gm_cxx_find(const char *purpose, char *path, size_t size, gemmill_error *error) {
    static const char *const usual[] = {"c++", "g++", "clang++"};
    const char *program = gm_environment("GEMMILL_CXX");
    if (program && !answers(program))
        return gm_fail(error,
                       "GEMMILL_CXX names '%s', which is not a C++ compiler; point it at g++ "
                       "(apt-get install g++) or clang++, or unset it",
                       program);
    for (size_t i = 0; !program && i < GM_COUNT(usual); i++)
        if (answers(usual[i]))
            program = usual[i];
    if (!program)
        return gm_fail(error,
                       "%s needs a C++ compiler, and none is on the PATH; install "
                       "g++ (apt-get install g++) or clang++, or set GEMMILL_CXX",
                       purpose);
    *path = '\0';
    gm_append(path, size, "%s", program);
    return GEMMILL_OK;
}

static gemmill_status write_file(const char *folder, const char *name, const char *text,
                                 gemmill_error *error) {
    const int fault = gm_replace_file(gm_path_of("%s/%s", folder, name).text, text, strlen(text));
    return fault ? gm_fail(error, "cannot write in %s: %s", folder, strerror(fault)) : GEMMILL_OK;
}

static gemmill_status quote_log(const gm_cxx_job *job, const char *path, gemmill_error *error) {
    gm_text log = {0};
    gm_read_file(path, MAX_OUTPUT_BYTES, &log);
    const char *text = log.size ? log.data : "it gave no reason";
    const char *line = strstr(text, "error");
    line = line ? line : text;
    while (line > text && line[-1] != '\n')
        line--;
    gemmill_status status = gm_expression_blame(job->program, line, job->original, error);
    if (status == GEMMILL_OK)
        status = gm_fail(error, "%s cannot compile the kernel for %s: %.*s", job->program,
                         job->purpose, (int)strcspn(line, "\n"), line);
    gm_text_free(&log);
    return status;
}

static gemmill_status compile_in(const char *folder, const gm_cxx_job *job, gm_text *image,
                                 gemmill_error *error) {
    for (const gm_template *header = job->headers; header->name; header++)
        GM_TRY(write_file(folder, header->name, header->text, error));
    GM_TRY(write_file(folder, "kernel.cc", job->source, error));
    char *program = (char *)job->program;
    gm_path input = gm_path_of("%s/kernel.cc", folder);
    gm_path output = gm_path_of("%s/kernel.so", folder);
    const gm_path log = gm_path_of("%s/log", folder);
    char *arguments[] = {program,
                         "-std=c++17",
                         "-Og",
                         "-w",
                         "-shared",
                         "-fPIC",
                         "-fvisibility=hidden",
                         "-fno-exceptions",
                         "-fno-strict-aliasing",
                         "-ffp-contract=off",
                         "-Wl,--as-needed",
                         input.text,
                         "-o",
                         output.text,
                         NULL};
    int status = 0;
    int fault = run(arguments, log.text, &status);
    if (fault)
        return gm_fail(error, "cannot run %s: %s", program, strerror(fault));
    if (status != 0)
        return quote_log(job, log.text, error);
    fault = gm_read_file(output.text, MAX_OUTPUT_BYTES, image);
    if (!fault)
        return GEMMILL_OK;
    gm_text_free(image);
    return gm_fail(error, "%s left no compiled kernel (%s); is it a C++ compiler?", program,
                   strerror(fault));
}

gemmill_status gm_cxx_build(const gm_cxx_job *job, gm_text *image, gemmill_error *error) {
    const char *temporary = gm_environment("TMPDIR") ? gm_environment("TMPDIR") : "/tmp";
    gm_path folder = gm_path_of("%s/gemmill-XXXXXX", temporary);
    if (!mkdtemp(folder.text))
        return gm_fail(error, "cannot make a folder in %s (%s); set TMPDIR to a writable one",
                       temporary, strerror(errno));
    const gemmill_status status = compile_in(folder.text, job, image, error);
    gm_remove_tree(folder.text);
    return status;
}
