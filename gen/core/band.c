#include "gen/core/band.h"

#include "gen/core/operation.h"

/* The kernels go where the last wave matters most, and add up to 32. A band is wide, so that a tile
 * which suits several M counts once. Each has at least two kernels, because one may need a
 * workspace, and then another must do without. */
static const gm_band bands[] = {
    {{0, 32, true}, 2},
    {{33, 128, true}, 4},
    {{129, 512, true}, 12},
    {{513, GM_MAX_EXTENT, true}, 14},
};

static bool groups_share_m(const gm_problem *problem) {
    return problem->groups.count && problem->groups.grouping == GM_BY_OFFSETS;
}

/* The last wave changes at multiples of a tile's side, so cells must stay narrower than tiles.
 * Where groups share M, what matters is the size of each, and eight cells span a doubling. */
static int64_t cell_width(const gm_problem *problem, int64_t m) {
    if (!groups_share_m(problem))
        return m <= 256 ? 8 : m <= 512 ? 16 : m <= 1024 ? 32 : m <= 4096 ? 64 : 256;
    int64_t width = 8;
    while (16 * width < m)
        width *= 2;
    return width;
}

int64_t gm_large_m(const gm_problem *problem) {
    const int64_t large_group = 2048;
    int64_t m = GM_LARGE_EXTENT;
    while (groups_share_m(problem) && m < large_group * problem->groups.count)
        m *= 2;
    return m;
}

gm_band gm_band_of(int64_t m) {
    const gm_band *band = bands;
    while (band->m.high < gm_min(m, GM_MAX_EXTENT))
        band++;
    return *band;
}

gm_extent gm_cell_of(const gm_problem *problem, int64_t m) {
    const int64_t large = gm_large_m(problem);
    const int64_t width = cell_width(problem, gm_min(m, large));
    const int64_t top = gm_round_up(gm_max(1, gm_min(m, large)), width);
    return (gm_extent){top == width ? 0 : top - width + 1, top == large ? GM_MAX_EXTENT : top,
                       true};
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
