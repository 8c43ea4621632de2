/* The rules of a portable config, and how it spends threads, registers and shared memory. */
#include <inttypes.h>

#include "gen/core/search.h"
#include "gen/core/sparsity.h"
#include "gen/gemm/invariance.h"
#include "gen/gemm/portable/portable.h"

enum {
    MMA_BYTES = 32,        /* of K in one matrix instruction */
    PROMOTION_BYTES = 128, /* of K between promotions */
    MIN_ASYNC_BYTES = 4,   /* the least that cp.async moves */
    MAX_ASYNC_STAGES = 8,
    WIDEST_CAST_BLOCK = 128,
    /* An SM of either maker has four partitions, each with 512 registers a lane. */
    PARTITIONS = 4,
    PARTITION_REGISTERS = 512,
    MAX_PARTITION_WARPS = 4 /* more hide no more latency, and would squeeze the compiler */
};

static int power_of_two_within(int value, int least, int most) {
    int power = least;
    while (2 * power <= gm_min(value, most))
        power *= 2;
    return power;
}

/* A residue of K is summed first, so only one depth of tile may leave any. It spans two MMAs, as
 * AMD's lanes take a shallower k-block in another order. */
static int orderly_k(const gm_lowering *gemm, int k) {
    const int least = (int)gm_max(gm_portable_least_k(gemm), 2 * MMA_BYTES / gemm->mma->bytes);
    while (k > least && !gm_always_multiple(gemm->shape.axis[GM_K], k))
        k /= 2;
    return (int)gm_max(k, least);
}

static int count_slices(const gm_config *config) {
    return (int)gm_max(1, config->warps[GM_K]);
}

static gm_label warps_text(const gm_config *config) {
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "%dx%d", config->warps[GM_M], config->warps[GM_N]);
    if (count_slices(config) > 1)
        gm_append(label.text, sizeof label.text, "x%d", count_slices(config));
    return label;
}

static gemmill_status check_shape(const gm_lowering *gemm, const gm_config *config,
                                  gemmill_error *error) {
    const int *warps = config->warps;
    const int64_t count = (int64_t)warps[GM_M] * warps[GM_N] * count_slices(config);
    if (count > GM_PORTABLE_MAX_WARPS || !gm_is_power_of_two((int)count))
        return gm_invalid(
            error, "warps=%s makes %" PRId64 " warps, but a block has 1, 2, 4 or 8; try warps=2x2",
            warps_text(config).text, count);
    for (int axis = GM_M; axis <= GM_N; axis++) {
        const int side = config->tile[axis];
        const int unit = GM_MMA_SIDE * warps[axis];
        if (side % unit != 0 || side > GM_PORTABLE_MAX_SIDE)
            return gm_invalid(error,
                              "a tile's %c is %d, but with warps=%s it must be a multiple of "
                              "%d, up to %d; try %d",
                              "MN"[axis], side, warps_text(config).text, unit, GM_PORTABLE_MAX_SIDE,
                              gm_nearest_multiple(side, unit, GM_PORTABLE_MAX_SIDE));
    }
    const int nearest =
        power_of_two_within(config->tile[GM_K], GM_PORTABLE_MIN_K, GM_PORTABLE_MAX_K);
    if (config->tile[GM_K] != nearest)
        return gm_invalid(error, "a tile's K is %d, but it must be 32, 64, 128 or 256; try %d",
                          config->tile[GM_K], nearest);
    if (nearest < gm_portable_least_k(gemm) && gm_is_sparse(gemm))
        return gm_invalid(
            error, "a tile's K is %d, but with sparse weights it must span %d bytes of A; try %d",
            nearest, GM_PORTABLE_SPARSE_BYTES, gm_portable_least_k(gemm));
    if (nearest < gm_portable_least_k(gemm))
        return gm_invalid(error, "a tile's K is %d, but it must hold whole blocks of %s; try %d",
                          nearest, gemm->a.format->name, gm_portable_least_k(gemm));
    GM_TRY(gm_portable_check_columns(gemm, config, error));
    return gm_check_invariance(gemm, config, orderly_k(gemm, nearest), error);
}

