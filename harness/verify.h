/* Verifying a result in host memory against the reference. */
#ifndef GM_VERIFY_H
#define GM_VERIFY_H

#include "harness/dataset.h"
#include "reference/gemm.h"

typedef struct gm_probe {
    int64_t row, column;
    gm_expected expected;
} gm_probe;

/* The elements to compare: all of them if the problem is small, else the four edges and a seeded
 * choice from every tile. That goes for each group. */
typedef struct gm_sample {
    gm_probe *probes; /* the caller frees this */
    int64_t count;
} gm_sample;

/* `tile` is a kernel's along M and N. */
gemmill_status gm_sample_create(gm_sample *sample, const gm_dataset *dataset, const int tile[2],
                                gemmill_error *error);

/* The L2 norm of the errors of the dataset's result, over that of the reference. */
double gm_relative_error(const gm_dataset *dataset, const gm_sample *sample);

/* Fails, and says where, if the guards or the padding of any result were written. */
gemmill_status gm_verify_guards(const gm_dataset *dataset, gemmill_error *error);

/* Fails, and says where, if the result's guards, padding or rows of no group were written, if any
 * other element was not, or if one of the sample is wrong: at all on exact data, or beyond its
 * bound on other data. */
gemmill_status gm_verify_sample(const gm_dataset *dataset, const gm_sample *sample,
                                gemmill_error *error);

#endif
