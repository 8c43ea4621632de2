/* The cost model of the Hopper kernel. A launch is waves of resident clusters, and a wave takes
 * about the longer of its time in the SMs and its time in memory.
 *
 * benchmarks/cost_model/ fits the constants, here and in cost_memory.c, to kernels that were timed
 * as called, nearly all on an H100. They rank well, but none is a measurement. */
#include "gen/gemm/hopper/cost.h"

static const double cycles_per_us = 1750;

/* Cycles of an SM for one atom. */
static const double fill_cycles_per_row = 0.341; /* of shared memory, while TMA writes it */
static const double copy_cycles_per_row = 1.38;  /* of TMA */
static const double blank_cycles_per_row = 3.01; /* that it fills with zeros, past an edge */
static const double promotion_cycles = 39.9;
static const double promotion_cycles_per_col = 0.82;
static const double overlapped_promotion_share = 0.781; /* that the next chunk does not hide */
static const double tile_scale_cycles = 17.6;           /* for each one that a thread reads */
static const double scale_copy_cycles = 0.591;          /* for each one that the stage holds */
static const double dequantize_cycles = 177; /* of the SM, for an MMA tile of weight-only X */
static const double dequantize_k_block_cycles = 44.5;
static const double dequantize_warp_cycles = 103; /* of the warps that dequantize it */
static const double exposed_wgmma_share = 0.546;  /* that dequantizing does not hide */
static const double packed_cycles = 91;           /* the same four for packed X */
static const double packed_k_block_cycles = 49.6;
static const double packed_warp_cycles = 112;
static const double packed_wgmma_share = 0.562;
static const double lookup_cycles = 124; /* and the two that differ on FP8 tensor cores */
static const double lookup_warp_cycles = 65.4;
static const double packed_scale_share = 0.241; /* of the cost of tile scales, beside packed X */
static const double halves_slowdown = 0.0475; /* of packed X that is promoted in halves, in turn */
static const double index_k_block_cycles = 164; /* to drain the wgmmas and load sparse indices */
static const double second_block_slowdown = 0.0347; /* of one block, when two promote on an SM */
static const double half_width_cycles = 6.94;       /* for a chunk that has half of the columns */
static const double load_latency_cycles = 1430;

/* A long launch runs into the power limit. Then the clock falls with every SM that works, and with
 * every row that is loaded from the L2, or read from shared memory. A sweep runs cooler than a
 * model does, so the cost of a load is set by hand. */
static const double warming_operations = 1.78e11;
static const double hot_slowdown = 0.247;
static const double hot_cycles_per_load = 0.3;
static const double hot_cycles_per_read = 0.037;

/* Cycles of an SM for one tile. */
static const double store_cycles_per_byte = 0.0412;
static const double store_cycles_per_line = 0.256;
static const double store_cycles_per_box = 65.1;
static const double direct_store_cycles_per_value = 0.0957;
static const double split_sector_penalty = 0.321; /* on storing a tile that ends within a sector */
static const double reduce_cycles_per_value = 0.101;
static const double reduce_cycles_per_split = 121;
static const double held_store_share = 0.671; /* when boxes wait in registers */
static const double ping_pong_store_share = 0.289;
static const double new_block_cycles = 2820;

/* Memory is slower for few SMs. It serves all alike, so those with two blocks end late, unless
 * nearly all have two. */
static const double idle_sm_penalty = 0.08;
static const double uneven_sm_penalty = 0.11;
static const double odd_width_penalty = 0.0209; /* on a swapped tile of 8, 24, 40, ... columns */
static const double packed_doubling_penalty =
    0.04;                                      /* an SM may get two blocks while one has none */
static const double smallest_gpc_share = 0.85; /* of the mean */

/* Groups. */
static const double group_cycles_per_tile = 200; /* to find it, and for a slice to hand over */
static const double group_cycles_per_slice = 100;
static const double dequantizing_narrowing_share = 0.8; /* of the work past a group's end, saved */
static const double promoted_narrowing_share = 0.6;
static const double third_promoter_slowdown = 0.09; /* of a third warpgroup, on packed X */
static const double second_span_reread = 0.16; /* of the weights of a group that overflows a tile */

