/* The operations that prepare 2:4 weights. Each has the weights' N in `rows` and their K in `cols`,
 * and takes those of a GEMM's options that concern B. */
#ifndef GM_SPARSE_PROBLEM_H
#define GM_SPARSE_PROBLEM_H

#include "gen/core/operation.h"

extern const gm_operation gm_prune_op, gm_validate_op, gm_compress_op, gm_decompress_op,
    gm_pack_indices_op;

#endif
