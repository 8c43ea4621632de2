/* The fixed intervals of M. A plan chooses its kernels for a whole band at once, and gives one of
 * them to each of the band's cells. */
#ifndef GM_BAND_H
#define GM_BAND_H

#include "gen/core/problem.h"

enum {
    GM_MAX_BAND_KERNELS = 16, /* more than any band may have */
    GM_MAX_BAND_CELLS = 112,
    GM_LARGE_EXTENT = 16384 /* stands for any larger one, where a time is predicted or measured */
};

typedef struct gm_band {
    gm_extent m;
    int kernels; /* the most that it may have */
} gm_band;

/* The first band and its first cell begin at 0. The last of each run on to GM_MAX_EXTENT. */
gm_band gm_band_of(int64_t m);
gm_extent gm_cell_of(const gm_problem *problem, int64_t m);

/* The top of the last cell's own sizes. It is beyond GM_LARGE_EXTENT if many groups share M. */
int64_t gm_large_m(const gm_problem *problem);

/* Whether each cell of the problem's M is one size, to be told from the others. */
bool gm_has_cells(const gm_problem *problem);

#endif
