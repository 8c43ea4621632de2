#include "gen/core/band.h"

#include "gen/core/operation.h"

/* The kernels go where the last wave matters most, and add up to 32. Every band has at least two,
 * because one may need a workspace, and then another must do without. */
// clang-format off
static const gm_band bands[] = {
    /* M                           cell  kernels */
    {{0,    16,            true},  8,    2},
    {{17,   32,            true},  8,    2},
    {{33,   64,            true},  8,    2},
    {{65,   128,           true},  8,    3},
    {{129,  256,           true},  8,    4},
    {{257,  512,           true},  16,   5},
    {{513,  1024,          true},  32,   4},
    {{1025, 2048,          true},  64,   4},
    {{2049, 4096,          true},  64,   3},
    {{4097, GM_MAX_EXTENT, true},  256,  3},
};
// clang-format on

gm_band gm_band_of(int64_t m) {
    const gm_band *band = bands;
    while (band->m.high < gm_min(m, GM_MAX_EXTENT))
        band++;
    return *band;
}

gm_extent gm_cell_of(int64_t m) {
    const int64_t width = gm_band_of(m).cell_width;
    const int64_t top = gm_round_up(gm_max(1, gm_min(m, GM_LARGE_EXTENT)), width);
    return (gm_extent){top == width ? 0 : top - width + 1,
                       top == GM_LARGE_EXTENT ? GM_MAX_EXTENT : top, true};
}

bool gm_has_cells(const gm_problem *problem) {
    const gm_extent *axes = problem->shape.axis;
    return problem->operation->varies_with_m && axes[GM_M].ranged &&
           axes[GM_N].low == axes[GM_N].high && axes[GM_K].low == axes[GM_K].high;
}

void gemmill_band(int64_t m, int64_t *low, int64_t *high) {
    const gm_extent band = gm_band_of(m).m;
    if (low)
        *low = m > 0 ? gm_max(1, band.low) : 0;
    if (high)
        *high = m > 0 ? band.high : 0;
}
