/* The cost model of the portable kernel. Its constants were set from bf16 on an H100 at its power
 * cap; other GPUs differ only by their data sheets. Those of a small M and of split-K are
 * estimates, checked against timings on an H200. */
#include "gen/gemm/portable/portable.h"

/* In microseconds, and bytes a microsecond for one SM. */
static const double launch_time = 2;
static const double memory_latency = 0.6;
static const double barrier_time = 0.07;
static const double drifting_share = 0.6; /* of that, if warps may drift */
static const double issue_time = 0.006;
static const double dequantize_rate = 4.08e4; /* in elements */
static const double shared_rate = 2.18e5;
static const double fetch_rate = 1.09e5;
static const double store_rate = 2.04e4;
static const double mma_k_time = 0.02; /* the least: a warp's MMA Ks depend on one another */
static const double blank_share = 0.5; /* of a fetch, that a row of zeros costs */

/* SMs that idle in the last wave leave their power to the others, which wins back this much. */
static const double idle_refund = 0.25;

/* Of a faster resource's time, what a slower one that works beside it does not hide. */
static const double exposed_share = 0.12;
static const double exposed_reading_share = 0.06; /* the same between memory and the SMs */
static const double lone_warp_slowdown = 1.15;    /* if a partition has no second warp */

/* Memory. */
static const double dram_efficiency = 0.96;
static const double idle_stages = 1.5;     /* of a pipeline, that have no load in flight */
static const double l2_rate = 5.44e4;      /* for each SM, when all of them read */
static const double queueing_share = 0.15; /* of the latency, that bytes in flight never hide */
static const double idle_sm_penalty = 0.1; /* on reading, if all SMs were idle */
static const double short_row_bytes = 8;   /* what each row of a k-block costs beyond its own */

/* What nothing hides if all blocks run at once. */
static const double last_k_block_share = 0.5; /* of its time, after the last load has landed */
static const double slice_time = 0.1;
static const double late_start_time = 0.5; /* if the SMs have no room for the next kernel */
static const double prefetch_time = 0.9;   /* gained */

/* For a block to read the offsets or counts of the groups, and to find its tile. */
static const double table_time = 0.9;

/* The kernel that adds the ranges of K. */
static const double reduce_time = 1.5;
static const double serial_reduce_time = 1.5; /* more, without programmatic dependent launch */
static const double reduce_rate = 2.5e4;

/* A config at one size. */
typedef struct model {
    const gm_lowering *gemm;
    const gm_gpu *gpu;
    const gm_config *config;
    const gm_portable_layout *layout;
    double rows;       /* of a tile, that are fetched and stored */
    double k_blocks;   /* of the longest range */
    double dram_bytes; /* of one block: its share of the operands, each read once */
    bool only_wave;
} model;

/* Of resources that work side by side: the slower decides, but the overlap is never perfect. */
static double overlapped_by(double exposed, double a, double b) {
    return gm_larger(a, b) + exposed * (a + b - gm_larger(a, b));
}

static double overlapped(double a, double b) {
    return overlapped_by(exposed_share, a, b);
}

/* The k-blocks that a block has in flight. */
static double lookahead(const model *self) {
    if (!self->layout->async || self->layout->weight_passes)
        return 1;
    return self->layout->drifts ? self->config->stages / 2.0 : self->config->stages - idle_stages;
}

/* What a block reads from the L2 in a k-block. */
static double fetched_bytes(const model *self) {
    const gm_portable_layout *layout = self->layout;
    return self->rows * layout->row_bytes +
           (gm_dequantizes(self->gemm) ? (double)(self->config->tile[GM_N] *
                                                  gm_b_bytes(self->gemm, self->config->tile[GM_K]))
                                       : layout->y_rows * layout->row_bytes);
}

