/* A layer of a network, and the recipe by which it runs in low precision. */
#ifndef GM_ESTIMATE_LAYER_H
#define GM_ESTIMATE_LAYER_H

#include "gen/core/problem.h"

/* M counts tokens and K their features. N counts the outputs, or a feed-forward's hidden units. */
typedef enum gm_topology { GM_LINEAR, GM_NORM_LINEAR, GM_FEED_FORWARD } gm_topology;

typedef struct gm_layer_kind {
    const char *name;
    gm_topology topology;
    gm_size size; /* the default */
} gm_layer_kind;

/* What a matrix is to a linear layer. */
typedef enum gm_role { GM_AS_ACTIVATION, GM_AS_WEIGHT, GM_AS_GRADIENT, GM_ROLES } gm_role;

/* A scaling recipe. */
typedef struct gm_recipe {
    const char *name;
    const char *formats[GM_ROLES]; /* as on NVIDIA's GPUs */
    bool pow2;
    bool delayed; /* scales come from the largest magnitudes of earlier steps */
    bool wide_weight_gradient;
} gm_recipe;

/* Row number `index` of the table of recipes, or NULL past its end. */
const gm_recipe *gm_recipe_listed(size_t index);

typedef enum gm_mode {
    GM_MODE_FWD_BWD,
    GM_MODE_FWD,
    GM_MODE_CAST, /* this and those after it only cast the layer's input */
    GM_MODE_BLOCKED,
    GM_MODE_BOTH_WAYS,
    GM_MODES
} gm_mode;

extern const char *const gm_mode_names[GM_MODES];

typedef enum gm_estimator { GM_OWN_ESTIMATOR, GM_TORCHAO, GM_ESTIMATORS } gm_estimator;

extern const char *const gm_estimator_names[GM_ESTIMATORS];

/* A layer runs in its recipe, and for reference in bf16. */
typedef enum gm_side { GM_LOWP, GM_REF, GM_SIDES } gm_side;

extern const char *const gm_side_names[GM_SIDES];

/* What goes into a layer, and from GM_PORT_Y on what comes out. */
typedef enum gm_port {
    GM_PORT_X,
    GM_PORT_W1, /* a feed-forward's has the gate's rows, and then the up projection's */
    GM_PORT_W2,
    GM_PORT_GAIN1,
    GM_PORT_GAIN2,
    GM_PORT_DY,
    GM_PORT_Y,
    GM_PORT_DX,
    GM_PORT_Q, /* the layer's first cast, in the modes that stop there */
    GM_PORT_QT,
    GM_PORT_DW1, /* from here on, sums over all the tokens */
    GM_PORT_DW2,
    GM_PORT_DGAIN1,
    GM_PORT_DGAIN2,
    GM_PORTS
} gm_port;

extern const char *const gm_port_names[GM_PORTS];

typedef struct gm_layer {
    const gm_layer_kind *kind;
    const gm_recipe *recipe;
    gm_size size;
    gm_mode mode;
    gm_estimator estimator;
    gm_mx_mode mx;
    bool fuse;
    bool inference; /* forward only, on weights that were cast ahead of time */
    bool sparse;    /* the weights are 2:4 */
} gm_layer;

/* The extents are in the order of gm_axis. */
typedef enum gm_layer_key {
    GM_LAYER_M,
    GM_LAYER_N,
    GM_LAYER_K,
    GM_LAYER_KIND,
    GM_LAYER_RECIPE,
    GM_LAYER_MODE,
    GM_LAYER_ESTIMATOR,
    GM_LAYER_MX,
    GM_LAYER_FUSE,
    GM_LAYER_INFERENCE,
    GM_LAYER_SPARSE,
    GM_LAYER_KEYS
} gm_layer_key;

/* From the text given for each key: NULL for the default, "0" or "1" for a flag. */
gemmill_status gm_layer_read(const char *const texts[GM_LAYER_KEYS], gm_layer *layer,
                             gemmill_error *error);

/* The same from "m=4096,n=4096,k=4096,recipe=rowwise". */
gemmill_status gm_layer_parse(const char *text, gm_layer *layer, gemmill_error *error);

/* Refuses a range, and an extent of 0. */
gemmill_status gm_layer_resize(gm_layer *layer, const gm_shape *shape, gemmill_error *error);

static inline bool gm_layer_only_casts(const gm_layer *layer) {
    return layer->mode >= GM_MODE_CAST;
}

/* The format of a role on NVIDIA's GPUs, or with `fnuz` on AMD's. */
const gm_format *gm_layer_format(const gm_layer *layer, gm_role role, bool fnuz);

/* The layer, the recipe and what differs from the defaults, for people to read. */
gm_label gm_layer_title(const gm_layer *layer);

#endif
