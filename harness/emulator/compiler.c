#include "harness/emulator/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gen/core/file.h"
#include "harness/emulator/emulator.h"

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

gemmill_status gm_emulator_find_compiler(char *path, size_t size, gemmill_error *error) {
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
        return gm_fail(error, "the emulator needs a C++ compiler, and none is on the PATH; install "
                              "g++ (apt-get install g++) or clang++, or set GEMMILL_CXX");
    *path = '\0';
    gm_append(path, size, "%s", program);
    return GEMMILL_OK;
}

gemmill_status gm_cxx_open(gm_compiler **compiler, gm_identity *identity, gemmill_error *error) {
    gm_path program;
    GM_TRY(gm_emulator_find_compiler(program.text, sizeof program.text, error));
    *identity = (gm_identity){0};
    gm_append(identity->name, sizeof identity->name, "%s", program.text);
    return gm_duplicate(&program, sizeof program, compiler, error);
}

static gemmill_status write_file(const char *folder, const char *name, const char *text,
                                 gemmill_error *error) {
    const int fault = gm_replace_file(gm_path_of("%s/%s", folder, name).text, text, strlen(text));
    return fault ? gm_fail(error, "cannot write in %s: %s", folder, strerror(fault)) : GEMMILL_OK;
}

static gemmill_status write_sources(const char *folder, const char *source, const char *arch,
                                    gemmill_error *error) {
    for (const gm_template *header = gm_emulator_headers; header->name; header++)
        GM_TRY(write_file(folder, header->name, header->text, error));
    gm_text text = {0};
    gm_text_printf(&text, "#include \"%s.hh\"\n#line 1 \"kernel\"\n",
                   gm_backend_for_arch(arch) == &gm_hip_backend ? "hip" : "cuda");
    gemmill_status status = gm_translate(source, &text, error);
    if (status == GEMMILL_OK)
        status = write_file(folder, "kernel.cc", text.data, error);
    gm_text_free(&text);
    return status;
}

static gemmill_status quote_log(const char *program, const char *path, const char *source,
                                gemmill_error *error) {
    gm_text log = {0};
    gm_read_file(path, MAX_OUTPUT_BYTES, &log);
    const char *text = log.size ? log.data : "it gave no reason";
    const char *line = strstr(text, "error");
    line = line ? line : text;
    while (line > text && line[-1] != '\n')
        line--;
    gemmill_status status = gm_expression_blame(program, line, source, error);
    if (status == GEMMILL_OK)
        status = gm_fail(error, "%s cannot compile the kernel for the emulator: %.*s", program,
                         (int)strcspn(line, "\n"), line);
    gm_text_free(&log);
    return status;
}

static gemmill_status compile_in(const char *folder, char *program, const char *source,
                                 gm_binary *binary, gemmill_error *error) {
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
        return quote_log(program, log.text, source, error);
    fault = gm_read_file(output.text, MAX_OUTPUT_BYTES, &binary->image);
    if (!fault)
        return GEMMILL_OK;
    gm_text_free(&binary->image);
    return gm_fail(error, "%s left no compiled kernel (%s); is it a C++ compiler?", program,
                   strerror(fault));
}

gemmill_status gm_cxx_compile(gm_compiler *compiler, const char *source, const char *arch,
                              gm_binary *binary, gemmill_error *error) {
    *binary = (gm_binary){0};
    const char *temporary = gm_environment("TMPDIR") ? gm_environment("TMPDIR") : "/tmp";
    gm_path folder = gm_path_of("%s/gemmill-XXXXXX", temporary);
    if (!mkdtemp(folder.text))
        return gm_fail(error, "cannot make a folder in %s (%s); set TMPDIR to a writable one",
                       temporary, strerror(errno));
    gemmill_status status = write_sources(folder.text, source, arch, error);
    if (status == GEMMILL_OK)
        status = compile_in(folder.text, compiler, source, binary, error);
    gm_remove_tree(folder.text);
    return status;
}
