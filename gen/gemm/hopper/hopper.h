/* The Hopper family: TMA and wgmma, warp-specialized. Its kernel is in templates/hopper/. */
#ifndef GM_HOPPER_H
#define GM_HOPPER_H

#include "gen/core/sparsity.h"
#include "gen/gemm/groups.h"
#include "gen/gemm/lowering.h"
#include "gen/gemm/mean_group.h"

enum {
    GM_WGMMA_ROWS = 64,  /* of one wgmma */
    GM_ATOM_BYTES = 128, /* of K: the width of a swizzle atom, and the interval of promotion */
    GM_WARP_ROWS = 16,   /* of an MMA tile, that one warp holds */
    GM_MAX_STAGES = 32,  /* more are never faster */
    GM_MAX_WIDTHS = 6,   /* of a tile, each with wgmmas of its own */
};

/* A config in the kernel's own terms. X gives a tile its rows and Y its columns; they are A and B,
 * or B and A when swapped. */
typedef struct gm_hopper_layout {
    gm_axis row_axis, col_axis;
    int rows, cols;
    int atoms; /* of Y, in a stage */
    int x_atoms, x_swizzle_bytes;
    int cluster_rows, cluster_cols, cluster_blocks;
    int b_parts; /* that B's rows are loaded in: one for each sharing block, or two halves */
    bool pulls_rows_in, pulls_cols_in; /* a tile at that edge overlaps its neighbour */

    int index_words; /* of sparse X, that a lane takes for an MMA tile in a k-block; or 0 */
    int index_bytes; /* of a stage */

    bool dequantizes; /* X takes the type of Y in registers */
    int chunk_k;      /* that is dequantized at a time */
    bool loads_ahead; /* by a chunk */
    int held_scales;  /* of a row of weight-only X, by each lane */
    int strip_bytes;  /* of the scales of 16 rows of packed X, in a stage; 0 if X is not packed */

    int x_grain, y_grain; /* rows of a tile that share an entry of tile scales, or 0 */

    int consumers, mma_tiles; /* warpgroups, and the tiles of 64 rows that each has */
    int slices;               /* 2 if one more warpgroup takes half of each k-block, or else 1 */
    int tiles_in_flight;      /* 2 in ping-pong, and 1 if the consumers share each tile */
    bool promote;
    int mma_cols;
    bool overlaps_chunks; /* one is promoted while the next is multiplied */
    int registers_needed, registers_left;
    int consumer_registers, producer_registers; /* after setmaxnreg; 0 if it is not used */
    bool registers_allow_two_blocks;
    int threads;

    /* The numbers of a tile's tokens that may be multiplied, from all of them down. */
    int widths[GM_MAX_WIDTHS], width_count;

    int result_cols;      /* half of the columns, if a gate pairs them */
    bool staged;          /* stores go through TMA */
    int transposed_lines; /* columns of a swapped tile that are finished at a time; or 0 */
    bool shares_amax;     /* two blocks each have half of the columns under a scale of D */
    int c_stage_boxes;    /* of a warp, if C comes through the pipeline; or else 0 */
    bool loads_c_early;   /* into registers, before the main loop */
    int box_warps, box_cols, box_slots;
    int boxes;         /* of a warp in a tile; 0 unless staged */
    int held_boxes;    /* of those, that a persistent kernel sends during the next tile */
    int line_elements; /* of a row of D, in one box */
    int owned_warps;

    int stage_bytes, stages;
    int shared_bytes;
    int blocks_per_sm;
} gm_hopper_layout;

/* Whether B must be X, as wgmma takes only that sparse or from registers. */
static inline bool gm_hopper_must_swap(const gm_lowering *gemm) {
    return gm_is_sparse(gemm) || gm_dequantizes(gemm);
}

/* Whether a tile takes half of its rows of B from the gate rows, and half from the up rows. */
static inline bool gm_hopper_halves(const gm_lowering *gemm) {
    return gm_gates(gemm) && !gemm->problem->fusion.interleaved;
}

/* A warpgroup keeps the tensor cores busy alone only if it does nothing but issue wgmmas. */
static inline bool gm_hopper_can_ping_pong(const gm_lowering *gemm) {
    return !gemm->promoted && !gm_hopper_must_swap(gemm);
}

/* What one cluster covers of M or N. */
static inline int gm_hopper_span(const gm_config *config, gm_axis axis) {
    return config->tile[axis] * config->cluster[axis];
}

static inline int64_t gm_hopper_clusters_along(const gm_config *config, gm_size size,
                                               gm_axis axis) {
    return gm_ceil_div(size.axis[axis], gm_hopper_span(config, axis));
}

static inline int64_t gm_hopper_clusters(const gm_config *config, gm_size size) {
    return gm_hopper_clusters_along(config, size, GM_M) *
           gm_hopper_clusters_along(config, size, GM_N);
}