/* A slice is no shorter than a k-block may be, and holds whole MMA Ks. */
static gemmill_status check_slices(const gm_lowering *gemm, const gm_config *config,
                                   const gm_portable_layout *layout, gemmill_error *error) {
    const int least =
        (int)gm_max(gm_portable_least_k(gemm), layout->mma_k_bytes / gemm->mma->bytes);
    if (config->tile[GM_K] / layout->slices >= least)
        return GEMMILL_OK;
    return gm_invalid(error,
                      "warps=%s leaves each warp %d of a tile's K, but it needs %d here; try "
                      "warps=%dx%dx%d",
                      warps_text(config).text, config->tile[GM_K] / layout->slices, least,
                      config->warps[GM_M], config->warps[GM_N], config->tile[GM_K] / least);
}

/* Sparse weights are half of the values, and a bit for each element. */
static int weight_rows(const gm_lowering *gemm, int cols) {
    return gm_is_sparse(gemm) ? cols / 2 + cols / (8 * gemm->b.format->element->bytes) : cols;
}

/* On AMD a lane reads 16 bytes where a k-block is deep enough, which feeds two instructions. A
 * sparse instruction takes as many bytes of the weights as a dense one, so twice as much of K. */
static void plan_loads(const gm_lowering *gemm, const gm_config *config,
                       gm_portable_layout *layout) {
    const bool cuda = layout->architecture->cuda;
    layout->row_bytes = config->tile[GM_K] * gemm->mma->bytes;
    const int y_mma_k_bytes =
        cuda ? MMA_BYTES : (int)gm_min(layout->row_bytes, INT64_C(2) * MMA_BYTES);
    layout->mma_k_bytes = gm_is_sparse(gemm) ? 2 * y_mma_k_bytes : y_mma_k_bytes;
    layout->mma_ks = layout->row_bytes / layout->mma_k_bytes / layout->slices;
    layout->chunk_bytes = GM_MMA_SIDE * y_mma_k_bytes / layout->architecture->lanes;
    const int alignment =
        gm_is_sparse(gemm) ? (int)gm_min(gemm->a.alignment, gemm->b.alignment) : gemm->a.alignment;
    layout->load_bytes = (int)gm_min(alignment, layout->chunk_bytes);
    layout->y_rows = weight_rows(gemm, config->tile[GM_N]);
    layout->chunk_loads = cuda ? layout->chunk_bytes / layout->load_bytes : 1;
    layout->async = cuda && layout->load_bytes >= MIN_ASYNC_BYTES;
    const int pass_rows = layout->threads * layout->chunk_bytes / layout->row_bytes;
    const int b_passes = (int)gm_ceil_div(layout->y_rows, pass_rows);
    layout->weight_passes = gm_dequantizes(gemm) ? b_passes : 0;
    layout->passes =
        (int)gm_ceil_div(config->tile[GM_M], pass_rows) + b_passes - layout->weight_passes;
    layout->stage_bytes = (config->tile[GM_M] + layout->y_rows) * layout->row_bytes;
}

static void plan_accumulators(const gm_lowering *gemm, const gm_config *config,
                              gm_portable_layout *layout) {
    const gm_class class = gemm->mma->class;
    const int out_bytes = gemm->out->bytes;
    layout->widens = class == GM_CLASS_FP8 && layout->architecture->widens_fp8;
    const int span_bytes = class == GM_CLASS_INT8 ? gemm->promoted * GM_INT8_SAFE_K / 2
                           : gemm->promoted || gm_is_tile_scaled(gemm) ? PROMOTION_BYTES
                                                                       : 0;
    layout->promotion_interval = span_bytes / layout->mma_k_bytes;
    /* A run takes whole MMA tiles, and is no more than one store can take. */
    layout->lane_cols = gm_is_sparse(gemm) && layout->architecture->cuda ? 2 : 4;
    const int held_cols = layout->warp_cols / GM_MMA_SIDE * layout->lane_cols;
    const bool stores_fp32 = config->split > 1 || layout->staged_row_bytes;
    const int widest = GM_MAX_ALIGN / (stores_fp32 ? (int)sizeof(float) : out_bytes);
    layout->run = (int)gm_min(held_cols & -held_cols, widest);
    /* If K is split, it is the reduction that stores D, from the widest runs of partial sums. */
    layout->store_cols =
        (int)gm_min(config->split > 1 ? widest : layout->run, gemm->out_alignment / out_bytes);
}