/* Once for each launch. */
static const double launch_us = 2.17;
static const double launch_us_per_stage = 0.0272;
static const double prefetch_us = 0.13;         /* gained */
static const double last_k_block_share = 0.544; /* of a k-block's time, when no load overlaps it */

static const double sm_interference = 0.229;
static const double memory_interference = 0.149;

/* From 0 to 1: how far the power limit sets the clock. */
static double heat(const gm_hopper_work *work) {
    const int64_t *size = work->size.axis;
    const double operations =
        2.0 * (double)size[GM_M] * (double)size[GM_N] * (double)size[GM_K] * work->gemm->mma->bytes;
    return operations / (operations + warming_operations);
}

/* What one block's loads of an atom reach past the end of one side. Over few waves the worst block
 * decides, and over many the mean. */
static double blank_rows(const gm_hopper_work *work, gm_axis axis, bool pulled_in) {
    const gm_config *config = work->config;
    const int64_t extent = work->size.axis[axis];
    const int tile = config->tile[axis];
    const int sharers = config->cluster[axis == GM_M ? GM_N : GM_M];
    if (gm_is_grouped(work->gemm)) /* past a group lies the next */
        return 0;
    if (axis == GM_M && extent <= tile / sharers) /* the box ends with A */
        return sharers > 1 ? (double)extent : 0;
    const int64_t covered =
        pulled_in ? gm_max(extent, tile) : gm_round_up(extent, gm_hopper_span(config, axis));
    if (work->down * work->across <= 2 * work->gpu->sms / work->layout->cluster_blocks)
        return (double)gm_min(covered - extent, tile / sharers);
    return (double)(covered - extent) / (double)(gm_ceil_div(extent, tile) * sharers);
}

static double chunk_promotion_cycles(const gm_hopper_layout *layout, double cols) {
    const double scales = layout->y_grain ? cols / (double)gm_max(4, layout->y_grain) : 0;
    const double cycles =
        promotion_cycles + promotion_cycles_per_col * cols +
        tile_scale_cycles * scales * (layout->dequantizes ? packed_scale_share : 1);
    if (layout->index_words)
        return cycles * layout->x_atoms / layout->atoms;
    return layout->overlaps_chunks ? overlapped_promotion_share * cycles : cycles;
}

/* Cycles for one atom of one block. */
typedef struct atom {
    double busy;  /* of the SM's busiest unit, which its blocks share */
    double chain; /* of what must happen in turn, which another block can fill */
} atom;

/* What dequantizing one MMA tile adds to an atom whose wgmmas take `wgmmas` cycles. */
static atom dequantizing_of(const gm_hopper_work *work, double wgmmas) {
    const int atoms = work->layout->atoms / work->layout->slices;
    if (!work->layout->dequantizes)
        return (atom){0, 0};
    if (!gm_has_packed_b(work->gemm))
        return (atom){dequantize_cycles + dequantize_k_block_cycles / atoms +
                          exposed_wgmma_share * wgmmas,
                      dequantize_warp_cycles};
    const bool looks_up = gm_is_fp8(work->gemm->mma);
    const double each_k_block = packed_k_block_cycles / atoms;
    return (atom){(looks_up ? lookup_cycles : packed_cycles) + each_k_block +
                      packed_wgmma_share * wgmmas,
                  (looks_up ? lookup_warp_cycles : packed_warp_cycles) + each_k_block};
}

