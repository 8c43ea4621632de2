#include "gen/core/source.h"

#include <string.h>

#include "gen/core/m4.h"
#include "gen/core/parse.h"
#include "gen/core/prune.h"

/* With the macro library and the parameters. */
enum { MAX_PIECES = GM_MAX_PIECES + 2 };

/* m4's input, and where each piece of it began, to say where a complaint belongs. */
typedef struct assembly {
    gm_text text;
    int count;
    int64_t lines;
    const char *names[MAX_PIECES];
    int64_t first_lines[MAX_PIECES];
} assembly;

static void add_piece(assembly *input, const char *name, const char *text) {
    if (!text) {
        input->text.failed = true;
        return;
    }
    input->names[input->count] = name;
    input->first_lines[input->count++] = input->lines;
    const size_t size = strlen(text);
    const bool ends_line = size == 0 || text[size - 1] == '\n';
    gm_text_printf(&input->text, "%s%s", text, ends_line ? "" : "\n");
    input->lines += !ends_line;
    for (size_t i = 0; i < size; i++)
        input->lines += text[i] == '\n';
}

/* Rewrites "m4:stdin:LINE: ..." with the template's name and its own line. */
static void locate_complaint(const assembly *input, gemmill_error *error) {
    const char *cursor = error ? strstr(error->message, "stdin:") : NULL;
    if (!cursor)
        return;
    cursor += strlen("stdin:");
    int64_t line;
    if (!gm_scan_count(&cursor, &line))
        return;
    int piece = input->count - 1;
    while (piece > 0 && input->first_lines[piece] >= line)
        piece--;
    gm_set_error(error, GEMMILL_FAILED, "m4: %s:%d%s", input->names[piece],
                 (int)(line - input->first_lines[piece]), cursor);
}

static gemmill_status assemble(const gm_templates *templates, const gm_composition *composition,
                               assembly *input, gemmill_error *error) {
    GM_TRY(gm_composition_check(composition, error));
    add_piece(input, "macros.m4", gm_templates_find(templates, "macros").text);
    add_piece(input, "parameters", composition->parameters.data);
    for (int i = 0; i < composition->count; i++) {
        const gm_template piece = gm_templates_find(templates, composition->pieces[i]);
        if (!piece.text)
            return gm_fail(error, "there is no template %s", composition->pieces[i]);
        add_piece(input, piece.name, piece.text);
    }
    return GEMMILL_OK;
}

/* m4 passes a misspelt macro through in silence. */
static gemmill_status refuse_leftovers(const char *text, gemmill_error *error) {
    static const char *const prefixes[] = {"GM_", "m4_"};
    for (size_t i = 0; i < GM_COUNT(prefixes); i++) {
        const char *leftover = strstr(text, prefixes[i]);
        if (leftover)
            return gm_fail(error, "a template uses %.*s, which is not defined",
                           (int)strspn(leftover, GM_IDENTIFIER_CHARACTERS), leftover);
    }
    return GEMMILL_OK;
}

static gemmill_status expand(const gm_templates *templates, gm_composition *composition, bool prune,
                             gm_text *source, gemmill_error *error) {
    assembly input = {0};
    gm_text expansion = {0};
    gemmill_status status = assemble(templates, composition, &input, error);
    if (status == GEMMILL_OK) {
        status = gm_m4_expand(&input.text, &expansion, error);
        if (status != GEMMILL_OK)
            locate_complaint(&input, error);
    }
    if (status == GEMMILL_OK)
        status = refuse_leftovers(expansion.data, error);
    if (status == GEMMILL_OK) {
        if (prune)
            gm_prune(expansion.data);
        gm_text_printf(source, "%s", expansion.data);
        status = gm_text_status(source, error);
    }
    gm_text_free(&input.text);
    gm_text_free(&expansion);
    gm_composition_free(composition);
    if (status != GEMMILL_OK)
        gm_text_free(source);
    return status;
}

gemmill_status gm_expand(const gm_templates *templates, gm_composition *composition,
                         gm_text *source, gemmill_error *error) {
    return expand(templates, composition, true, source, error);
}

gemmill_status gm_expand_whole(const gm_templates *templates, gm_composition *composition,
                               gm_text *text, gemmill_error *error) {
    return expand(templates, composition, false, text, error);
}

void gm_fill_placeholders(const gm_problem *problem, const char *name, const char *expansion,
                          gm_text *out) {
    const gm_fusion *fusion = &problem->fusion;
    const char *placeholders[1 + GM_MAX_EXPRESSION_ARGS] = {name ? "NAME" : "USER_FUNCTION"};
    for (int i = 0; i < fusion->args.count; i++)
        placeholders[1 + i] = gm_buffer_names[GM_FIRST_ARG + i];
    for (;;) {
        const char *next = strchr(expansion, '\0');
        int which = -1;
        for (int i = 0; i <= fusion->args.count; i++) {
            const char *at = strstr(expansion, placeholders[i]);
            if (at && at < next) {
                next = at;
                which = i;
            }
        }
        gm_text_add(out, expansion, (size_t)(next - expansion));
        if (which < 0)
            return;
        if (which > 0 || name)
            gm_text_printf(out, "%s", which > 0 ? fusion->args.items[which - 1].name : name);
        else
            gm_expression_define(fusion->expression.text, &fusion->args, out);
        expansion = next + strlen(placeholders[which]);
    }
}

gemmill_status gm_kernel_source(const gm_kernel *kernel, const gm_templates *templates,
                                gm_text *source, gemmill_error *error) {
    const gm_gpu *gpu = &kernel->gpu;
    gm_launch launch;
    *source = (gm_text){0};
    GM_TRY(gm_kernel_launch(kernel, &launch, error));
    gm_composition composition = gm_kernel_compose(kernel, &launch);
    gm_text expansion = {0};
    GM_TRY(gm_expand(templates, &composition, &expansion, error));
    gm_text_printf(source,
                   "// Generated by gemmill %s. To make it again:\n"
                   "//   gemmill gen %s %s \\\n"
                   "//     --config %s\n//\n// Compile it for %s.\n",
                   gemmill_version(), gm_problem_arguments(&kernel->problem).text,
                   gm_gpu_options(gpu).text, gm_config_text(&kernel->config).text, gpu->arch);
    gm_launch_describe(&launch, &kernel->problem, source);
    gm_text_printf(source, "\n");
    gm_fill_placeholders(&kernel->problem, NULL, expansion.data, source);
    gm_text_free(&expansion);
    const gemmill_status status = gm_text_status(source, error);
    if (status != GEMMILL_OK)
        gm_text_free(source);
    return status;
}
