#include "gen/core/expression.h"

#include <string.h>

#include "gen/core/parse.h"
#include "gen/core/prune.h"

const char *const gm_arg_kind_names[GM_ARG_KINDS] = {"scalar", "row", "col"};

static const char blanks[] = " \t\r\n";
static const char line_mark[] = "#line 1 \"epilogue\"\n";

/* What would begin a comment, or end one; and the digraphs of braces, brackets and #. */
static const char *const forbidden_pairs[] = {"//", "/*", "*/", "<%", "%>", "<:", ":>", "%:"};

/* An argument is a parameter in C++, and a member of an exported struct in C. */
static const struct {
    const char *meaning, *words;
} taken_names[] = {
    {"a variable of the expression", " x row col "},
    {"a buffer of the GEMM",
     " a a_scale b b_scale b_scale_2 b_indices b_zero bias c counts d d_scale offsets workspace "},
    {"a word of C or C++",
     " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
     " char32_t class co_await co_return co_yield compl concept const const_cast consteval"
     " constexpr constinit continue decltype default delete do double dynamic_cast else enum"
     " explicit export extern false float for friend goto if inline int long mutable namespace new"
     " noexcept not not_eq nullptr operator or or_eq private protected public register requires"
     " restrict return short signed sizeof static static_assert static_cast struct switch template"
     " this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned"
     " using virtual void volatile wchar_t while xor xor_eq "},
    {"a macro of some compilers", " always_inline errno fmaxf fminf i386 linux memcpy unix "},
};

static gemmill_status check_characters(const char *text, gemmill_error *error) {
    const char *stray = text + strspn(text, GM_IDENTIFIER_CHARACTERS " +-*/%<>=!&|^~?:.,()");
    if (*stray < 0 || *stray > '~' || (*stray && *stray < ' '))
        return gm_invalid(error,
                          "the epilogue has the byte 0x%02x after '%.*s', but it must be plain "
                          "ASCII",
                          (unsigned char)*stray, (int)gm_min(stray - text, 40),
                          stray - gm_min(stray - text, 40));
    if (*stray)
        return gm_invalid(error,
                          "the epilogue has a '%c' at \"%.40s\", but it is one C expression, such "
                          "as 30.f * tanhf(x / 30.f)%s",
                          *stray, stray,
                          *stray == '[' ? "; a vector's name alone gives its entry" : "");
    for (size_t i = 0; i < GM_COUNT(forbidden_pairs); i++)
        if (strstr(text, forbidden_pairs[i]))
            return gm_invalid(error,
                              "the epilogue has '%s', but it is one C expression, without "
                              "comments or digraphs",
                              forbidden_pairs[i]);
    return GEMMILL_OK;
}

/* Elsewhere a comma would be C's operator, and x * 0,5 would give 5. */
static gemmill_status check_commas(const char *text, gemmill_error *error) {
    bool in_call[GM_MAX_EXPRESSION + 1] = {false};
    int depth = 0;
    char previous = ' ';
    for (const char *at = text; *at; at++) {
        if (*at == '(')
            in_call[++depth] = strchr(GM_IDENTIFIER_CHARACTERS, previous);
        else if (*at == ')' && depth > 0)
            depth--;
        else if (*at == ',' && !in_call[depth])
            return gm_invalid(
                error,
                "the epilogue has a comma at \"%.40s\", but one may only part a "
                "function's arguments; write a fraction as 0.5, and put other keys before epilogue",
                at);
        if (*at != ' ')
            previous = *at;
    }
    return GEMMILL_OK;
}

gemmill_status gm_expression_parse(const char *text, gm_expression *expression,
                                   gemmill_error *error) {
    size_t size = 0;
    for (const char *at = text + strspn(text, blanks); *at;) {
        const size_t gap = strspn(at, blanks);
        if (!at[gap])
            break;
        if (size == GM_MAX_EXPRESSION)
            return gm_invalid(error, "the epilogue has %zu bytes, but the limit is %d",
                              strlen(text), GM_MAX_EXPRESSION);
        expression->text[size++] = (char)(gap ? ' ' : *at);
        at += gap ? gap : 1;
    }
    expression->text[size] = '\0';
    if (size == 0)
        return gm_invalid(error, "the epilogue is empty; give a C expression of x, such as 2 * x");
    const uint64_t hash = gm_hash(GM_HASH_START, expression->text, size);
    expression->hash = hash ? hash : 1;
    GM_TRY(check_characters(expression->text, error));
    return check_commas(expression->text, error);
}