/* The single GEMM whose tiles cost what the groups' are expected to: that of one group's rows by
 * the weights of all that are in use. Without groups it is `size`. */
gm_size gm_hopper_equivalent_size(const gm_lowering *gemm, const gm_config *config, gm_size size);

/* Checks every rule but those on stages, and fills all that does not depend on their number. */
gemmill_status gm_hopper_lay_out_tile(const gm_lowering *gemm, const gm_config *config,
                                      gm_hopper_layout *layout, gemmill_error *error);

/* A part of that: from `promote` to `threads`, and `chunk_k`, `loads_ahead` and `held_boxes`. */
gemmill_status gm_hopper_lay_out_registers(const gm_lowering *gemm, const gm_config *config,
                                           gm_hopper_layout *layout, gemmill_error *error);

/* Another part: from `result_cols` to `owned_warps`, but for the fields that depend on memory. */
gemmill_status gm_hopper_lay_out_stores(const gm_lowering *gemm, const gm_config *config,
                                        gm_hopper_layout *layout, gemmill_error *error);

/* The last part: `widths`. */
void gm_hopper_lay_out_widths(const gm_lowering *gemm, const gm_config *config,
                              gm_hopper_layout *layout);

/* Defines the numbers of columns that the main loop and its wgmmas are made for. */
void gm_hopper_define_widths(const gm_config *config, const gm_hopper_layout *layout,
                             gm_composition *composition);

/* For unpacked weights that are dequantized: `held_scales`; the registers of two chunks, with the
 * scales and addresses of their rows; and the pieces that the main loop calls. */
int gm_hopper_held_scales(const gm_lowering *gemm, const gm_config *config);
int gm_hopper_dequantizing_registers(const gm_lowering *gemm, const gm_hopper_layout *layout);
void gm_hopper_use_dequantizing(const gm_lowering *gemm, const gm_hopper_layout *layout,
                                gm_composition *composition);

/* The same for packed weights. The first fills `strip_bytes` and `slices`, and checks a rule of
 * theirs. */
gemmill_status gm_hopper_lay_out_packed(const gm_lowering *gemm, const gm_config *config,
                                        gm_hopper_layout *layout, gemmill_error *error);
int gm_hopper_packed_registers(const gm_lowering *gemm, const gm_hopper_layout *layout);
void gm_hopper_use_packed(const gm_lowering *gemm, gm_composition *composition);

/* A tile's N is a multiple of this, so that it holds all the columns under a scale of D. */
int gm_hopper_cast_unit(const gm_lowering *gemm);

/* Narrows the boxes by a step, or at last does without them. Returns false if there were none. */
bool gm_hopper_save_memory(const gm_config *config, gm_hopper_layout *layout);

/* The most stages that let `blocks` blocks share an SM with nothing given up. May be too few to be
 * valid. */
int gm_hopper_most_stages(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                          const gm_hopper_layout *layout, int blocks);

/* Fills the rest. */
gemmill_status gm_hopper_lay_out_memory(const gm_lowering *gemm, const gm_gpu *gpu,
                                        const gm_config *config, gm_hopper_layout *layout,
                                        gemmill_error *error);

/* How many clusters run at once. */
int gm_hopper_resident_clusters(const gm_gpu *gpu, const gm_hopper_layout *layout);

/* Whether each weight is loaded by one cluster only, and few tokens make that the whole cost. */
bool gm_hopper_streams_weights(const gm_lowering *gemm, const gm_config *config);

/* The k-blocks whose operands a block prefetches before the previous kernel ends. It is 0 if that
 * size would not gain. */
int gm_hopper_prefetched_k_blocks(const gm_lowering *gemm, const gm_gpu *gpu,
                                  const gm_config *config, const gm_hopper_layout *layout,
                                  gm_size size);

/* The k-blocks from one held box to the next. */
int gm_hopper_pace(const gm_lowering *gemm, const gm_config *config,
                   const gm_hopper_layout *layout);

/* The cost model: microseconds for one launch among many. */
double gm_hopper_predict(const gm_lowering *gemm, const gm_gpu *gpu, const gm_config *config,
                         const gm_hopper_layout *layout, gm_size given);

/* Appends the members of the kernel's SharedStorage, a line each. */
void gm_hopper_declare_storage(const gm_lowering *gemm, const gm_config *config,
                               const gm_hopper_layout *layout, gm_text *members);

/* The family's row, and its parts. */
gm_lowering gm_hopper_lower(const gm_problem *problem);
gemmill_status gm_hopper_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                                gm_config_visitor *visit, void *user, gemmill_error *error);
void gm_hopper_compose(const gm_kernel *kernel, const gm_launch *launch,
                       gm_composition *composition);
void gm_hopper_launch(const gm_kernel *kernel, gm_launch *launch);

extern const gm_family gm_hopper_family;

#endif
