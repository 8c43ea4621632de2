/* Every operation, and what may be asked of a problem whichever it has. */
#ifndef GM_OPERATIONS_H
#define GM_OPERATIONS_H

#include "gen/cast/problem.h"
#include "gen/gemm/gemm.h"
#include "gen/gemm/pairs.h"
#include "gen/moe/moe.h"
#include "gen/pack/problem.h"
#include "gen/pack/sparse_problem.h"
#include "gen/pack/weights.h"

/* Ended by NULL. */
extern const gm_operation *const gm_operations[];

gemmill_status gm_operation_find(const char *name, const gm_operation **operation,
                                 gemmill_error *error);

/* Reads and validates. */
gemmill_status gm_problem_parse(const char *text, gm_problem *problem, gemmill_error *error);

/* The problem's buffers at one size, with no addresses. The workspace suits every kernel. */
gm_operands gm_operands_describe(const gm_problem *problem, gm_size size);

#endif