/* For one k-block of each of `blocks` blocks that share an SM, if their operands were at hand. */
static double k_block_time(const model *self, double blocks) {
    const gm_lowering *gemm = self->gemm;
    const gm_gpu *gpu = self->gpu;
    const gm_config *config = self->config;
    const gm_portable_layout *layout = self->layout;
    const double rate = 1e-6 * gm_gpu_peak(gpu, gemm->mma) / gpu->sms *
                        layout->architecture->warp_mma_share *
                        (gm_is_sparse(gemm) && !layout->widens ? 2 : 1);
    /* Each of four partitions needs a warp, and a second to cover that one's stalls. */
    const double warps = blocks * layout->warps;
    const double starvation = gm_larger(1, 4 / warps) * (warps < 8 ? lone_warp_slowdown : 1);
    const double multiplying =
        2.0 * config->tile[GM_M] * config->tile[GM_N] * config->tile[GM_K] / rate * starvation;
    const int warp_stage_rows = layout->warp_rows + layout->y_rows / config->warps[GM_N];
    const int warp_bytes = warp_stage_rows * layout->row_bytes / layout->slices;
    const double read = (double)layout->warps * warp_bytes;
    const double sharing = (read + layout->stage_bytes) / shared_rate;
    /* Rows shorter than a cache line, and narrow loads, waste requests. */
    const double blank_bytes = (config->tile[GM_M] - self->rows) * layout->row_bytes;
    const double fetching = (layout->stage_bytes - (1 - blank_share) * blank_bytes) / fetch_rate *
                            gm_larger(1, layout->chunk_loads / 2.0) *
                            gm_larger(1, 0.5 + 64.0 / layout->row_bytes);
    const double dequantizing = gm_dequantizes(gemm) ? config->tile[GM_N] * config->tile[GM_K] /
                                                           dequantize_rate * starvation
                                                     : 0;
    const double busy =
        blocks * overlapped(overlapped(multiplying, dequantizing), overlapped(sharing, fetching));
    /* However idle the SM, a warp issues its own loads one after another. */
    const int loads = 2 * layout->weight_passes + layout->passes * layout->chunk_loads +
                      warp_bytes / (layout->architecture->lanes * layout->chunk_bytes);
    const double barriers = config->stages == 1 ? 3 : layout->drifts ? drifting_share : 1;
    const double alone = loads * issue_time + layout->mma_ks * mma_k_time;
    return gm_larger(busy, alone) + barriers * barrier_time / blocks;
}

/* For a tile to pass through shared memory, 16 rows of each warp at a time, and on to D. */
static double staging_time(const model *self) {
    const gm_portable_layout *layout = self->layout;
    const gm_fusion *fusion = &self->gemm->problem->fusion;
    const int out_bytes = self->gemm->out->bytes;
    const int bytes = (fusion->out_format ? 1 : out_bytes) + fusion->add * out_bytes;
    return 2.0 * layout->warp_rows / GM_MMA_SIDE * barrier_time +
           2.0 * self->config->tile[GM_M] * layout->staged_row_bytes / shared_rate +
           self->rows * self->config->tile[GM_N] / layout->result_cols * bytes / store_rate;
}

/* For a block to add up its slices, and to store its tile. */
static double finishing_time(const model *self) {
    const gm_config *config = self->config;
    const gm_portable_layout *layout = self->layout;
    const double passed = 4.0 * config->tile[GM_M] * config->tile[GM_N] * (layout->slices - 1);
    const double bytes = config->split > 1
                             ? 16.0 / layout->run
                             : gm_larger(self->gemm->out->bytes, 16.0 / layout->store_cols);
    return (layout->slices > 1 ? slice_time + 2 * passed / shared_rate : 0) +
           (layout->staged_row_bytes ? staging_time(self)
                                     : self->rows * config->tile[GM_N] * bytes / store_rate);
}

/* For memory and the L2 to feed that many blocks. The fewer bytes are in flight, the further memory
 * stays from its peak. */
static double reading_time(const model *self, double blocks) {
    const gm_gpu *gpu = self->gpu;
    const double idle = gm_larger(0, 1 - blocks / gpu->sms);
    const double waste = 1 + short_row_bytes / self->layout->row_bytes + idle_sm_penalty * idle;
    const double dram = blocks * self->dram_bytes * waste /
                        (dram_efficiency * 1e6 * gpu->nominal_terabytes_per_second);
    const double l2 = blocks * self->k_blocks * fetched_bytes(self) / (l2_rate * gpu->sms);
    return gm_larger(dram + queueing_share * self->k_blocks * memory_latency / lookahead(self), l2);
}

