#include "cli/commands/explore/gnuplot.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/json.h"
#include "cli/output.h"
#include "gen/core/file.h"

enum { STREAMS = 3, MAX_PICTURE_BYTES = 256 << 20 };

gemmill_status gm_gnuplot_begin(gm_text *script, const char *path, int width, int height,
                                gemmill_error *error) {
    static const char *const kinds[][3] = {{".svg", "svg", "13"}, {".png", "pngcairo", "10"}};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; i < GM_COUNT(kinds) && suffix; i++) {
        if (strcasecmp(suffix, kinds[i][0]) != 0)
            continue;
        gm_text_printf(script,
                       "set encoding utf8\n"
                       "set terminal %s size %d,%d noenhanced font 'sans,%s' background 'white'\n",
                       kinds[i][1], width, height, kinds[i][2]);
        return GEMMILL_OK;
    }
    return gm_invalid(error, "--plot %.200s: the name must end in .svg or .png", path);
}

/* Between single quotes nothing is substituted. gnuplot's scanners disagree on whether a backslash
 * or a doubled quote ends such a string, so those two are drawn by their lookalikes. */
void gm_gnuplot_quote(gm_text *script, const char *text, bool for_tic) {
    gm_text_add(script, "'", 1);
    for (; *text; text++) {
        if (*text == '\'' || *text == '\\')
            gm_text_printf(script, "%s", *text == '\'' ? "\u2019" : "\u2216");
        else if (*text == '%' && for_tic)
            gm_text_add(script, "%%", 2);
        else
            gm_text_add(script, (unsigned char)*text < ' ' ? " " : text, 1);
    }
    gm_text_add(script, "'", 1);
}

/* `streams` become its standard input, output and error. */
static gemmill_status run(const int streams[STREAMS], gemmill_error *error) {
    int status;
    const int fault =
        gm_run_program((char *[]){"gnuplot", "--default-settings", NULL}, streams, &status);
    if (fault)
        return gm_fail(error,
                       "--plot needs gnuplot, which did not start (%s); install it, as with "
                       "'apt-get install gnuplot-nox', or draw from --csv",
                       strerror(fault));
    if (status == 0)
        return GEMMILL_OK;
    char complaint[512] = "";
    const bool heard = pread(streams[STDERR_FILENO], complaint, sizeof complaint - 1, 0) > 0;
    return gm_fail(error, "gnuplot failed: %s", heard ? complaint : "it gave no reason");
}

static gemmill_status keep(int descriptor, const char *path, gemmill_error *error) {
    gm_text picture = {0};
    int fault = lseek(descriptor, 0, SEEK_SET) == 0
                    ? gm_read_descriptor(descriptor, MAX_PICTURE_BYTES, &picture)
                    : errno;
    if (!fault)
        fault = gm_write_output(path, &picture);
    gm_text_free(&picture);
    return gm_write_status(path, fault, error);
}

gemmill_status gm_gnuplot_run(gm_text *script, const char *path, gemmill_error *error) {
    int streams[STREAMS];
    int fault = 0;
    for (int i = 0; i < STREAMS; i++) {
        streams[i] = memfd_create("gnuplot", MFD_CLOEXEC);
        fault = streams[i] < 0 ? errno : fault;
    }
    if (!fault)
        fault = gm_write_descriptor(streams[STDIN_FILENO], script->data, script->size);
    if (!fault && lseek(streams[STDIN_FILENO], 0, SEEK_SET) != 0)
        fault = errno;
    gemmill_status status = script->failed ? gm_no_memory(error) : gm_json_status(error);
    gm_text_free(script);
    if (status == GEMMILL_OK)
        status =
            fault ? gm_fail(error, "cannot run gnuplot: %s", strerror(fault)) : run(streams, error);
    if (status == GEMMILL_OK && path)
        status = keep(streams[STDOUT_FILENO], path, error);
    for (int i = 0; i < STREAMS; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return status;
}