/* In a gated tile, a warp's part must also lie in one half, and B's up rows begin with a part. */
static bool has_one_b_scale(const gm_lowering *gemm, const gm_config *config,
                            const gm_portable_layout *layout) {
    if (gemm->b.format->block_rows % layout->warp_cols != 0)
        return false;
    return layout->halves == 1 ||
           (config->warps[GM_N] > 1 &&
            gm_always_multiple(gemm->shape.axis[GM_N], 2 * layout->warp_cols));
}

/* A group's extents and addresses are not constants, and a persistent block holds two groups'. */
static int group_registers(const gm_lowering *gemm, const gm_config *config,
                           const gm_portable_layout *layout) {
    if (!gm_is_grouped(gemm))
        return 0;
    return config->schedule == GM_NON_PERSISTENT ? 8 : layout->architecture->cuda ? 16 : 64;
}

/* What the compilers want beyond the kernel's arrays. Found by compiling samples of configs until
 * none spilled. */
static int spare_registers(const gm_lowering *gemm, const gm_config *config,
                           const gm_portable_layout *layout) {
    bool ragged = layout->load_bytes < layout->chunk_bytes;
    for (int axis = 0; axis < GM_AXES; axis++)
        ragged |= !gm_always_multiple(gemm->shape.axis[axis], config->tile[axis]);
    /* A persistent kernel holds the next tile's loads while it fetches this one's scales and bias.
     */
    const bool crowded =
        config->schedule == GM_PERSISTENT &&
        (gemm->b.format->scale || gemm->epilogue.has[GM_ON_ACCUMULATOR] || !layout->async);
    /* ptxas runs ahead with the widening, and with products that it adds afterwards. */
    const int unpromoted = layout->promotion_interval ? 0 : layout->architecture->fast_registers;
    const int temporaries = layout->widens ? 32 + 6 * layout->mma_ks + unpromoted : 0;
    /* From tile to tile they keep where each pass lies among sparse weights. */
    const int places = gm_is_sparse(gemm) && config->schedule == GM_PERSISTENT
                           ? 8 + (layout->async ? 1 : 3) * layout->passes
                           : 0;
    /* A sparse main loop has none left over for what the staging needs afterwards. */
    const int staging = gm_is_sparse(gemm) && layout->staged_row_bytes ? 16 : 0;
    return (layout->architecture->cuda ? 32 : 48) + (ragged ? 8 : 0) + (crowded ? 24 : 0) +
           temporaries + places + staging + group_registers(gemm, config, layout);
}

/* Each scale has its address and its values, and the compilers work on all of a k-block's at once.
 */
static int tile_scale_registers(const gm_lowering *gemm, const gm_portable_layout *layout) {
    if (!gm_is_tile_scaled(gemm))
        return 0;
    const int rows = layout->warp_rows * 4 / layout->architecture->lanes;
    const int cols = gemm->b.format->scaling != GM_PER_TILE ? 0
                     : layout->one_b_scale                  ? 1
                                                            : layout->warp_cols / 4;
    return 8 + (3 + 2 * layout->row_bytes / layout->slices / PROMOTION_BYTES) * (rows + cols);
}

/* For the MMA K that is loaded, and the one that is multiplied. */
static int fragment_registers(const gm_lowering *gemm, const gm_portable_layout *layout) {
    const int chunk = layout->chunk_bytes / 4;
    const int down = layout->warp_rows / GM_MMA_SIDE;
    const int across = layout->warp_cols / GM_MMA_SIDE;
    if (!gm_is_sparse(gemm))
        return (down + across) * chunk * (layout->widens ? 4 : 2);
    /* The compilers keep the address of every word of indices in a k-block. */
    const int addresses = across * layout->mma_ks;
    return 2 * (2 * down * chunk + across * (chunk + 1)) + addresses;
}