static atom atom_of(const gm_hopper_work *work) {
    const gm_hopper_layout *layout = work->layout;
    /* An atom of wgmmas is bound by the tensor cores, or by reading a row of operand a cycle. */
    const double mma_tiles = (double)layout->rows / GM_WGMMA_ROWS;
    const double chunks = mma_tiles * layout->cols / layout->mma_cols;
    const double density = layout->index_words ? 0.5 : 1;
    const double x_read =
        gm_has_packed_b(work->gemm) ? work->x_rows / chunks : density * GM_WGMMA_ROWS;
    const double cols = layout->mma_cols * (work->config->swap ? work->filled : 1);
    const double busy_chunks = chunks * (work->config->swap ? 1 : work->filled);
    const double rows_read = x_read + cols;
    const double chunk = gm_larger(2 * density * cols, rows_read);
    const double rows = work->x_rows + layout->cols;
    const double multiplying =
        gm_larger(busy_chunks * chunk, busy_chunks * rows_read + fill_cycles_per_row * rows) +
        (layout->mma_cols < layout->cols) * chunks * half_width_cycles;
    const atom dequantizing = dequantizing_of(work, chunks * chunk / mma_tiles);
    const double blanks = blank_rows(work, layout->row_axis, layout->pulls_rows_in) +
                          blank_rows(work, layout->col_axis, layout->pulls_cols_in);
    const int scales =
        layout->x_grain ? layout->rows / layout->x_grain + layout->cols / layout->y_grain : 0;
    const double loaded =
        work->x_rows / layout->cluster_cols + (double)layout->cols / layout->cluster_rows;
    const double copying = copy_cycles_per_row * rows + blank_cycles_per_row * blanks;
    const double throttling =
        heat(work) * (hot_cycles_per_load * loaded + hot_cycles_per_read * busy_chunks * rows_read);

    /* One warpgroup does its chunks in turn, and the pipeline must cover the latency of a load. */
    const double promotion = layout->promote ? chunk_promotion_cycles(layout, cols) : 0;
    const double in_turn = (chunks * (chunk + promotion) + mma_tiles * dequantizing.chain) /
                               (layout->consumers * layout->slices) +
                           (layout->index_words > 0) * index_k_block_cycles / layout->atoms;
    return (atom){gm_larger(gm_larger(multiplying, mma_tiles * dequantizing.busy), copying) +
                      scale_copy_cycles * scales + throttling,
                  gm_larger(in_turn, load_latency_cycles / ((layout->stages - 1) * layout->atoms))};
}

static double atom_us(const gm_hopper_work *work, atom cycles, int64_t blocks_on_sm) {
    const gm_hopper_layout *layout = work->layout;
    const double clashes = layout->promote * second_block_slowdown * (double)(blocks_on_sm - 1);
    const bool halves =
        layout->dequantizes && layout->mma_cols < layout->cols && !layout->overlaps_chunks;
    const bool third_promoter =
        layout->width_count > 1 && layout->dequantizes && layout->promote && layout->consumers == 3;
    return (1 + halves * halves_slowdown + third_promoter * third_promoter_slowdown) *
           gm_overlap(((double)blocks_on_sm + clashes) * cycles.busy, cycles.chain,
                      sm_interference) /
           cycles_per_us;
}

/* Clusters are dealt evenly to GPCs of unequal size, so the smallest may double up. */
static int64_t blocks_on_busiest_sm(const gm_hopper_work *work, int64_t clusters) {
    const gm_hopper_layout *layout = work->layout;
    const int64_t gpcs = gm_ceil_div(work->gpu->sms, GM_SMS_IN_FULL_GPC);
    const int64_t dealt = gm_ceil_div(clusters, gpcs) * layout->cluster_blocks;
    if (layout->cluster_blocks > 2 && (double)(dealt * gpcs) > smallest_gpc_share * work->gpu->sms)
        return layout->blocks_per_sm;
    return gm_ceil_div(clusters * layout->blocks_per_sm, work->resident);
}

/* `memory_us` is that of one cluster. */
static double wave_us(const gm_hopper_work *work, int64_t clusters, atom cycles, double memory_us) {
    const int sms = work->gpu->sms;
    const double occupancy = (double)gm_min(clusters * work->layout->cluster_blocks, sms) / sms;
    const int64_t busiest = blocks_on_busiest_sm(work, clusters);
    const double uneven = (double)(busiest - 1) * (1 - (double)clusters / (double)work->resident);
    const bool odd = work->config->swap && work->layout->cols % 16 != 0;
    const double penalty =
        idle_sm_penalty * (1 - occupancy) + uneven_sm_penalty * uneven + odd_width_penalty * odd;
    const bool may_double = gm_has_packed_b(work->gemm) && busiest < work->layout->blocks_per_sm;
    const double computing =
        work->atoms * atom_us(work, cycles, busiest) * (1 + hot_slowdown * heat(work) * occupancy);
    return (1 + may_double * packed_doubling_penalty) *
           gm_overlap(computing, (double)clusters * memory_us * (1 + penalty), memory_interference);
}

