/* "ARGUMENTS;EXPRESSION": the user's own epilogue, as far as the function that a kernel gets. */
#include <stdlib.h>
#include <string.h>

#include "gen/operations.h"
#include "tests/fuzz/fuzz.h"

/* Nothing in it can end the statement, the line or a shell's quotes, or begin a comment. */
static void check_contained(const gm_expression *expression, const gm_expression_args *args) {
    require(expression->hash && *expression->text);
    for (const char *at = expression->text; *at; at++)
        require(*at >= ' ' && *at <= '~' && !strchr(";{}[]#\"'\\`$", *at));
    require(!strstr(expression->text, "/*") && !strstr(expression->text, "//"));
    gm_text source = {0};
    gm_expression_define(expression->text, args, &source);
    require(gm_expression_blame("it", "epilogue(1): error", source.data, &fuzz_error) ==
            GEMMILL_INVALID);
    require(strchr(source.data, '}') == source.data + source.size - 1);
    gm_text_free(&source);
}

/* As a member of an exported struct. */
static gm_value member_name(const gm_problem *problem, const gm_tensor *tensor) {
    gm_value name = {""};
    gm_append(name.text, sizeof name.text, "%s", gm_buffer_name(problem, tensor->id));
    for (char *dot; (dot = strchr(name.text, '.'));)
        *dot = '_';
    return name;
}

/* A problem's text carries both unchanged, and no argument has the name of another buffer. */
static void check_in_problem(const char *keys, const gm_expression *expression,
                             const gm_expression_args *args) {
    gm_label list = {""};
    gm_expression_args_append(args, list.text, sizeof list.text);
    gm_text text = {0};
    gm_text_printf(&text, "op=gemm,m=1,n=16,k=16,%s%s%s,epilogue=%s", keys,
                   args->count ? ",epilogue-args=" : "", list.text, expression->text);
    gm_problem problem;
    require_ok(gm_problem_parse(text.data, &problem, &fuzz_error));
    require_same(gm_problem_text(&problem).text, text.data);
    require(problem.fusion.expression.hash == expression->hash);
    const gm_tensors tensors = gm_problem_tensors(&problem);
    for (int i = 0; i < tensors.count; i++)
        for (int j = 0; j < i; j++)
            require(strcmp(member_name(&problem, &tensors.items[i]).text,
                           member_name(&problem, &tensors.items[j]).text) != 0);
    gm_text_free(&text);
}

/* Between them they have every buffer of a GEMM. */
static const char *const gemms[] = {
    "a=fp8-row,b=fp8-row,out=bf16,bias=1,sparse=1,add=1,out-format=mxfp8",
    "a=bf16,b=int4-g32-zp,out=bf16,groups=2", "a=bf16,b=nvfp4,out=bf16,groups=2,grouping=masked"};

void fuzz_expression(const char *text, size_t size) {
    (void)size;
    char *copy = strdup(text);
    char *rest = copy;
    const char *list = strsep(&rest, ";");
    gm_expression_args args = {0};
    gm_expression expression;
    if ((!*list || accepted(gm_expression_args_parse(list, &args, &fuzz_error))) && rest &&
        accepted(gm_expression_parse(rest, &expression, &fuzz_error))) {
        check_contained(&expression, &args);
        for (size_t i = 0; i < GM_COUNT(gemms); i++)
            check_in_problem(gemms[i], &expression, &args);
    }
    free(copy);
}
