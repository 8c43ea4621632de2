/* A GEMM, lowered once into what a family's kernels do: a pre-pass, a main loop, the operands that
 * this reads, and an epilogue. Past this point nothing asks what the formats' scaling is. */
#ifndef GM_LOWERING_H
#define GM_LOWERING_H

#include "gen/core/family.h"
#include "gen/gemm/epilogue.h"
#include "gen/gemm/pairs.h"

#define GM_KERNEL_NAME "gemmill_gemm"

/* Below this K, no int8 GEMM overflows 32 bits. */
enum { GM_INT8_SAFE_K = 1 << 17 };

typedef enum gm_main_loop {
    GM_DENSE_LOOP,        /* multiplies A and B as they are */
    GM_TILE_SCALED_LOOP,  /* scales each 128 of K as it promotes it */
    GM_DEQUANTIZING_LOOP, /* turns B into the type of A first */
    GM_SPARSE_LOOP
} gm_main_loop;

/* How a family computes one kind of pair. */
typedef struct gm_route {
    gm_main_loop main_loop;
    const char *prepass; /* the kernel that first rewrites A into the workspace, or NULL */
} gm_route;

/* For a family with no MX instructions: a pre-pass rewrites MX activations. */
extern const gm_route gm_routes_without_mx[GM_PAIR_KINDS];

typedef struct gm_lowering {
    const gm_problem *problem;
    gm_shape shape;
    gm_main_loop main_loop;
    gm_prepass prepass; /* its kernel is NULL if there is none */
    gm_operand a, b;
    const gm_element *mma; /* A's element, whose class the matrix instructions have */
    bool promoted;         /* their accumulators are too narrow for all of K */
    gm_epilogue epilogue;
    const gm_element *out;
    int out_alignment; /* of C, and of a D that is not cast */
} gm_lowering;

/* The problem has its target, and must outlive the lowering. */
gm_lowering gm_lower_gemm(const gm_problem *problem, const gm_route routes[GM_PAIR_KINDS]);

static inline bool gm_is_sparse(const gm_lowering *gemm) {
    return gemm->main_loop == GM_SPARSE_LOOP;
}

/* A dequantizing loop may be that too. */
static inline bool gm_is_tile_scaled(const gm_lowering *gemm) {
    return gemm->a.format->scaling == GM_PER_TILE;
}

static inline bool gm_dequantizes(const gm_lowering *gemm) {
    return gemm->main_loop == GM_DEQUANTIZING_LOOP;
}

static inline bool gm_has_packed_b(const gm_lowering *gemm) {
    return gemm->problem->packed;
}

static inline bool gm_is_grouped(const gm_lowering *gemm) {
    return gemm->problem->groups.count > 0;
}

static inline bool gm_gates(const gm_lowering *gemm) {
    return gm_is_gated(&gemm->problem->fusion);
}

/* The first of B's up rows, or 0 if there is no gate. */
static inline int64_t gm_up_row(const gm_lowering *gemm) {
    return gm_gates(gemm) ? gemm->shape.axis[GM_N].high / 2 : 0;
}

/* Of `k` values of a row of B, without sparse indices. */
int64_t gm_b_bytes(const gm_lowering *gemm, int64_t k);

void gm_lowering_workspace(const gm_lowering *gemm, gm_workspace *workspace);

/* Adds the pre-pass, and passes the extents, the epilogue's inputs and any block scales. */
void gm_lowering_launch(const gm_lowering *gemm, gm_launch *launch);

/* Adds the piece that decodes packed weights. */
void gm_lowering_use_decoder(const gm_lowering *gemm, gm_composition *composition);

/* Defines the tile and the operands. X gives a tile its rows and Y its columns: they are A and B,
 * or B and A if the config swaps them. */
void gm_lowering_define(const gm_lowering *gemm, const gm_config *config,
                        gm_composition *composition);

#endif
