/* A GEMM's result as codes and scales. */
#ifndef GM_OUT_FORMAT_H
#define GM_OUT_FORMAT_H

#include "harness/check.h"
#include "harness/verify.h"

/* Writes the scale that fp8-tensor is given, once the other inputs are there. */
void gm_fill_given_scale(const gm_dataset *dataset);

/* An element of D: its code times its scale. */
double gm_dequantized(const gm_dataset *dataset, int64_t row, int64_t column);

/* Fails unless each element of the sample is within its bound and a code's rounding, under a scale
 * that suits its block. This needs no other kernel. */
gemmill_status gm_verify_codes(const gm_dataset *dataset, const gm_sample *sample,
                               gemmill_error *error);

/* Fails unless every code and scale is the reference's cast of the D of `wide`. */
gemmill_status gm_verify_cast_of(const gm_dataset *dataset, const gm_dataset *wide,
                                 gemmill_error *error);

/* For a trial that the plan has just run. Checks the plan's twin, which has the same config and no
 * out-format, and then that the trial holds the cast of the twin's result. */
gemmill_status gm_check_against_twin(const gemmill_plan *plan, const gm_trial *trial,
                                     gm_check *check, gemmill_error *error);

#endif
