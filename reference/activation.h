/* A GEMM's activations in double precision, and how they carry an error in what they are given. */
#ifndef GM_REFERENCE_ACTIVATION_H
#define GM_REFERENCE_ACTIVATION_H

#include "reference/gemm.h"

/* For one that is not gated, or none. */
gm_expected gm_activate(gm_activation activation, gm_expected x);

gm_expected gm_gate(const gm_fusion *fusion, gm_expected gate, gm_expected up);

#endif
