/* Packing weights ahead of time, and its inverse. Each has the weights' N in `rows` and their K in
 * `cols`, and takes those of a GEMM's options that decide B's layout. */
#ifndef GM_PACK_PROBLEM_H
#define GM_PACK_PROBLEM_H

#include "gen/core/operation.h"

extern const gm_operation gm_pack_op, gm_unpack_op;

#endif
