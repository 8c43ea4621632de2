/* The families of kernels for casts, and for blocking scales on their own. */
#ifndef GM_CAST_FAMILY_H
#define GM_CAST_FAMILY_H

#include "gen/cast/lowering.h"
#include "gen/cast/problem.h"

/* A thread holds its part of a whole row in chunks of this many elements. */
enum { GM_ROW_CHUNK = 8 };

/* Words between the columns of staged scales, and of partial amax, in shared memory. */
enum { GM_SCALE_PADDING = 8, GM_AMAX_PADDING = 4 };

/* What the blocks on one SM share. */
enum { GM_SM_REGISTERS = 65536 };

/* What follows from a config. */
typedef struct gm_cast_layout {
    bool light; /* a regular cast with few instructions an element: MX by a hardware conversion */
    int threads;
    int chunk;   /* adjacent elements of a row that a thread holds */
    int tile[2]; /* the rows and columns that a block holds */
    int pad[2];  /* what the extents are rounded up to, to cover the padding of blocked scales */
    int exchange_words; /* that each thread passes to other warps */
    int shared_bytes;
    int rows_ahead; /* of a fragment, whose inputs a gate holds at once */
    int min_blocks; /* that registers must leave room for on an SM */
} gm_cast_layout;

/* Refuses a config that breaks a rule. */
gemmill_status gm_cast_lay_out(const gm_cast_lowering *lowering, const gm_gpu *gpu,
                               const gm_config *config, gm_cast_layout *layout,
                               gemmill_error *error);

/* Returns the size of SharedStorage, and appends its members unless `members` is NULL. */
int gm_cast_storage(const gm_cast_lowering *lowering, const gm_config *config,
                    const gm_cast_layout *layout, gm_text *members);

gemmill_status gm_cast_search(const gm_problem *problem, const gm_gpu *gpu, const gm_pins *pins,
                              gm_config_visitor *visit, void *user, gemmill_error *error);

extern const gm_family gm_cast_family, gm_blocking_family;

/* Adds the types and the Rule of a format with one level of scales, for a kernel of another family.
 */
void gm_cast_compose_rule(const gm_cast *cast, gm_composition *composition);

#endif
