/* When a Hopper kernel moves its data: the first loads, and the stores of its results. */
#include "gen/gemm/hopper/hopper.h"

enum {
    FEW_TOKENS = 128,
    GAP_BYTES = 2 << 20,    /* what memory can deliver between two kernels */
    SHORT_STREAM = 40 << 20 /* blocks that read more than this end far apart */
};

bool gm_hopper_streams_weights(const gm_lowering *gemm, const gm_config *config) {
    const int span = gm_hopper_span(config, GM_M);
    const gm_mean_group group =
        gm_mean_group_of(gemm->problem, gm_shape_largest(&gemm->shape), span);
    return group.size.axis[GM_M] <= gm_min(FEW_TOKENS, span);
}

/* Groups are not known before the previous kernel has ended.
 * A kernel that prefetches also lets the next one start late. If some of its blocks have ended by
 * then, and two fit an SM, the next one's double up there. */
int gm_hopper_prefetched_k_blocks(const gm_lowering *gemm, const gm_gpu *gpu,
                                  const gm_config *config, const gm_hopper_layout *layout,
                                  gm_size size) {
    const int64_t m = size.axis[GM_M];
    const int64_t n = size.axis[GM_N];
    if (n == 0 || gm_is_grouped(gemm) ||
        gm_hopper_clusters(config, size) > gm_hopper_resident_clusters(gpu, layout) ||
        (layout->blocks_per_sm > 1 && n * gm_b_bytes(gemm, size.axis[GM_K]) > SHORT_STREAM))
        return 0;
    const int k = config->split * config->tile[GM_K];
    const int64_t k_block_bytes = m * gm_code_bytes(gemm->mma, k) + n * gm_b_bytes(gemm, k);
    return (int)gm_min(config->stages, gm_max(1, (GAP_BYTES + k_block_bytes / 4) / k_block_bytes));
}

int gm_hopper_pace(const gm_lowering *gemm, const gm_config *config,
                   const gm_hopper_layout *layout) {
    const int slowest = 4;
    const int64_t k_blocks = gm_ceil_div(gemm->shape.axis[GM_K].high, config->tile[GM_K]);
    return k_blocks >= (int64_t)slowest * layout->held_boxes ? slowest : slowest / 2;
}
