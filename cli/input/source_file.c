#include "cli/input/source_file.h"

#include <string.h>

#include "cli/input/text_file.h"

enum { MAX_SOURCE_BYTES = 64 << 20, MAX_WORDS = 64 };

/* The command's line, and those that a backslash joins to it. */
static void copy_command(const char *at, gm_text *words) {
    for (bool goes_on = true; goes_on && *at;) {
        at += strspn(at, "/ \t");
        const size_t size = strcspn(at, "\\\n");
        gm_text_printf(words, "%.*s ", (int)size, at);
        goes_on = at[size] == '\\';
        at += strcspn(at, "\n");
        at += *at == '\n';
    }
}

/* As strsep, but a word in single quotes may hold blanks. */
static char *next_word(char **rest) {
    const bool quoted = **rest == '\'';
    *rest += quoted;
    return strsep(rest, quoted ? "'" : " \t");
}

gemmill_status gm_source_file_read(const char *path, gm_text *source, gm_text *words,
                                   gm_given *heading, gemmill_error *error) {
    GM_TRY(gm_about(gm_read_text(path, MAX_SOURCE_BYTES, source, error), error, "cannot read %s",
                    path));
    const char *command = strstr(source->data, "gemmill gen ");
    /* Older kernels took their arguments one by one, so a launch would pass them the wrong ones. */
    if (command && !strstr(source->data, "struct Params"))
        return gm_invalid(
            error,
            "%s has no struct Params, so an older gemmill generated it, and its kernel "
            "takes other arguments; generate it again with the command in its heading, "
            "and redo your edit",
            path);
    copy_command(command ? command + strlen("gemmill gen") : "", words);
    char *arguments[MAX_WORDS + 1] = {"the heading of --source"};
    int count = 1;
    char *rest = words->data;
    while (rest && count < MAX_WORDS)
        count += *(arguments[count] = next_word(&rest)) != '\0';
    if (rest && rest[strspn(rest, " \t")])
        return gm_invalid(error, "the command in the heading of %s has more than %d words", path,
                          MAX_WORDS);
    arguments[count] = NULL;
    GM_TRY(gm_options_parse(&(gm_command){.takes = GM_TAKES_PROBLEM}, count, arguments, heading,
                            error));
    if (gm_option_text(heading, SHAPE) &&
        (gm_option_text(heading, GPU) || gm_option_text(heading, ARCH)) &&
        gm_option_text(heading, CONFIG))
        return GEMMILL_OK;
    return gm_invalid(
        error,
        "%s lacks the heading that gen writes ('gemmill gen ... --gpu ... --config "
        "...'), which tells how to launch it; start from: gemmill gen OP SHAPE -o FILE",
        path);
}

gemmill_status gm_source_file_check(const gm_request *request, gemmill_error *error) {
    if ((request->gpu_named || request->arch_named) &&
        strcmp(request->source_arch, request->gpu.arch) != 0)
        return gm_invalid(error,
                          "--source was generated for %s, so it cannot serve the %s (%s); leave "
                          "the GPU out",
                          request->source_arch, request->gpu.name, request->gpu.arch);
    for (size_t i = 0; i < request->shapes.count; i++) {
        const gm_shape *shape = &request->shapes.items[i].shape;
        for (int axis = 0; axis < GM_AXES; axis++)
            if (shape->axis[axis].low < request->source_shape.axis[axis].low ||
                shape->axis[axis].high > request->source_shape.axis[axis].high)
                return gm_invalid(error,
                                  "--source was generated for %s, so it cannot run %s; leave the "
                                  "shape out",
                                  gm_shape_text(&request->source_shape).text,
                                  gm_shape_text(shape).text);
    }
    return GEMMILL_OK;
}
