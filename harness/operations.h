/* What the harness knows of each operation: one row, in the table of operations.c. */
#ifndef GM_HARNESS_OPERATIONS_H
#define GM_HARNESS_OPERATIONS_H

#include "harness/bench.h"
#include "harness/check.h"
#include "harness/column.h"

/* Writes the inputs of a new dataset. */
typedef void gm_fill(const gm_dataset *dataset);

/* Verifies a trial that the plan has just run. `peer` may be NULL. */
typedef gemmill_status gm_verify(const gemmill_plan *plan, gm_trial *trial, const gm_cublaslt *peer,
                                 gm_check *check, gemmill_error *error);

/* Writes the reference's results into a dataset that has the inputs. Returns how many elements it
 * covered. */
typedef int64_t gm_expect(const gm_dataset *wanted);

/* Opens the baselines, adds them to the comparison, calls gm_comparison_time, and closes them. */
typedef gemmill_status gm_time_baselines(gm_comparison *comparison, gemmill_error *error);

/* The columns of `bench` that tell of the rates and the baselines. */
typedef const gm_column *gm_bench_columns(const gm_problem *problem);

// clang-format off
#define GM_BANDWIDTH_COLUMNS                                                                       \
    {.key = "gbps", .heading = "GB/s", .width = 5},                                                \
    {.key = "roofline_share", .heading = "roofline", .width = 8, .unit = "%"}
// clang-format on

typedef struct gm_harness_row {
    const gm_operation *operation;
    gm_fill *fill;
    gm_verify *verify; /* NULL for gm_verify_bits alone */
    gm_expect *expect; /* for gm_verify_bits */
    gm_time_baselines *baselines;
    gm_bench_columns *columns;
} gm_harness_row;

/* NULL for a new operation that has none yet, which the second function refuses. */
const gm_harness_row *gm_harness_row_of(const gm_problem *problem);
gemmill_status gm_require_harness_row(const gm_problem *problem, gemmill_error *error);

/* Compares the results, guards and padding included, with what the row expects, bit for bit. */
gemmill_status gm_verify_bits(const gm_dataset *dataset, gm_check *check, gemmill_error *error);

/* gemm_*.c */
gm_fill gm_gemm_fill, gm_fold_fill, gm_fill_packed_indices;
gm_verify gm_gemm_verify;
gm_time_baselines gm_gemm_baselines;
gm_bench_columns gm_gemm_columns;

/* Writes the dataset's routing, and anew all that an earlier one may have left as padding. */
gm_fill gm_gemm_reroute;

/* grouped_data.c */
gm_fill gm_route_filled_groups;

/* packed_data.c. Packs the plain codes that the rows of `b` hold, and makes any rebased scales. */
gm_fill gm_pack_filled_weights;

/* pack_verify.c */
gm_fill gm_pack_fill, gm_unpack_fill;
gm_verify gm_pack_verify;
gm_expect gm_pack_expect, gm_unpack_expect;

/* cast_*.c and prologue_verify.c. The baselines suit any operation that only moves bytes. */
gm_fill gm_cast_fill;
gm_verify gm_cast_verify;
gm_expect gm_cast_expect, gm_to_blocked_expect, gm_from_blocked_expect;
gm_time_baselines gm_cast_baselines;
gm_bench_columns gm_cast_columns;

/* moe_*.c. The first fill writes the dataset's routing, and all else of a layer but its experts. */
gm_fill gm_fill_tokens, gm_moe_fill, gm_route_fill, gm_combine_fill;
gm_verify gm_moe_verify;
gm_expect gm_route_expect, gm_combine_expect;
gm_time_baselines gm_moe_baselines;
gm_bench_columns gm_moe_columns;
gm_load gm_router_load(const gm_dataset *dataset);

/* sparse_verify.c */
gm_fill gm_dense_fill, gm_decompress_fill, gm_pack_indices_fill;
gm_expect gm_prune_expect, gm_validate_expect, gm_compress_expect, gm_decompress_expect,
    gm_pack_indices_expect;

#endif
