/* What the two halves of the Hopper kernel's cost model share: the SMs' side, and memory's. */
#ifndef GM_HOPPER_COST_H
#define GM_HOPPER_COST_H

#include "gen/gemm/hopper/hopper.h"

enum { GM_GPCS = 8, GM_SMS_IN_FULL_GPC = 18, GM_SECTOR_BYTES = 32 };

/* A config at one size. */
typedef struct gm_hopper_work {
    const gm_lowering *gemm;
    const gm_gpu *gpu;
    const gm_config *config;
    const gm_hopper_layout *layout;
    gm_size size;
    int64_t down, across; /* the grid of clusters */
    int64_t resident;     /* clusters in a full wave */
    double weight_rows;   /* that are read, which with groups `size` only approximates */
    double atoms;         /* of one block */
    double filled;        /* the share of its tiles' tokens that is multiplied */
    double x_rows;        /* what X takes of one atom of Y, as rows of that width */
} gm_hopper_work;

/* The longer of two times, and more by up to `interference` where they are close. */
static inline double gm_overlap(double a, double b, double interference) {
    const double longer = gm_larger(a, b);
    const double ratio = longer > 0 ? (a + b - longer) / longer : 0;
    return longer * (1 + interference * ratio * ratio * ratio);
}

/* Microseconds for DRAM and the L2 to serve the whole launch, if all SMs keep asking. */
double gm_hopper_memory_us(const gm_hopper_work *work);

#endif