static double store_cycles(const gm_hopper_work *work) {
    const gm_hopper_layout *layout = work->layout;
    const int bytes = work->gemm->out->bytes;
    const double stored =
        (double)layout->rows * layout->boxes * layout->box_cols / layout->mma_tiles;
    const double cycles = layout->staged
                              ? stored * (store_cycles_per_byte * bytes +
                                          store_cycles_per_line / layout->line_elements) +
                                    store_cycles_per_box * layout->boxes
                              : direct_store_cycles_per_value * layout->rows * layout->cols /
                                    (1 + gm_gates(work->gemm));
    const bool splits_sectors =
        !work->config->swap && layout->result_cols * bytes % GM_SECTOR_BYTES != 0;
    return cycles * (1 + splits_sectors * split_sector_penalty);
}

/* These are set from counts of instructions and a few timings, and are not fitted. */
static double fusion_cycles(const gm_hopper_work *work) {
    const gm_hopper_layout *layout = work->layout;
    const gm_fusion *fusion = &work->gemm->problem->fusion;
    const double activate = 0.08, transpose = 0.07, round_trip = 150, cast_line = 28,
                 amax_exchange = 400, read_boxed = 0.03, read_late = 0.25;
    const double values = (double)layout->rows * layout->cols;
    const double results = values / (1 + gm_gates(work->gemm));
    double cycles = results * activate * (fusion->activation > GM_RELU);
    cycles +=
        layout->shares_amax * amax_exchange *
        (layout->transposed_lines ? (double)gm_ceil_div(layout->cols, layout->transposed_lines)
                                  : 1);
    if (layout->transposed_lines)
        cycles += transpose * values + (fusion->out_format ? cast_line * layout->cols : 0) +
                  round_trip * (double)gm_ceil_div(layout->cols, layout->transposed_lines);
    if (fusion->add && !layout->loads_c_early)
        cycles += results * (layout->c_stage_boxes ? read_boxed : read_late);
    return cycles;
}

static double epilogue_us(const gm_hopper_work *work) {
    const int split = work->config->split;
    const double reducing = reduce_cycles_per_value * work->layout->rows * work->layout->cols +
                            reduce_cycles_per_split * split;
    return (store_cycles(work) + fusion_cycles(work) + (split > 1 ? reducing : 0)) / cycles_per_us;
}

static double exposed_store_share(const gm_config *config, const gm_hopper_layout *layout) {
    if (config->schedule == GM_PING_PONG)
        return ping_pong_store_share;
    return layout->held_boxes && config->schedule == GM_PERSISTENT ? held_store_share : 1;
}

/* Of so many clusters, without the last epilogue. */
static double waves_us(const gm_hopper_work *work, int64_t clusters, atom cycles,
                       double memory_us) {
    const gm_hopper_layout *layout = work->layout;
    const int64_t full_waves = (clusters - 1) / work->resident;
    const double last = wave_us(work, clusters - full_waves * work->resident, cycles, memory_us);
    if (full_waves == 0)
        return last;
    const double finding = group_cycles_per_tile + group_cycles_per_slice * (layout->slices - 1);
    const double starting = (work->config->schedule == GM_NON_PERSISTENT) * new_block_cycles +
                            gm_is_grouped(work->gemm) * finding;
    const double between =
        epilogue_us(work) * layout->blocks_per_sm * exposed_store_share(work->config, layout) +
        starting / cycles_per_us;
    return (double)full_waves * (wave_us(work, work->resident, cycles, memory_us) + between) + last;
}

/* From the launch until the first k-block has landed. */
static double start_us(const gm_hopper_work *work) {
    const gm_hopper_layout *layout = work->layout;
    const bool prefetches =
        gm_hopper_prefetched_k_blocks(work->gemm, work->gpu, work->config, layout, work->size) > 0;
    return launch_us + launch_us_per_stage * layout->stages - prefetches * prefetch_us;
}