/* For `blocks` blocks that run at once. */
static double wave_time(const model *self, int64_t blocks, double pace) {
    const double sharing = (double)gm_ceil_div(blocks, self->gpu->sms);
    const double step = k_block_time(self, sharing);
    const double looping = self->k_blocks * overlapped(step, memory_latency / lookahead(self));
    const double reading = reading_time(self, (double)blocks);
    const double tail = self->only_wave ? last_k_block_share * step : 0;
    /* A block's start and finish hide behind its neighbours' k-blocks, once they drift apart. */
    const double ends = self->only_wave ? memory_latency + sharing * finishing_time(self)
                                        : pace * (memory_latency + finishing_time(self)) / sharing;
    return overlapped_by(exposed_reading_share, pace * looping, reading + tail) + ends;
}

/* What depends on the kernels before and after, under programmatic dependent launch. */
static double handover_time(const model *self, int64_t busiest) {
    if (!self->layout->architecture->dependent_launch)
        return 0;
    const bool crowded = self->config->split == 1 && 2 * busiest > self->layout->blocks_per_sm;
    const bool prefetches =
        gm_portable_prefetched_k_blocks(self->gemm, self->gpu, self->config, self->layout) > 0;
    return crowded * late_start_time - prefetches * prefetch_time;
}

static double reduction_time(const model *self, gm_size size) {
    if (self->config->split == 1)
        return 0;
    const double bytes = (double)size.axis[GM_M] * (double)size.axis[GM_N] *
                         (4 * self->config->split + self->gemm->out->bytes);
    return reduce_time + !self->layout->architecture->dependent_launch * serial_reduce_time +
           bytes / (reduce_rate * self->gpu->sms);
}

/* Every block of the grid makes the table of groups, even one that then finds no tile. */
static double lookup_time(const model *self, gm_size size) {
    if (!self->layout->table_bytes)
        return 0;
    if (self->config->schedule == GM_PERSISTENT)
        return table_time;
    const gm_step grid = gm_portable_grid(self->gemm, self->config);
    const double resident = (double)self->gpu->sms * self->layout->blocks_per_sm;
    return table_time * gm_larger(1, (double)gm_step_spans(&grid, size) / resident);
}

double gm_portable_predict(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                           const gm_portable_layout *layout, gm_size size) {
    const gm_mean_group group = gm_mean_group_of(gemm->problem, size, config->tile[GM_M]);
    const int64_t m = group.size.axis[GM_M];
    const int64_t k = group.size.axis[GM_K];
    const int64_t blocks = gm_portable_tiles_of(config, &group) * config->split;
    const int64_t resident = (int64_t)gpu->sms * layout->blocks_per_sm;
    const double stored_share = (double)layout->y_rows / config->tile[GM_N];
    const double bytes =
        (double)m * (double)gm_code_bytes(gemm->mma, k) +
        (double)size.axis[GM_N] * (double)gm_code_bytes(gemm->b.format->element, k) * stored_share;
    const model self = {
        gemm,
        gpu,
        config,
        layout,
        .rows = m < config->tile[GM_M] && gm_portable_blanks_rows(gemm, config, layout)
                    ? (double)m
                    : config->tile[GM_M],
        .k_blocks = (double)gm_ceil_div(gm_ceil_div(k, config->tile[GM_K]), config->split),
        .dram_bytes = group.in_use * bytes / (double)blocks,
        .only_wave = blocks <= resident};
    const int64_t busiest = gm_ceil_div(blocks, gpu->sms);
    const double idle = busiest > 1 ? 1 - (double)blocks / (double)(busiest * gpu->sms) : 0;
    const double pace = 1 - idle_refund * idle;
    const int64_t waves = blocks / resident;
    const int64_t rest = blocks % resident;
    const double running = (waves ? (double)waves * wave_time(&self, resident, pace) : 0) +
                           (rest ? wave_time(&self, rest, pace) : 0);
    /* Persistent kernels ran 1 to 3% slower on an H100, and slower for FBGEMM on the MI300. */
    const double schedule = config->schedule == GM_PERSISTENT ? 1.02 : 1;
    return launch_time + schedule * running + handover_time(&self, busiest) +
           reduction_time(&self, size) + lookup_time(&self, size);
}
