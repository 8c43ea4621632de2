/* The keys of a problem. A key is one row of gm_keys, from which its parser, its place in the
 * canonical text, its option on the command line and that option's help all come. */
#ifndef GM_KEYS_H
#define GM_KEYS_H

#include "gen/core/parse.h"
#include "gen/core/problem.h"

/* The sets that a key can belong to. An operation names the sets that it takes. */
enum {
    GM_GEMM_KEYS = 1 << 0,
    GM_CAST_KEYS = 1 << 1,
    GM_PACK_KEYS = 1 << 2,
    GM_SPARSE_KEYS = 1 << 3,
    GM_COMPRESS_KEYS = 1 << 4,
    GM_QUANTIZE_KEYS = 1 << 5, /* the keys of a cast that are options of `gemmill quantize` too */
    GM_MOE_KEYS = 1 << 6,
    GM_ROUTE_KEYS = 1 << 7,
    GM_COMBINE_KEYS = 1 << 8,
    GM_ALL_KEYS = -1
};

/* The type of a key's field in gm_problem decides how its value is written. */
typedef enum gm_value_kind {
    GM_FLAG_VALUE,      /* bool: 0 or 1, and an option without an argument */
    GM_INTEGER_VALUE,   /* int or enum: the index of one of `choices`, or else 1 to `limit` */
    GM_MAGNITUDE_VALUE, /* float: a positive number */
    GM_FORMAT_VALUE,    /* the name of a gm_format */
    GM_DTYPE_VALUE,     /* the name of a gm_element: bf16, fp16 or fp32 */
    GM_ARGS_VALUE,      /* gm_expression_args: a list, which runs on to the next key */
    GM_EXPRESSION_VALUE /* gm_expression: it runs to the end of the text, so its key is the last */
} gm_value_kind;

typedef struct gm_key {
    const char *name;
    int sets;
    gm_value_kind kind;
    size_t offset;              /* of its field in gm_problem */
    const char *const *choices; /* may have gaps, which are NULL */
    int limit;                  /* the length of `choices`, or the largest count */
    bool from_zero;             /* a count may be 0 too */
    const char *fallback;       /* its default; without one, the field is zero */
    const char *noun;           /* what a message calls a value, if not the key's name */
    /* The canonical text states a key whose field is not zero, unless this says that it follows
     * from the rest of the problem. */
    bool (*implied)(const gm_problem *problem);
    bool not_in_file_name; /* the names of generated files leave it out */
    const char *option;    /* its name on the command line, if not the key's */
    const char *argument;  /* what --help calls its value */
    const char *help;
} gm_key;

/* In the order of the canonical text, and ended by a row without a name. A key that has different
 * fields in different operations has a row for each, and the first of them has the help. */
enum { GM_MAX_KEYS = 56 };
extern const gm_key gm_keys[];

/* The first row with that name in any of `sets`, or NULL. */
const gm_key *gm_key_find(const char *name, int sets);

static inline const char *gm_key_option(const gm_key *key) {
    return key->option ? key->option : key->name;
}

/* Stores the value that `text` gives in the key's field. */
gemmill_status gm_key_read(const gm_key *key, const char *text, gm_problem *problem,
                           gemmill_error *error);

static inline bool gm_key_takes_commas(const gm_key *key) {
    return key->kind >= GM_ARGS_VALUE;
}

/* The value as the canonical text has it; empty if that leaves the key out. An expression gives
 * '#' and its hash. */
gm_label gm_key_value(const gm_key *key, const gm_problem *problem);

/* What a user gave for each key, not yet parsed. It starts zeroed, and borrows its strings. */
typedef struct gm_settings {
    const char *texts[GM_MAX_KEYS];
    const char *given_scale_name; /* what the user calls `given-scale`, if not that */
} gm_settings;

/* `name` must be a key's. A text is NULL if the key was not given. */
const char *gm_setting(const gm_settings *settings, const char *name);
void gm_set(gm_settings *settings, const char *name, const char *text);

/* Whether the key was given, and not as 0. */
bool gm_asks_for(const gm_settings *settings, const char *name);

#endif