/* `group` is the mean one, in spans of this config. */
static gm_size equivalent_size(const gm_lowering *gemm, const gm_config *config,
                               const gm_mean_group *group) {
    const int64_t *size = group->size.axis;
    if (!gm_is_grouped(gemm))
        return group->size;
    const int token_span = gm_hopper_span(config, GM_M), weight_span = gm_hopper_span(config, GM_N);
    const int64_t spans = gm_max(1, (int64_t)(group->spans + 0.5));
    const double tiles =
        group->in_use * group->spans * (double)gm_ceil_div(size[GM_N], weight_span);
    const int64_t rows =
        gm_max((spans - 1) * token_span + 1, gm_min(spans * token_span, size[GM_M]));
    return (gm_size){
        {rows, weight_span * gm_max(1, (int64_t)(tiles / (double)spans + 0.5)), size[GM_K]}};
}

gm_size gm_hopper_equivalent_size(const gm_lowering *gemm, const gm_config *config, gm_size size) {
    const gm_mean_group group = gm_mean_group_of(gemm->problem, size, gm_hopper_span(config, GM_M));
    return equivalent_size(gemm, config, &group);
}

/* Real routing is uneven, so a group overflows its tile more often than chance would have it. */
static double weight_reads(const gm_problem *problem, gm_size size, int span) {
    if (!gm_has_ragged_groups(problem))
        return 1;
    const double spans = gm_mean_group_of(problem, size, span * 4 / 5).spans;
    return 1 + second_span_reread * gm_smaller(1, spans - 1);
}

/* A group's last tile is multiplied up to the next of the kernel's widths. A loop that only
 * multiplies gains too little from that to pay for a taller tile. */
static double filled_share(const gm_config *config, const gm_hopper_layout *layout,
                           const gm_mean_group *group) {
    const int *widths = layout->widths, last = layout->width_count - 1;
    if (last == 0)
        return 1;
    const double step = (double)(widths[0] - widths[last]) / last;
    const double used = gm_larger(widths[last], (double)group->size.axis[GM_M] + step / 2);
    const double spare = 1 - gm_smaller(1, used / (group->spans * gm_hopper_span(config, GM_M)));
    return 1 - spare * (layout->dequantizes ? dequantizing_narrowing_share
                                            : layout->promote * promoted_narrowing_share);
}

double gm_hopper_predict(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                         const gm_hopper_layout *layout, gm_size given) {
    const int span = gm_hopper_span(config, GM_M);
    const gm_mean_group group = gm_mean_group_of(gemm->problem, given, span);
    const gm_size size = equivalent_size(gemm, config, &group);
    const double weight_rows =
        (double)given.axis[GM_N] * group.in_use * weight_reads(gemm->problem, given, span);
    const int64_t k_blocks =
        gm_ceil_div(gm_ceil_div(size.axis[GM_K], config->tile[GM_K]), config->split);
    const int x_bytes =
        layout->rows * layout->x_atoms * layout->x_swizzle_bytes + layout->index_bytes;
    const gm_hopper_work work = {gemm,
                                 gpu,
                                 config,
                                 layout,
                                 size,
                                 .down = gm_hopper_clusters_along(config, size, layout->row_axis),
                                 .across = gm_hopper_clusters_along(config, size, layout->col_axis),
                                 .resident = gm_hopper_resident_clusters(gpu, layout),
                                 .weight_rows = weight_rows,
                                 .atoms = (double)(k_blocks * layout->atoms),
                                 .filled = filled_share(config, layout, &group),
                                 .x_rows = (double)x_bytes / (layout->atoms * GM_ATOM_BYTES)};
    const int64_t clusters = work.down * work.across;
    const atom cycles = atom_of(&work);
    const double memory_us = gm_hopper_memory_us(&work) / (double)clusters;
    const double ends = start_us(&work) + epilogue_us(&work) +
                        last_k_block_share * layout->atoms * atom_us(&work, cycles, 1);
    return ends + waves_us(&work, clusters, cycles, memory_us);
}
