/* How many tiles a portable kernel has. With groups only the device knows, so the grid has room for
 * the most, and the choice of a kernel goes by the number to expect. */
#include "gen/gemm/portable/portable.h"

gm_step gm_portable_grid(const gm_lowering *gemm, const gm_config *config) {
    gm_step step = {.cluster_blocks = 1,
                    .span = {config->tile[GM_M], config->tile[GM_N]},
                    .splits = config->split};
    gm_group_step(gemm->problem, &step);
    return step;
}

int64_t gm_portable_tiles_of(const gm_config *config, const gm_mean_group *group) {
    return (int64_t)(group->in_use * group->spans + 0.5) *
           gm_ceil_div(group->size.axis[GM_N], config->tile[GM_N]);
}

int64_t gm_portable_tiles(const gm_lowering *gemm, const gm_config *config, gm_size size) {
    const gm_mean_group group = gm_mean_group_of(gemm->problem, size, config->tile[GM_M]);
    return gm_portable_tiles_of(config, &group);
}

/* Routing is uneven, so a ragged group may well have twice the mean. */
gm_size gm_portable_large_group(const gm_lowering *gemm, gm_size size) {
    gm_size large = gm_mean_group_of(gemm->problem, size, GM_MMA_SIDE).size;
    large.axis[GM_M] = gm_min(size.axis[GM_M], 2 * large.axis[GM_M]);
    return large;
}
