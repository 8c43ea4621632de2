/* What a GEMM does to its result after the scales and the bias. */
#ifndef GM_FUSION_H
#define GM_FUSION_H

#include "gen/core/expression.h"
#include "gen/core/format.h"

typedef enum gm_activation {
    GM_NO_ACTIVATION,
    GM_RELU,
    GM_GELU,
    GM_GELU_TANH,
    GM_SILU,
    GM_GATED_SILU, /* from here on they are gated */
    GM_GATED_GELU,
    GM_GATED_GELU_TANH,
    GM_GATED_CLAMPED
} gm_activation;

/* What swiglu-clamped adds to up. */
typedef enum gm_swiglu_beta { GM_NO_BETA, GM_BETA_ZERO, GM_BETA_ONE } gm_swiglu_beta;

typedef struct gm_fusion {
    gm_activation activation;
    float swiglu_limit, swiglu_alpha; /* these three are zero but for GM_GATED_CLAMPED */
    gm_swiglu_beta swiglu_beta;
    bool interleaved; /* B has a gate row and its up row in turn, not all gate rows first */
    bool add;
    const gm_format *out_format; /* NULL if D has the output's type */
    gm_expression_args args;
    gm_expression expression;
} gm_fusion;

/* Whether the GEMM does anything after its bias. */
static inline bool gm_is_fused(const gm_fusion *fusion) {
    return fusion->activation || fusion->expression.hash || fusion->add || fusion->out_format;
}

/* Whether B has N/2 gate rows and then N/2 up rows, and D has N/2 columns. */
static inline bool gm_is_gated(const gm_fusion *fusion) {
    return fusion->activation >= GM_GATED_SILU;
}

#endif
