/* Memory's side of the cost model. How far an operand travels depends on where and when the tiles
 * that share it run: an SM's request goes through its GPC to one half of the L2, perhaps on to the
 * other half, and then to DRAM. */
#include "gen/gemm/hopper/cost.h"

enum { BLOCKS_DEALT_TOGETHER = 8 }; /* to one GPC. Clusters are dealt to the GPCs in turn */

static const double dram_efficiency = 0.965;
static const double reread_penalty = 0.276; /* on an operand that both halves of the L2 fetch */
static const double second_reader_penalty =
    0.0175; /* on weights that are not marked as read once */
static const double written_byte_weight = 1.59;
static const double kept_l2_share = 0.304; /* of the L2: what can wait there for the next wave */
static const double drift_per_l2 = 0.002;  /* of persistent blocks, for each L2 full of operands */

static const double crossing_bytes_per_us = 1.57e6;  /* between the halves of the L2 */
static const double strided_cluster_scatter = 0.326; /* of clusters that should meet in a GPC */

static const double l2_bytes_per_us = 9e6;
static const double unmerged_share = 0.365; /* of clusters' requests, wherever they run */
static const double mergeable_share = 0.54; /* of the same, unless they meet in a GPC */

/* Fewer requests merge if rows straddle the L2's lines, and none if they straddle its sectors. */
static const double split_line_requests = 0.499; /* for each row that is loaded */
static const double split_line_share = 0.56;     /* of the requests that aligned rows would take */
static const double split_sector_requests = 1.47;

/* Over the long stream of many groups' weights, DRAM is slower for short runs of many rows. */
static const double short_run_penalty = 0.0196; /* at one atom a k-block or less */
static const double short_packed_run_penalty = 0.0471;
static const double open_rows_penalty = 0.0395; /* at 256 rows an SM */

static const double level_interference = 0.139;

/* The clusters that run at once: a rectangle as tall as a strip, or as several short ones. */
typedef struct wave_shape {
    double strip, tall, wide;
} wave_shape;

static wave_shape wave_shape_of(const gm_hopper_work *work) {
    const double running = (double)gm_min(work->down * work->across, work->resident);
    const double strip = (double)gm_min(work->config->group, work->down);
    const double wide = gm_smaller((double)work->across, gm_larger(1, running / strip));
    return (wave_shape){strip, running / wide, wide};
}

static double operand_bytes(const gm_hopper_work *work, gm_axis axis) {
    const gm_lowering *gemm = work->gemm;
    const int64_t k = work->size.axis[GM_K];
    const int64_t index_bytes = gm_is_sparse(gemm) ? k / 8 : 0;
    return (axis == GM_M ? (double)work->size.axis[GM_M] : work->weight_rows) *
           (double)(axis == GM_M ? gm_code_bytes(gemm->mma, k) : gm_b_bytes(gemm, k) + index_bytes);
}

/* The share of an operand that has left the L2 once so many bytes have passed through it. */
static double evicted(const gm_gpu *gpu, double bytes) {
    const double fills = bytes / (kept_l2_share * gpu->nominal_l2_mib * (1 << 20));
    return fills * fills / (1 + fills * fills);
}

/* From 0 to 1: how widely `readers` clusters, whose indices are `stride` apart, are spread over the
 * GPCs. */
static double scatter(const gm_hopper_layout *layout, double readers, int64_t stride) {
    if (layout->cluster_blocks > 1)
        return 1 - 1 / (1 + (readers - 1) * (stride % GM_GPCS == 0 ? strided_cluster_scatter : 1));
    return 1 -
           1 / gm_smaller(readers, gm_larger(1, readers * (double)stride / BLOCKS_DEALT_TOGETHER));
}

/* The rows of one atom that a block asks of the L2. Blocks of a GPC that load the same rows at
 * about the same time share one request. */