static int estimate_registers(const gm_lowering *gemm, const gm_config *config,
                              const gm_portable_layout *layout) {
    const gm_architecture *architecture = layout->architecture;
    const int chunk = layout->chunk_bytes / 4;
    const int accumulators = layout->warp_rows * layout->warp_cols / architecture->lanes;
    /* Narrow loads each take a register until they are packed, and narrow copies more addresses. */
    const int fetched =
        layout->async ? 3 * (layout->chunk_loads / 2) : (int)gm_max(chunk, layout->chunk_loads);
    return accumulators * (layout->promotion_interval ? 2 : 1) + fragment_registers(gemm, layout) +
           layout->passes * (2 + fetched) + tile_scale_registers(gemm, layout) +
           (gm_dequantizes(gemm) ? gm_portable_weight_registers(gemm, layout) : 0) +
           spare_registers(gemm, config, layout);
}

/* The least tile that holds a block of fp8-1x128. With rows that are poorly aligned the estimate
 * would refuse even that, though it compiles without spills, and leave a problem no config that
 * needs no workspace. It is also allowed without the out-format, to compare their results. */
static bool is_last_resort(const gm_lowering *gemm, const gm_config *config,
                           const gm_portable_layout *layout) {
    return config->tile[GM_M] == GM_MMA_SIDE && config->warps[GM_N] == GM_PORTABLE_MAX_WARPS &&
           config->tile[GM_N] == layout->result_cols * WIDEST_CAST_BLOCK &&
           config->tile[GM_K] == gm_portable_least_k(gemm) && config->split == 1 &&
           config->schedule == GM_NON_PERSISTENT;
}

