#include "gen/pack/sparse_problem.h"

#include "gen/core/sparsity.h"
#include "gen/pack/weights.h"

static gemmill_status complete(const gm_settings *given, gm_problem *problem,
                               gemmill_error *error) {
    (void)given;
    problem->sparse = true;
    return gm_check_sparse_format(problem->b, error);
}

static void prune_tensors(const gm_problem *problem, gm_tensors *tensors) {
    gm_tensors_add(tensors, gm_plain_codes(problem, GM_DENSE, problem->b, GM_M), false);
    gm_tensors_add(tensors, gm_plain_codes(problem, GM_PRUNED, problem->b, GM_M), true);
}

static void validate_tensors(const gm_problem *problem, gm_tensors *tensors) {
    gm_tensors_add(tensors, gm_plain_codes(problem, GM_DENSE, problem->b, GM_M), false);
    gm_add_verdict(tensors);
}

static void compress_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const bool compresses = problem->operation == &gm_compress_op;
    gm_tensors_add(tensors, gm_plain_codes(problem, GM_DENSE, problem->b, GM_M), !compresses);
    gm_tensors_add(tensors, gm_weight_codes(problem, GM_M), compresses);
    gm_tensors_add(tensors, gm_weight_indices(problem, GM_M), compresses);
    if (compresses && !problem->prune)
        gm_add_verdict(tensors);
}

static void pack_indices_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_element *byte = &gm_elements[GM_BYTE];
    const gm_extent k = problem->shape.axis[GM_N];
    const gm_extent bytes = {gm_plain_index_bytes(k.low), gm_plain_index_bytes(k.high), k.ranged};
    gm_tensors_add(tensors,
                   gm_tensor_in(&gm_layouts[GM_PLAIN_INDICES], GM_INDICES, byte, gm_along(GM_M),
                                gm_along(GM_N), gm_row_alignment(problem->align, bytes, byte)),
                   false);
    gm_tensors_add(tensors, gm_weight_indices(problem, GM_M), true);
    gm_add_verdict(tensors);
}

#define OPERATION(name, keys, tensors)                                                             \
    { name, GM_MATRIX_AXES, false, keys, complete, tensors, .peak = NULL }

const gm_operation gm_prune_op = OPERATION("prune", GM_SPARSE_KEYS, prune_tensors);
const gm_operation gm_validate_op = OPERATION("validate", GM_SPARSE_KEYS, validate_tensors);
const gm_operation gm_compress_op =
    OPERATION("compress", GM_SPARSE_KEYS | GM_COMPRESS_KEYS, compress_tensors);
const gm_operation gm_decompress_op = OPERATION("decompress", GM_SPARSE_KEYS, compress_tensors);
const gm_operation gm_pack_indices_op =
    OPERATION("pack-indices", GM_SPARSE_KEYS, pack_indices_tensors);
