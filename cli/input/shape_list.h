/* Lists of shapes: presets, models, and files from spreadsheets and keyboards. */
#ifndef GM_SHAPE_LIST_H
#define GM_SHAPE_LIST_H

#include "gen/core/parse.h"
#include "gen/core/problem.h"

enum { GM_MAX_SHAPES = 1000000, GM_MAX_LIST_KEYS = 4 };

/* The groups of one shape. A field is 0 if the list does not give it. */
typedef struct gm_experts {
    int count;
    int top_k;            /* how many of them a token visits */
    const char *grouping; /* a value of that key */
} gm_experts;

/* The composite that an item is a stage of. Zero for any other item. */
typedef struct gm_stage_origin {
    int stage; /* from 1 */
    gm_shape shape;
    gm_experts experts;
} gm_stage_origin;

typedef struct gm_named_shape {
    char *name; /* valid UTF-8, or NULL if the list gives none */
    gm_shape shape;
    gm_experts experts;
    gm_stage_origin origin;
    gm_problem *problem; /* the item's own, in place of the request's; or NULL */
} gm_named_shape;

/* What a list takes of the layers of a preset or a model. */
typedef enum gm_shape_kind {
    GM_GEMMS,         /* MxNxK */
    GM_EXPERT_LAYERS, /* TOKENSxHxI */
    GM_ACTIVATIONS,   /* ROWSxCOLS, from here on */
    GM_WEIGHTS
} gm_shape_kind;

static inline int gm_kind_axes(gm_shape_kind kind) {
    return kind < GM_ACTIVATIONS ? GM_AXES : GM_MATRIX_AXES;
}

/* Starts zeroed, but for the first two. Free it after a failure too. */
typedef struct gm_shape_list {
    gm_shape_kind kind;
    bool ungrouped; /* it is for a problem that has no use for a model's groups */
    gm_named_shape *items;
    size_t count;
    gm_experts first_grouped; /* of the first item that has any */
    struct gm_list_key {      /* what a model says of every problem, such as its activation */
        const char *name;
        gm_value value;
    } keys[GM_MAX_LIST_KEYS];
    int key_count;
} gm_shape_list;

/* A weight of N by K, or one for each expert. */
typedef struct gm_linear {
    const char *name;
    int64_t n, k;
    gm_experts experts;
} gm_linear;

/* Each appends to `list`. `name` is copied, and may be NULL. */
gemmill_status gm_shape_list_add(gm_shape_list *list, const char *name, const gm_shape *shape,
                                 gm_experts experts, gemmill_error *error);
/* Routed experts have a row for each visit of a token. */
gemmill_status gm_shape_list_add_linear(gm_shape_list *list, gm_extent tokens,
                                        const gm_linear *layer, gemmill_error *error);
/* The whole layer of experts that ends in the projection `down`. */
gemmill_status gm_shape_list_add_expert_layer(gm_shape_list *list, const char *name,
                                              gm_extent tokens, const gm_linear *down,
                                              gemmill_error *error);
gemmill_status gm_shape_list_add_preset(gm_shape_list *list, const char *preset,
                                        gemmill_error *error);
/* "-" is standard input. */
gemmill_status gm_shape_list_add_file(gm_shape_list *list, const char *path, gemmill_error *error);

typedef struct gm_model_request {
    const char *path;   /* of config.json, or its folder */
    const char *tokens; /* a list such as "1..128,4096" */
    int tensor_ranks, expert_ranks;
} gm_model_request;

/* Adds the shapes of a model's decoder layers, as one GPU sees them, for each extent of tokens.
 * What they leave out, and which keys took their defaults, goes to `warn`. */
gemmill_status gm_shape_list_add_model(gm_shape_list *list, const gm_model_request *request,
                                       gemmill_warning_handler *warn, void *user,
                                       gemmill_error *error);

void gm_shape_list_set_key(gm_shape_list *list, const char *name, const char *value);

void gm_named_shape_free(gm_named_shape *item);
void gm_shape_list_free(gm_shape_list *list);

#endif