static double requested_rows(const gm_hopper_work *work, double strip) {
    const gm_hopper_layout *layout = work->layout;
    const double x = work->x_rows / layout->cluster_cols;
    const double y = (double)layout->cols / layout->cluster_rows;
    if (layout->cluster_blocks == 1) {
        const double wide =
            gm_smaller((double)work->across, gm_larger(1, BLOCKS_DEALT_TOGETHER / strip));
        return x / wide + y * wide / BLOCKS_DEALT_TOGETHER;
    }
    /* Consecutive clusters go round the inner operand with this period. */
    const double period = strip > 1 ? strip : (double)work->across;
    const double inner = gm_smaller(1, period * layout->cluster_blocks * GM_GPCS / work->gpu->sms);
    const double outer = gm_smaller(1, GM_GPCS / period);
    return unmerged_share * (x + y) +
           mergeable_share * (strip > 1 ? x * inner + y * outer : x * outer + y * inner);
}

static double l2_us(const gm_hopper_work *work, double strip) {
    const gm_hopper_layout *layout = work->layout;
    const int64_t row_bytes = gm_code_bytes(work->gemm->mma, work->size.axis[GM_K]);
    const double loaded =
        work->x_rows / layout->cluster_cols + (double)layout->cols / layout->cluster_rows;
    const double aligned = requested_rows(work, strip);
    const double rows = row_bytes % GM_SECTOR_BYTES ? split_sector_requests * loaded
                        : row_bytes % GM_ATOM_BYTES
                            ? split_line_requests * loaded + split_line_share * aligned
                            : aligned;
    const double blocks = (double)(work->down * work->across) * layout->cluster_blocks;
    return blocks * work->atoms * rows * GM_ATOM_BYTES / l2_bytes_per_us;
}

static double stream_penalty(const gm_hopper_work *work) {
    const int *tile = work->config->tile;
    if (!gm_is_grouped(work->gemm))
        return 0;
    const bool short_runs = gm_b_bytes(work->gemm, tile[GM_K]) <= GM_ATOM_BYTES;
    return short_runs *
               (gm_has_packed_b(work->gemm) ? short_packed_run_penalty : short_run_penalty) +
           open_rows_penalty * tile[GM_N] * work->layout->blocks_per_sm / 256;
}

double gm_hopper_memory_us(const gm_hopper_work *work) {
    const gm_gpu *gpu = work->gpu;
    const gm_hopper_layout *layout = work->layout;
    const wave_shape wave = wave_shape_of(work);
    const double x = operand_bytes(work, layout->row_axis);
    const double y = operand_bytes(work, layout->col_axis);

    /* The next wave needs the same rows of X again, and the next strip all of Y. */
    const double waves_across = (double)work->across / wave.wide;
    const double waves_down = (double)work->down / wave.tall;
    const double wave_bytes = x / waves_down + y / waves_across;
    const double x_read = x * (1 + (waves_across - 1) * evicted(gpu, wave_bytes));
    const double y_read = y * (1 + (waves_down - 1) * evicted(gpu, x / waves_down + y));
    const double scattered = x_read * scatter(layout, wave.wide, (int64_t)wave.strip) +
                             y_read * scatter(layout, wave.tall, wave.strip > 1 ? 1 : work->across);

    /* Persistent blocks drift apart, until they no longer find each other's operands in the L2. */
    const double drift = (work->config->schedule != GM_NON_PERSISTENT) * drift_per_l2 *
                         (waves_down * waves_across - 1) * wave_bytes /
                         (gpu->nominal_l2_mib * (1 << 20));
    const double drifted =
        (x * (double)work->across + y * (double)work->down) * drift / (1 + drift);

    const bool swap = work->config->swap;
    const double shared_weights = (swap ? work->across : work->down) > 1 ? (swap ? x : y) : 0;
    const double written =
        (double)work->size.axis[GM_M] * (double)work->size.axis[GM_N] * work->gemm->out->bytes;
    const double dram_bytes = x_read + y_read + reread_penalty * scattered +
                              second_reader_penalty * shared_weights + drifted +
                              written_byte_weight * written;
    return gm_overlap(
        dram_bytes * (1 + stream_penalty(work)) /
            (1e6 * dram_efficiency * gpu->nominal_terabytes_per_second),
        gm_overlap(scattered / crossing_bytes_per_us, l2_us(work, wave.strip), level_interference),
        level_interference);
}