gemmill_status gm_portable_lay_out_tile(const gm_lowering *gemm, const gm_gpu *gpu,
                                        const gm_config *config, gm_portable_layout *layout,
                                        gemmill_error *error) {
    GM_TRY(check_shape(gemm, config, error));
    GM_TRY(gm_portable_check_split(gemm, config, error));
    const int *tile = config->tile;
    *layout = (gm_portable_layout){.architecture = gm_gpu_architecture(gpu),
                                   .warps = config->warps[GM_M] * config->warps[GM_N] *
                                            count_slices(config),
                                   .slices = count_slices(config),
                                   .warp_rows = tile[GM_M] / config->warps[GM_M],
                                   .warp_cols = tile[GM_N] / config->warps[GM_N]};
    layout->threads = layout->warps * layout->architecture->lanes;
    plan_loads(gemm, config, layout);
    GM_TRY(check_slices(gemm, config, layout, error));
    gm_portable_plan_staging(gemm, config, layout);
    plan_accumulators(gemm, config, layout);
    layout->one_b_scale = has_one_b_scale(gemm, config, layout);

    /* All slices' accumulators but the first's pass through the stages, then any staged rows. */
    const int64_t slice_bytes =
        (int64_t)sizeof(float) * tile[GM_M] * tile[GM_N] * (layout->slices - 1);
    const int staged_bytes = GM_MMA_SIDE * config->warps[GM_M] * layout->staged_row_bytes;
    const int deepest = layout->async ? MAX_ASYNC_STAGES : 2;
    layout->least_stages = (int)gm_max(
        layout->async ? 2 : 1, gm_ceil_div(gm_max(slice_bytes, staged_bytes), layout->stage_bytes));
    layout->table_bytes = gm_group_table_bytes(gemm->problem);
    layout->most_stages =
        (int)gm_min(deepest, (gpu->shared_kib * 1024 - layout->table_bytes) / layout->stage_bytes);
    if (staged_bytes > gm_max(1, layout->most_stages) * layout->stage_bytes)
        return gm_invalid(error,
                          "a %dx%dx%d tile with warps=%s has too little room in its stages for a "
                          "fused epilogue, which passes %d rows of fp32 through them for each warp "
                          "along M; try %s",
                          tile[GM_M], tile[GM_N], tile[GM_K], warps_text(config).text, GM_MMA_SIDE,
                          config->warps[GM_M] > 1 ? "fewer warps along M"
                                                  : "a tile with a larger K");
    if (layout->least_stages > deepest)
        return gm_invalid(error,
                          "a %dx%dx%d tile with warps=%s has too little room in its stages to add "
                          "up the slices of K; try warps=%dx%d",
                          tile[GM_M], tile[GM_N], tile[GM_K], warps_text(config).text,
                          config->warps[GM_M], config->warps[GM_N]);
    if (layout->most_stages < layout->least_stages)
        return gm_invalid(
            error,
            "a %dx%dx%d tile of %s needs %d KiB of shared memory, but the %s has %d; "
            "try a tile with a smaller K",
            tile[GM_M], tile[GM_N], tile[GM_K], gemm->a.format->name,
            (layout->least_stages * layout->stage_bytes + layout->table_bytes + 1023) / 1024,
            gpu->name, gpu->shared_kib);
    layout->registers = estimate_registers(gemm, config, layout);
    /* Given a whole partition, AMD's compiler moves SMFMAC's accumulators between the two kinds of
     * register at every instruction. With half, it uses one kind. */
    const bool halved = gm_is_sparse(gemm) && !layout->architecture->cuda;
    layout->least_blocks = halved ? 2 * PARTITIONS / layout->warps : 1;
    const int64_t sharers = gm_ceil_div((int64_t)layout->least_blocks * layout->warps, PARTITIONS);
    const int available =
        (int)gm_min(layout->architecture->thread_registers, PARTITION_REGISTERS / sharers);
    layout->last_resort = layout->registers > available && is_last_resort(gemm, config, layout);
    if (layout->last_resort)
        layout->registers = available;
    if (layout->registers > available)
        return gm_invalid(error,
                          "a %dx%dx%d tile with warps=%s needs about %d registers a thread "
                          "here, but %d are available; try a smaller tile%s",
                          tile[GM_M], tile[GM_N], tile[GM_K], warps_text(config).text,
                          layout->registers, available,
                          layout->warps < GM_PORTABLE_MAX_WARPS ? ", or more warps" : "");
    const int64_t partition_warps =
        gm_min(MAX_PARTITION_WARPS, PARTITION_REGISTERS / gm_round_up(layout->registers, 8));
    layout->most_blocks = (int)(PARTITIONS * partition_warps / layout->warps);
    return GEMMILL_OK;
}

gemmill_status gm_portable_lay_out_stages(const gm_gpu *gpu, const gm_config *config,
                                          gm_portable_layout *layout, gemmill_error *error) {
    const int nearest =
        (int)gm_min(layout->most_stages, gm_max(layout->least_stages, config->stages));
    if (config->stages != nearest)
        return gm_invalid(error,
                          "stages=%d: a %dx%dx%d tile that is loaded %s takes from %d to %d stages "
                          "in %d KiB of shared memory; try stages=%d",
                          config->stages, config->tile[GM_M], config->tile[GM_N],
                          config->tile[GM_K], layout->async ? "by cp.async" : "through registers",
                          layout->least_stages, layout->most_stages, gpu->shared_kib, nearest);
    /* Drifting gives up a stage of lookahead if there are four, and more if there are more. */
    const int least_bytes = config->stages * layout->stage_bytes + layout->table_bytes;
    const int with_barriers = least_bytes + config->stages * (int)sizeof(uint64_t);
    layout->drifts = layout->async && !layout->weight_passes && layout->most_blocks == 1 &&
                     config->stages == 4 && config->schedule == GM_NON_PERSISTENT &&
                     with_barriers <= gpu->shared_kib * 1024;
    layout->shared_bytes = layout->drifts ? with_barriers : least_bytes;
    const int reserved = layout->architecture->reserved_bytes;
    const int by_memory = (gpu->shared_kib * 1024 + reserved) / (layout->shared_bytes + reserved);
    layout->blocks_per_sm = (int)gm_min(by_memory, layout->most_blocks);
    return GEMMILL_OK;
}
