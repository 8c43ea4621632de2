/* Split-K. Each block leaves its sums over one range of K in the workspace, and a second kernel
 * adds them up. So no block waits for another, and the workspace needs no clearing. */
#include <inttypes.h>

#include "gen/core/band.h"
#include "gen/gemm/portable/portable.h"

#define REDUCE_KERNEL_NAME "gemmill_reduce"

enum {
    /* Enough for a large tile on every SM. More would not stay in the L2. */
    MAX_PARTIAL_BYTES = 32 << 20,
    LINE_BYTES = 128,
    /* A block of the reduction has that many rows of threads, which span that many columns of D. */
    REDUCE_DOWN = 4,
    REDUCE_COLS = 256,
    OCTET_COLS = 8,
    VECTOR_COLS = 4,
    VECTORS_IN_FLIGHT = 8
};

/* Of partial sums, over all ranges of K. */
static int64_t most_rows(const gm_lowering *gemm) {
    const int64_t row_bytes = gm_max(1, gemm->shape.axis[GM_N].high) * (int64_t)sizeof(float);
    return MAX_PARTIAL_BYTES / gm_round_up(row_bytes, LINE_BYTES);
}

static int most_splits(int64_t rows, int64_t m) {
    return (int)gm_max(1, gm_min(GM_PORTABLE_MAX_SPLIT, rows / gm_max(1, m)));
}

/* A plan's workspace suits all of its kernels at every M, so one for a small M must not ask for
 * more as M grows. Rounding up to tiles lets neighbouring ranges of M share a kernel. */
static int partial_rows(const gm_lowering *gemm, const gm_config *config) {
    const int64_t m = gm_round_up(gm_max(1, gemm->shape.axis[GM_M].high), config->tile[GM_M]);
    return (int)gm_min(config->split * m, most_rows(gemm));
}

gemmill_status gm_portable_check_split(const gm_lowering *gemm, const gm_config *config,
                                       gemmill_error *error) {
    if (gm_is_grouped(gemm) && config->split > 1)
        return gm_invalid(error,
                          "split=%d, but the portable family does not split K of a grouped GEMM "
                          "among blocks; try split=1",
                          config->split);
    const gm_extent *axes = gemm->shape.axis;
    /* A plan chooses its kernels for whole bands. */
    const int64_t m = axes[GM_M].ranged ? gm_band_of(axes[GM_M].high).m.high : axes[GM_M].high;
    const int most = most_splits(most_rows(gemm), m);
    if (config->split <= most)
        return GEMMILL_OK;
    if (most == GM_PORTABLE_MAX_SPLIT)
        return gm_invalid(error, "split=%d, but K is cut into at most %d ranges; try split=%d",
                          config->split, most, most);
    return gm_invalid(
        error,
        "split=%d needs more than %d MiB of workspace for the partial sums of %" PRId64
        " rows by %" PRId64 "; try split=%d",
        config->split, MAX_PARTIAL_BYTES >> 20, m, axes[GM_N].high, most);
}

void gm_portable_list_partials(const gm_lowering *gemm, const gm_config *config,
                               gm_workspace *workspace) {
    const int splits = config ? config->split
                       : gemm->problem->batch_invariant || gm_is_grouped(gemm)
                           ? 1
                           : most_splits(most_rows(gemm), gemm->shape.axis[GM_M].low);
    if (splits == 1)
        return;
    gm_tensor partials = gm_matrix(GM_PARTIAL_SUMS, &gm_elements[GM_FP32], gm_along(GM_M),
                                   gm_blocks_in(gm_along(GM_N), VECTOR_COLS), LINE_BYTES);
    partials.rows.times = splits;
    partials.rows.most = config ? partial_rows(gemm, config) : (int)most_rows(gemm);
    partials.columns.times = VECTOR_COLS;
    gm_workspace_add(workspace, partials);
}

/* With few ranges a thread takes several rows, to have enough loads in flight, if M is large enough
 * to leave work for all SMs. */
static int rows_a_thread(const gm_config *config) {
    return (int)gm_max(1, gm_min(VECTORS_IN_FLIGHT / config->split, config->tile[GM_M] / 32));
}

/* A block of the reduction. */
typedef struct reduction {
    const char *piece;
    int down, across; /* threads */
    int rows, cols;   /* of partial sums, that a thread takes */
} reduction;

static reduction reduction_of(const gm_lowering *gemm, const gm_config *config) {
    if (!gm_epilogue_fuses(&gemm->epilogue))
        return (reduction){"portable/reduce", REDUCE_DOWN, REDUCE_COLS / VECTOR_COLS,
                           rows_a_thread(config), VECTOR_COLS};
    return (reduction){"portable/reduce_octets", REDUCE_DOWN, REDUCE_COLS / OCTET_COLS, 1,
                       gm_gates(gemm) ? 2 * OCTET_COLS : OCTET_COLS};
}

void gm_portable_compose_reduction(const gm_lowering *gemm, const gm_config *config,
                                   gm_composition *composition) {
    if (config->split == 1)
        return;
    const reduction block = reduction_of(gemm, config);
    const gm_parameter numbers[] = {
        {"REDUCE_DOWN", block.down},
        {"REDUCE_ACROSS", block.across},
        {"REDUCE_ROWS", block.rows},
        {"UP_IS_ALIGNED", gm_always_multiple(gemm->shape.axis[GM_N], 2 * VECTOR_COLS)},
        /* No piece needs it, but kernels whose launches differ must not have one composition. */
        {"PARTIAL_ROWS", partial_rows(gemm, config)},
    };
    gm_define_numbers(composition, numbers, GM_COUNT(numbers));
    gm_define_text(composition, "REDUCE_KERNEL", REDUCE_KERNEL_NAME);
    GM_USE(composition, block.piece);
}

void gm_portable_launch_reduction(const gm_lowering *gemm, const gm_config *config,
                                  const gm_portable_layout *layout, gm_launch *launch) {
    if (config->split == 1)
        return;
    const reduction block = reduction_of(gemm, config);
    gm_pass(launch, GM_ROW_MAJOR_VIEW, "float", "partials", GM_PARTIAL_SUMS);
    gm_launch_add(launch, (gm_step){.kernel = REDUCE_KERNEL_NAME,
                                    .threads = block.down * block.across,
                                    .cluster_blocks = 1,
                                    .span = {block.down * block.rows, block.across * block.cols},
                                    .dependent_launch = layout->architecture->dependent_launch});
}
