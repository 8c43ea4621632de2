/* The portable family: one tiled kernel over mma.sync or MFMA, for every GPU, shape and alignment.
 * Its kernel is in templates/portable/. */
#ifndef GM_PORTABLE_H
#define GM_PORTABLE_H

#include "gen/gemm/groups.h"
#include "gen/gemm/lowering.h"
#include "gen/gemm/mean_group.h"

enum {
    GM_MMA_SIDE = 16, /* the side of the least part of a tile that a warp multiplies */
    GM_PORTABLE_MAX_SIDE = 256,
    GM_PORTABLE_MAX_WARPS = 8,
    GM_PORTABLE_MIN_K = 32,
    GM_PORTABLE_MAX_K = 256,
    GM_PORTABLE_MAX_SPLIT = 16,
    GM_PORTABLE_FEW_TOKENS = 128,  /* up to this M, memory sets the pace */
    GM_PORTABLE_SPARSE_BYTES = 128 /* the least of K in a k-block with sparse weights */
};

/* A config in the kernel's own terms. */
typedef struct gm_portable_layout {
    const gm_architecture *architecture;
    int warps, threads;
    int warp_rows, warp_cols;
    int slices; /* of a k-block, which different warps take */

    int row_bytes;     /* of K in a k-block */
    int y_rows;        /* of a stage, that the weights fill */
    int mma_k_bytes;   /* of K in one load of fragments */
    int mma_ks;        /* that a warp takes of a k-block */
    int chunk_bytes;   /* that a lane moves to or from shared memory at once */
    int load_bytes;    /* to which a chunk is aligned in global memory */
    int chunk_loads;   /* the instructions that fetch one; AMD loads need no alignment */
    int passes;        /* the chunks that a thread fetches in a k-block */
    int weight_passes; /* the same for weights that are dequantized, which `passes` then omits */
    bool async;        /* or else they go through registers */

    bool widens;            /* FP8 becomes fp16 in registers */
    int promotion_interval; /* in MMA Ks, after which accumulators are added in fp32; or 0 */
    int lane_cols;          /* that a lane holds of an MMA tile */
    int run;                /* adjacent columns that a lane holds */
    int store_cols;

    int halves;           /* 2 if a tile has gate rows of B and then their up rows, or else 1 */
    int result_cols;      /* of a tile, that make one of D: 2 if it is gated, or else 1 */
    int staged_row_bytes; /* of results that pass through shared memory; 0 if none do */
    bool one_b_scale;     /* of 128-block scales, serves all of a warp's columns */

    int registers;    /* an estimate, on the high side */
    bool last_resort; /* the estimate was too high, and the tile is allowed all the same */
    int least_blocks; /* that the compiler must leave room for, even if shared memory does not */
    int most_blocks;  /* that they let an SM hold */
    int stage_bytes;
    int table_bytes; /* of groups */
    int least_stages, most_stages;
    bool drifts; /* each stage has a barrier, in place of one for the block */
    int shared_bytes;
    int blocks_per_sm;
} gm_portable_layout;

static inline int gm_portable_least_k(const gm_lowering *gemm) {
    if (gm_is_sparse(gemm))
        return GM_PORTABLE_SPARSE_BYTES / gemm->mma->bytes;
    return gm_is_tile_scaled(gemm) ? gemm->a.format->block_columns : GM_PORTABLE_MIN_K;
}

/* In tiles.c: the spans of the grid, and the number of tiles to expect in it. */
gm_step gm_portable_grid(const gm_lowering *gemm, const gm_config *config);
int64_t gm_portable_tiles(const gm_lowering *gemm, const gm_config *config, gm_size size);
int64_t gm_portable_tiles_of(const gm_config *config, const gm_mean_group *group);

/* The most that one tile could usefully cover. Without groups, it is the whole GEMM. */
gm_size gm_portable_large_group(const gm_lowering *gemm, gm_size size);

/* What the fused epilogues ask of a tile, in staging.c. Its N must be a multiple of the first. */
int gm_portable_column_unit(const gm_lowering *gemm, const gm_config *config);
gemmill_status gm_portable_check_columns(const gm_lowering *gemm, const gm_config *config,
                                         gemmill_error *error);
void gm_portable_plan_staging(const gm_lowering *gemm, const gm_config *config,
                              gm_portable_layout *layout);

/* Weights that are dequantized, in weights.c: the element that they become, and the registers that
 * a thread needs for them. */
const gm_element *gm_portable_dequantized(const gm_lowering *gemm);
int gm_portable_weight_registers(const gm_lowering *gemm, const gm_portable_layout *layout);

/* These add their pieces: first those that know nothing of the tile, and later the rest. */
void gm_portable_use_decoders(const gm_lowering *gemm, gm_composition *composition);
void gm_portable_use_weights(const gm_lowering *gemm, gm_composition *composition);

/* Checks every rule but that on the number of stages, and fills all but `blocks_per_sm`. */
gemmill_status gm_portable_lay_out_tile(const gm_lowering *gemm, const gm_gpu *gpu,
                                        const gm_config *config, gm_portable_layout *layout,
                                        gemmill_error *error);

/* Does the rest. */
gemmill_status gm_portable_lay_out_stages(const gm_gpu *gpu, const gm_config *config,
                                          gm_portable_layout *layout, gemmill_error *error);

/* Split-K, in split.c: the rules of the key `split`, and the partial sums in the workspace. With no
 * config, those are the most that any needs. */
gemmill_status gm_portable_check_split(const gm_lowering *gemm, const gm_config *config,
                                       gemmill_error *error);
void gm_portable_list_partials(const gm_lowering *gemm, const gm_config *config,
                               gm_workspace *workspace);

/* These add the kernel that reduces them, if the config splits K. */
void gm_portable_compose_reduction(const gm_lowering *gemm, const gm_config *config,
                                   gm_composition *composition);
void gm_portable_launch_reduction(const gm_lowering *gemm, const gm_config *config,
                                  const gm_portable_layout *layout, gm_launch *launch);

/* Whether the rows of a tile that lie past M are filled with zeros, and not fetched. */
bool gm_portable_blanks_rows(const gm_lowering *gemm, const gm_config *config,
                             const gm_portable_layout *layout);

/* The k-blocks whose operands a block prefetches before the previous kernel ends. May be 0. */
int gm_portable_prefetched_k_blocks(const gm_lowering *gemm, const gm_gpu *gpu,
                                    const gm_config *config, const gm_portable_layout *layout);

/* The cost model: microseconds for one launch among many. */
double gm_portable_predict(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                           const gm_portable_layout *layout, gm_size size);

/* The family's row, and its parts. */
gm_lowering gm_portable_lower(const gm_problem *problem);
gemmill_status gm_portable_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                                  gm_config_visitor *visit, void *user, gemmill_error *error);
void gm_portable_compose(const gm_kernel *kernel, const gm_launch *launch,
                         gm_composition *composition);
void gm_portable_launch(const gm_kernel *kernel, gm_launch *launch);

extern const gm_family gm_portable_family;

#endif
