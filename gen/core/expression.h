/* The user's own epilogue: a C expression, and the fp32 buffers that it reads. Only a compiler
 * judges its syntax. The rules here keep it one expression on one line, wherever it is pasted. */
#ifndef GM_EXPRESSION_H
#define GM_EXPRESSION_H

#include "gen/core/text.h"

enum { GM_MAX_EXPRESSION = 4096, GM_MAX_EXPRESSION_ARGS = 8, GM_MAX_ARG_NAME = 15 };

/* An argument has one value, one for each row of D, or one for each column. */
typedef enum gm_arg_kind { GM_SCALAR_ARG, GM_ROW_ARG, GM_COL_ARG, GM_ARG_KINDS } gm_arg_kind;

extern const char *const gm_arg_kind_names[GM_ARG_KINDS];

typedef struct gm_expression_args {
    int count;
    struct gm_expression_arg {
        char name[GM_MAX_ARG_NAME + 1];
        gm_arg_kind kind;
    } items[GM_MAX_EXPRESSION_ARGS];
} gm_expression_args;

typedef struct gm_expression {
    uint64_t hash; /* 0 if there is no expression. A tuning table's problem has this but no text */
    char text[GM_MAX_EXPRESSION + 1]; /* with one space for each run of blanks */
} gm_expression;

gemmill_status gm_expression_parse(const char *text, gm_expression *expression,
                                   gemmill_error *error);

/* Reads "alpha:scalar,g:col,r:row". */
gemmill_status gm_expression_args_parse(const char *text, gm_expression_args *args,
                                        gemmill_error *error);

/* Appends them as that reads them. */
void gm_expression_args_append(const gm_expression_args *args, char *buffer, size_t size);

/* Appends the C++ function `DEVICE float expression(float x, int row, int col, float ARG...)`. A
 * compiler takes the user's text for the first line of a file named "epilogue". */
void gm_expression_define(const char *text, const gm_expression_args *args, gm_text *source);

/* `complaint` begins with a compiler's first error in `source`. If that lies in the user's text,
 * the request is invalid, and this says so. Otherwise it returns GEMMILL_OK. */
gemmill_status gm_expression_blame(const char *compiler, const char *complaint, const char *source,
                                   gemmill_error *error);

#endif
