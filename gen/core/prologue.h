/* What a cast may compute from its inputs before it casts the result, y. */
#ifndef GM_PROLOGUE_H
#define GM_PROLOGUE_H

#include "gen/core/base.h"

typedef enum gm_prologue_kind {
    GM_NO_PROLOGUE,
    GM_LAYERNORM,
    GM_RMSNORM,
    GM_SWIGLU,
    GM_PROLOGUE_KINDS
} gm_prologue_kind;

typedef struct gm_prologue {
    gm_prologue_kind kind;
    float eps;         /* from here to `residual`, zero but for a norm */
    bool weight, bias; /* of each column, after the norm */
    bool residual;     /* added to x before the norm or, backward, to the gradient after it */
    bool row_weight;   /* of each row, after SwiGLU */
    bool keep;         /* y is written */
    bool backward;     /* y is the gradient of x, given dy */
} gm_prologue;

static inline bool gm_is_norm(const gm_prologue *prologue) {
    return prologue->kind == GM_LAYERNORM || prologue->kind == GM_RMSNORM;
}

static inline float gm_default_eps(gm_prologue_kind kind) {
    return kind == GM_LAYERNORM ? 1e-5F : kind == GM_RMSNORM ? 1e-6F : 0;
}

static inline bool gm_has_weight_gradient(const gm_prologue *prologue) {
    return prologue->backward && prologue->weight;
}

static inline bool gm_has_row_weight_gradient(const gm_prologue *prologue) {
    return prologue->backward && prologue->row_weight;
}

/* How many matrices are read for each element of y. */
static inline int gm_prologue_inputs(const gm_prologue *prologue) {
    return 1 + (prologue->kind == GM_SWIGLU) + prologue->residual + prologue->backward;
}

#endif
