/* What a portable kernel fetches, and when, if M is so small that memory sets its pace. */
#include "gen/gemm/portable/portable.h"

enum {
    GAP_BYTES = 4 << 20,    /* what memory can deliver between two kernels */
    SHORT_STREAM = 40 << 20 /* blocks that read more than this end far apart */
};

bool gm_portable_blanks_rows(const gm_lowering *gemm, const gm_config *config,
                             const gm_portable_layout *layout) {
    const gm_extent m = gemm->shape.axis[GM_M];
    if (gm_has_ragged_groups(gemm->problem)) {
        const gm_size most = gm_shape_largest(&gemm->shape);
        return layout->async &&
               gm_mean_group_of(gemm->problem, most, GM_MMA_SIDE).size.axis[GM_M] <=
                   config->tile[GM_M];
    }
    return layout->async && m.high <= config->tile[GM_M] &&
           (m.ranged || m.low < config->tile[GM_M]);
}

/* A kernel that prefetches also lets the next one start late. If some of its blocks have ended by
 * then, and several fit an SM, the next one's crowd there. A reduction between them prevents that.
 */
int gm_portable_prefetched_k_blocks(const gm_lowering *gemm, const gm_gpu *gpu,
                                    const gm_config *config, const gm_portable_layout *layout) {
    const gm_size size = gm_shape_largest(&gemm->shape);
    const int64_t n = size.axis[GM_N];
    if (!layout->architecture->dependent_launch || layout->load_bytes < GM_MAX_ALIGN ||
        gm_dequantizes(gemm) || gm_is_grouped(gemm) || config->schedule == GM_PERSISTENT ||
        n == 0 || size.axis[GM_M] > GM_PORTABLE_FEW_TOKENS ||
        gm_portable_tiles(gemm, config, size) * config->split >
            (int64_t)gpu->sms * layout->blocks_per_sm)
        return 0;
    if (config->split == 1 && layout->blocks_per_sm > 1 &&
        n * gm_b_bytes(gemm, size.axis[GM_K]) > SHORT_STREAM)
        return 0;
    const int64_t k_block_bytes = config->split * n * gm_b_bytes(gemm, config->tile[GM_K]);
    return (int)gm_min(config->stages, gm_max(1, (GAP_BYTES + k_block_bytes / 4) / k_block_bytes));
}
