/* The least work that a problem takes, and the least time at the data sheet's peaks. */
#ifndef GM_ROOFLINE_H
#define GM_ROOFLINE_H

#include "gen/core/gpu.h"
#include "gen/core/problem.h"

typedef struct gm_roofline {
    double operations; /* of a GEMM */
    double bytes;      /* each input read once, and the result written once */
    double seconds;
} gm_roofline;

/* The part of a grouped GEMM that its offsets or counts put to use. */
typedef struct gm_load {
    double rows;   /* of D, in all groups */
    double groups; /* that have any; the others' weights are not read */
} gm_load;

/* The mean, if each row goes to a group at random. */
gm_load gm_expected_load(const gm_problem *problem, gm_size size);

/* `load` matters only to a GEMM with groups, and to an expert layer. */
gm_roofline gm_roofline_under(const gm_problem *problem, gm_size size, gm_load load,
                              const gm_gpu *gpu);

static inline gm_roofline gm_roofline_of(const gm_problem *problem, gm_size size,
                                         const gm_gpu *gpu) {
    return gm_roofline_under(problem, size, gm_expected_load(problem, size), gpu);
}

#endif
