#include "harness/operations.h"

#include "gen/operations.h"

#define MOVES_BYTES .baselines = gm_cast_baselines, .columns = gm_cast_columns

static const gm_harness_row rows[] = {
    {&gm_gemm_op, gm_gemm_fill, gm_gemm_verify, NULL, gm_gemm_baselines, gm_gemm_columns},
    {&gm_pack_op, gm_pack_fill, gm_pack_verify, gm_pack_expect, MOVES_BYTES},
    {&gm_unpack_op, gm_unpack_fill, NULL, gm_unpack_expect, MOVES_BYTES},
    {&gm_cast_op, gm_cast_fill, gm_cast_verify, gm_cast_expect, MOVES_BYTES},
    {&gm_to_blocked_op, gm_cast_fill, NULL, gm_to_blocked_expect, MOVES_BYTES},
    {&gm_from_blocked_op, gm_cast_fill, NULL, gm_from_blocked_expect, MOVES_BYTES},
    {&gm_prune_op, gm_dense_fill, NULL, gm_prune_expect, MOVES_BYTES},
    {&gm_validate_op, gm_dense_fill, NULL, gm_validate_expect, MOVES_BYTES},
    {&gm_compress_op, gm_dense_fill, NULL, gm_compress_expect, MOVES_BYTES},
    {&gm_decompress_op, gm_decompress_fill, NULL, gm_decompress_expect, MOVES_BYTES},
    {&gm_pack_indices_op, gm_pack_indices_fill, NULL, gm_pack_indices_expect, MOVES_BYTES},
    {&gm_moe_op, gm_moe_fill, gm_moe_verify, NULL, gm_moe_baselines, gm_moe_columns},
    {&gm_route_op, gm_route_fill, NULL, gm_route_expect, MOVES_BYTES},
    {&gm_combine_op, gm_combine_fill, NULL, gm_combine_expect, MOVES_BYTES},
};

const gm_harness_row *gm_harness_row_of(const gm_problem *problem) {
    for (size_t i = 0; i < GM_COUNT(rows); i++)
        if (rows[i].operation == problem->operation)
            return &rows[i];
    return NULL;
}

gemmill_status gm_require_harness_row(const gm_problem *problem, gemmill_error *error) {
    return gm_harness_row_of(problem)
               ? GEMMILL_OK
               : gm_fail(error, "%s has no row in harness/operations.c", problem->operation->name);
}