static gemmill_status check_name(const char *name, const gm_expression_args *earlier,
                                 gemmill_error *error) {
    if (*name < 'a' || *name > 'z' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] ||
        strlen(name) > GM_MAX_ARG_NAME)
        return gm_invalid(error,
                          "epilogue-args: '%s' is no name; a name is a lower-case letter and then "
                          "up to %d more, digits and _",
                          name, GM_MAX_ARG_NAME - 1);
    char word[GM_MAX_ARG_NAME + 3] = "";
    gm_append(word, sizeof word, " %s ", name);
    for (size_t i = 0; i < GM_COUNT(taken_names); i++)
        if (strstr(taken_names[i].words, word))
            return gm_invalid(error, "epilogue-args: '%s' is %s; choose another name, such as %s_",
                              name, taken_names[i].meaning, name);
    for (int i = 0; i < earlier->count; i++)
        if (strcmp(earlier->items[i].name, name) == 0)
            return gm_invalid(error, "epilogue-args declares '%s' twice", name);
    return GEMMILL_OK;
}

gemmill_status gm_expression_args_parse(const char *text, gm_expression_args *args,
                                        gemmill_error *error) {
    *args = (gm_expression_args){0};
    for (const char *item = text;; item++) {
        const size_t size = strcspn(item, ",");
        gm_value name;
        gm_value kind_name;
        int kind;
        if (!gm_split_pair(item, size, ':', &name, &kind_name))
            return gm_invalid(error,
                              "'%.*s' in epilogue-args is not NAME:KIND; write them as "
                              "alpha:scalar,g:col,r:row",
                              (int)gm_min((int64_t)size, 80), item);
        if (args->count == GM_MAX_EXPRESSION_ARGS)
            return gm_invalid(error, "epilogue-args declares more than the limit of %d arguments",
                              GM_MAX_EXPRESSION_ARGS);
        GM_TRY(check_name(name.text, args, error));
        GM_TRY(
            GM_PARSE_CHOICE("kind of argument", kind_name.text, gm_arg_kind_names, &kind, error));
        struct gm_expression_arg *arg = &args->items[args->count++];
        gm_append(arg->name, sizeof arg->name, "%s", name.text);
        arg->kind = (gm_arg_kind)kind;
        item += size;
        if (!*item)
            return GEMMILL_OK;
    }
}

void gm_expression_args_append(const gm_expression_args *args, char *buffer, size_t size) {
    for (int i = 0; i < args->count; i++)
        gm_append(buffer, size, "%s%s:%s", i ? "," : "", args->items[i].name,
                  gm_arg_kind_names[args->items[i].kind]);
}

void gm_expression_define(const char *text, const gm_expression_args *args, gm_text *source) {
    gm_text_printf(source, "DEVICE float expression(float x, int row, int col");
    for (int i = 0; i < args->count; i++)
        gm_text_printf(source, ", float %s", args->items[i].name);
    gm_text_printf(source, ") {\n    return\n%s%s;\n", line_mark, text);
    int next_line = 2;
    for (size_t i = 0; i < source->size; i++)
        next_line += source->data[i] == '\n';
    gm_text_printf(source, "#line %d \"kernel\"\n}", next_line);
}

gemmill_status gm_expression_blame(const char *compiler, const char *complaint, const char *source,
                                   gemmill_error *error) {
    const char *mark = strstr(source, line_mark);
    if (!mark ||
        (strncmp(complaint, "epilogue:", 9) != 0 && strncmp(complaint, "epilogue(", 9) != 0))
        return GEMMILL_OK;
    const char *text = mark + strlen(line_mark);
    const int size = (int)gm_max(0, (int64_t)(strcspn(text, "\n") - strlen(";")));
    return gm_invalid(error, "%s cannot compile the epilogue:\n%.*s\n    %.*s", compiler,
                      (int)strcspn(complaint, "\n"), complaint, size, text);
}
