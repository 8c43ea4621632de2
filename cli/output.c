#include "cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gen/core/file.h"

gemmill_status gm_write_status(const char *path, int fault, gemmill_error *error) {
    return fault ? gm_fail(error, "cannot write %.800s: %s", path, strerror(fault)) : GEMMILL_OK;
}

static bool is_written_through(const char *path) {
    struct stat facts;
    return lstat(path, &facts) == 0 && !S_ISREG(facts.st_mode);
}

int gm_write_output(const char *path, const gm_text *contents) {
    if (contents->failed)
        return ENOMEM;
    if (!is_written_through(path))
        return gm_replace_file(path, contents->data, contents->size);
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    const int fault = gm_write_descriptor(descriptor, contents->data, contents->size);
    return close(descriptor) != 0 && !fault ? errno : fault;
}

gemmill_status gm_check_output(const char *path, gemmill_error *error) {
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    if (exists ? S_ISDIR(facts.st_mode) : path[strlen(path) - 1] == '/')
        return gm_write_status(path, EISDIR, error);
    const int refused = exists && is_written_through(path)
                            ? access(path, W_OK)
                            : access(gm_folder_of(path).text, W_OK | X_OK);
    return gm_write_status(path, refused ? errno : 0, error);
}

gemmill_status gm_check_replaceable(const char *path, const char *mark, gemmill_error *error) {
    enum { HEAD_BYTES = 256 };
    gm_text head = {0};
    const int fault = gm_read_file(path, HEAD_BYTES, &head);
    const bool ours = head.size > 0
                          ? memmem(head.data, (size_t)gm_min((int64_t)head.size, HEAD_BYTES), mark,
                                   strlen(mark)) != NULL
                          : fault == 0 || fault == ENOENT || fault == ENOTDIR;
    gm_text_free(&head);
    if (fault == ENAMETOOLONG)
        return gm_write_status(path, fault, error);
    return ours ? GEMMILL_OK
                : gm_invalid(error,
                             "%s was not written by gemmill, so it is not replaced; move it, or "
                             "give another folder",
                             path);
}
