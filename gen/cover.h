/* The one rule for covering a range of M: the cost model picks a few kernels for each band, and
 * gives each cell the fastest of them. */
#ifndef GM_COVER_H
#define GM_COVER_H

#include "gen/choose.h"
#include "gen/core/band.h"

enum { GM_NO_KERNEL = -1 };

/* Neighbouring cells with one kernel. Parts that are not neighbours may share theirs. */
typedef struct gm_band_part {
    gm_extent m;
    int kernel;
} gm_band_part;

typedef struct gm_band_cover {
    gm_kernel kernels[GM_MAX_BAND_KERNELS]; /* each one's range of M spans all that it serves */
    int kernel_count;
    gm_band_part parts[GM_MAX_BAND_CELLS]; /* ascending, and without gaps */
    int part_count;
    /* The kernel that takes over from those that need a workspace, in a launch that gives none.
     * GM_NO_KERNEL if none needs one, or if every config does. */
    int fallback;
} gm_band_cover;

/* Covers the whole band that holds `m`, whatever part of it the problem asks for, so that an M gets
 * the same kernel in every plan. With a fixed M, and for an operation whose best kernel hardly
 * varies with M, the problem's own extent stands in for the band. */
gemmill_status gm_cover_band(const gm_problem *problem, int64_t m, const gm_gpu *gpu,
                             const gm_pins *pins, gm_band_cover *cover, gemmill_error *error);

/* The part that holds an M of the band. */
const gm_band_part *gm_band_part_for(const gm_band_cover *cover, int64_t m);

#endif
