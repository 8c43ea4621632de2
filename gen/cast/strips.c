#include "gen/cast/strips.h"

#include "gen/cast/groups.h"

/* Shorter columns would leave most of a block idle. */
enum { LEAST_ROWS = 512, MOST_SIDE = 2048 };

static bool lies_within(gm_extent extent, int least) {
    return !extent.ranged && extent.high >= least && extent.high <= MOST_SIDE;
}

bool gm_suits_strips(const gm_problem *problem) {
    return gm_cast_grouping_of(problem) == GM_STACKED_CAST && problem->cast.both &&
           lies_within(problem->shape.axis[GM_M], LEAST_ROWS) &&
           lies_within(problem->shape.axis[GM_N], 1);
}

gemmill_status gm_strips_check(const gm_problem *problem, const gm_config *config,
                               const gm_cast_layout *layout, gemmill_error *error) {
    const int rows = (int)problem->shape.axis[GM_M].high;
    const int lanes = config->lanes[GM_M] * config->lanes[GM_N];
    if (layout->tile[GM_M] >= rows && config->each[GM_N] == GM_ROW_CHUNK && config->group == 1)
        return GEMMILL_OK;
    return gm_invalid(error,
                      "in this stack a block holds all %d rows of its columns, a thread holds %d "
                      "columns, and group is 1; try each=8x%d,lanes=%dx1,warps=8x1,group=1",
                      rows, GM_ROW_CHUNK, GM_ROW_CHUNK, lanes);
}

/* Of one row, that a lane holds. */
static int row_chunks(const gm_kernel *kernel) {
    const int64_t lanes = gm_gpu_architecture(&kernel->gpu)->lanes;
    return (int)gm_ceil_div(kernel->problem.shape.axis[GM_N].high, lanes * GM_ROW_CHUNK);
}

static int row_strips(const gm_kernel *kernel, const gm_cast_layout *layout) {
    const int64_t warps = layout->threads / gm_gpu_architecture(&kernel->gpu)->lanes;
    const int warp_rows = kernel->config.each[GM_M] / row_chunks(kernel);
    return (int)gm_ceil_div(kernel->problem.shape.axis[GM_M].high, warps * warp_rows);
}

void gm_strips_compose(const gm_kernel *kernel, const gm_cast_layout *layout,
                       gm_composition *composition) {
    gm_define_number(composition, "STRIP_CHUNKS", row_chunks(kernel));
    gm_define_number(composition, "ROW_STRIPS", row_strips(kernel, layout));
    GM_USE(composition, "cast/kernel/strips");
}

void gm_add_row_strips(const gm_kernel *kernel, const gm_cast_layout *layout, gm_step *step) {
    step->extra_spans = kernel->problem.groups.count * row_strips(kernel, layout);
}
