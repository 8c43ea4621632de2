#include "gen/core/m4.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gen/core/file.h"

enum { STREAMS = 3, MAX_OUTPUT_BYTES = 64 << 20 };

/* A host that ignores SIGCHLD gets no exit status. This line, last in the output, proves success.
 */
static const char end_marker[] = "// end of expansion\n";

static bool is_program(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISREG(facts.st_mode) && access(path, X_OK) == 0;
}

static bool find_program(const char *name, char *path, size_t size) {
    *path = '\0';
    if (strchr(name, '/'))
        return gm_append(path, size, "%s", name) && is_program(path);
    const char *folders = gm_environment("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders;) {
        const size_t length = strcspn(folders, ":");
        *path = '\0';
        if (length > 0 && gm_append(path, size, "%.*s/%s", (int)length, folders, name) &&
            is_program(path))
            return true;
        folders += length + (folders[length] == ':');
    }
    return false;
}

/* In a wheel it lies beside the command, which is in the library's subfolder bin. */
static bool find_carried(char *path, size_t size) {
    static const char name[] = "gemmill-m4";
    Dl_info library;
    if (dladdr(name, &library) && library.dli_fname && *library.dli_fname == '/' &&
        find_program(gm_path_of("%s/bin/%s", gm_folder_of(library.dli_fname).text, name).text, path,
                     size))
        return true;
    gm_path command = {""};
    return readlink("/proc/self/exe", command.text, PATH_MAX) > 0 &&
           find_program(gm_path_of("%s/%s", gm_folder_of(command.text).text, name).text, path,
                        size);
}

gemmill_status gm_m4_find(char *path, size_t size, gemmill_error *error) {
    const char *chosen = gm_environment("GEMMILL_M4");
    if ((!chosen && find_carried(path, size)) || find_program(chosen ? chosen : "m4", path, size))
        return GEMMILL_OK;
    if (chosen)
        return gm_fail(error,
                       "GEMMILL_M4 names '%s', which is not a program; point it at GNU m4 "
                       "(apt-get install m4), or unset it",
                       chosen);
    return gm_fail(error, "m4 was not found on the PATH; install GNU m4 (apt-get install m4, or "
                          "conda install m4), or set GEMMILL_M4");
}

/* A file in memory: unlike a pipe it cannot fill up or raise SIGPIPE. It is kept clear of the
 * standard descriptors, which the host may have closed. */
static int open_stream(void) {
    const int first = memfd_create("gemmill-m4", MFD_CLOEXEC);
    if (first < 0 || first >= STREAMS)
        return first;
    const int moved = fcntl(first, F_DUPFD_CLOEXEC, STREAMS);
    close(first);
    return moved;
}

/* posix_spawn, because fork takes time in proportion to the host's memory. */
static int run(char *program, const int streams[STREAMS]) {
    posix_spawn_file_actions_t actions;
    int fault = posix_spawn_file_actions_init(&actions);
    if (fault)
        return fault;
    for (int i = 0; i < STREAMS && !fault; i++)
        fault = posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    char *arguments[] = {program, "-P", "-E", "-E", NULL};
    /* The loader expands $ORIGIN to the program's folder. A wheel has m4's libraries there. */
    char *environment[] = {"LC_ALL=C", "LD_LIBRARY_PATH=$ORIGIN/lib", NULL};
    pid_t child = 0;
    if (!fault)
        fault = posix_spawn(&child, program, &actions, NULL, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    while (!fault && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return fault;
}

static int read_back(int stream, gm_text *text) {
    return lseek(stream, 0, SEEK_SET) < 0 ? errno
                                          : gm_read_descriptor(stream, MAX_OUTPUT_BYTES, text);
}

static int exchange(char *program, const gm_text *input, gm_text *output, gm_text *complaints) {
    int streams[STREAMS] = {-1, -1, -1};
    int fault = 0;
    for (int i = 0; i < STREAMS && !fault; i++) {
        streams[i] = open_stream();
        fault = streams[i] < 0 ? errno : 0;
    }
    if (!fault)
        fault = gm_write_descriptor(streams[STDIN_FILENO], input->data, input->size);
    if (!fault)
        fault = gm_write_descriptor(streams[STDIN_FILENO], end_marker, strlen(end_marker));
    if (!fault)
        fault = lseek(streams[STDIN_FILENO], 0, SEEK_SET) < 0 ? errno : run(program, streams);
    if (!fault)
        fault = read_back(streams[STDOUT_FILENO], output);
    if (!fault)
        fault = read_back(streams[STDERR_FILENO], complaints);
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return fault;
}

static bool strip_end_marker(gm_text *output) {
    const size_t size = strlen(end_marker);
    if (output->size < size || strcmp(output->data + output->size - size, end_marker) != 0)
        return false;
    output->size -= size;
    output->data[output->size] = '\0';
    return true;
}

gemmill_status gm_m4_expand(const gm_text *input, gm_text *output, gemmill_error *error) {
    char program[PATH_MAX];
    GM_TRY(gm_text_status(input, error));
    GM_TRY(gm_m4_find(program, sizeof program, error));
    gm_text complaints = {0};
    const int fault = exchange(program, input, output, &complaints);
    gemmill_status status = GEMMILL_OK;
    if (fault)
        status = gm_fail(error, "cannot run %s: %s", program, strerror(fault));
    else if (complaints.size > 0)
        status = gm_fail(error, "%.*s", (int)strcspn(complaints.data, "\n"), complaints.data);
    else if (!strip_end_marker(output))
        status =
            gm_fail(error, "%s stopped before the end of the templates; is it GNU m4?", program);
    gm_text_free(&complaints);
    return status;
}
