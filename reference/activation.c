#include "reference/activation.h"

#include <math.h>

/* No x * cdf(x) below is steeper than this. */
static const double steepest = 1.13;

/* How far a kernel's cdf may lie from the true one. */
static const double erf_tolerance = 0x1p-20, tanh_tolerance = 0x1p-17, sigmoid_tolerance = 0x1p-20;

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static gm_expected times_cdf(gm_expected x, double cdf, double tolerance) {
    return (gm_expected){x.value * cdf, steepest * x.bound + tolerance * (fabs(x.value) + x.bound)};
}

static gm_expected swish(gm_expected x, double alpha) {
    return times_cdf(x, sigmoid(alpha * x.value), sigmoid_tolerance);
}

/* A NaN stays one. What is beyond a limit by more than its error is clamped exactly. */
static gm_expected clamp(gm_expected x, double low, double high) {
    const double excess = x.value < low ? low - x.value : x.value > high ? x.value - high : 0;
    return (gm_expected){x.value < low    ? low
                         : x.value > high ? high
                                          : x.value,
                         isinf(excess) ? 0 : fmax(0, x.bound - excess)};
}

gm_expected gm_activate(gm_activation activation, gm_expected x) {
    const double v = x.value;
    switch (activation) {
    case GM_RELU:
        return clamp(x, 0, INFINITY);
    case GM_GELU:
    case GM_GATED_GELU:
        return times_cdf(x, erfc(-v / M_SQRT2) / 2, erf_tolerance);
    case GM_GELU_TANH:
    case GM_GATED_GELU_TANH:
        return times_cdf(x, sigmoid(sqrt(8 / M_PI) * (v + 0.044715 * v * v * v)), tanh_tolerance);
    case GM_SILU:
    case GM_GATED_SILU:
        return swish(x, 1);
    default:
        return x;
    }
}

gm_expected gm_gate(const gm_fusion *fusion, gm_expected gate, gm_expected up) {
    if (fusion->activation == GM_GATED_CLAMPED) {
        gate = swish(clamp(gate, -INFINITY, fusion->swiglu_limit), fusion->swiglu_alpha);
        up = clamp(up, -fusion->swiglu_limit, fusion->swiglu_limit);
        up.value += fusion->swiglu_beta == GM_BETA_ONE;
    } else {
        gate = gm_activate(fusion->activation, gate);
    }
    const double value = gate.value * up.value;
    const double moved = gate.bound * (fabs(up.value) + up.bound) + fabs(gate.value) * up.bound;
    return (gm_expected){value, moved + ldexp(fabs(value) + moved, -23)};
}
