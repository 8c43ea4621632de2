#include "gen/pack/weights.h"

#include "gen/core/packing.h"
#include "gen/core/sparsity.h"

const gm_format *gm_stored_b(const gm_problem *problem) {
    if (problem->mx != GM_FOLDED)
        return problem->b;
    const bool fnuz = problem->target && problem->target->fp8 == GM_CLASS_FNUZ;
    return gm_format_with(&gm_elements[fnuz ? GM_E4M3FNUZ : GM_E4M3], GM_PER_ROW);
}

gm_tensor gm_plain_codes(const gm_problem *problem, gm_buffer_id id, const gm_format *format,
                         gm_axis rows) {
    return gm_matrix(id, format->element, gm_along(rows), gm_along(gm_last_axis(problem)),
                     gm_operand_alignment(problem, format));
}

gm_tensor gm_weight_codes(const gm_problem *problem, gm_axis n) {
    const gm_element *element = gm_stored_b(problem)->element;
    const gm_axis k = gm_last_axis(problem);
    if (problem->packed)
        return gm_tensor_in(&gm_packing_of(problem)->layout, GM_B, element, gm_along(n),
                            gm_along(k), GM_MAX_ALIGN);
    gm_extent columns = problem->shape.axis[k];
    gm_layout_id layout = GM_ROW_MAJOR;
    if (problem->sparse) {
        layout = GM_KEPT_VALUES;
        columns = gm_kept_extent(columns);
    } else if (problem->mx == GM_FOLDED) {
        layout = element->class == GM_CLASS_FNUZ ? GM_FOLDED_E4M3FNUZ : GM_FOLDED_E4M3;
    }
    return gm_tensor_in(&gm_layouts[layout], GM_B, element, gm_along(n), gm_along(k),
                        gm_row_alignment(problem->align, columns, element));
}

gm_tensor gm_weight_indices(const gm_problem *problem, gm_axis n) {
    return gm_tensor_in(gm_index_layout(problem), GM_B_INDICES, &gm_elements[GM_BYTE], gm_along(n),
                        gm_along(gm_last_axis(problem)), GM_MAX_ALIGN);
}

void gm_add_operand(const gm_problem *problem, const gm_format *format, gm_axis rows,
                    gm_tensor codes, bool written, gm_tensors *tensors) {
    gm_tensors_add(tensors, codes, written);
    if (format->scale)
        gm_tensors_add(tensors,
                       gm_scale_matrix(gm_scales_of(codes.id), format, problem->scale_layout,
                                       gm_along(rows), gm_along(gm_last_axis(problem))),
                       written);
    if (format->zero_points)
        gm_tensors_add(tensors,
                       gm_zero_matrix(gm_zeros_of(codes.id), format, gm_along(rows),
                                      gm_along(gm_last_axis(problem))),
                       written);
}

void gm_add_weights(const gm_problem *problem, gm_axis n, bool written, gm_tensors *tensors) {
    if (!problem->packed) {
        gm_add_operand(problem, gm_stored_b(problem), n, gm_weight_codes(problem, n), written,
                       tensors);
        return;
    }
    gm_tensor scales = gm_tensor_in(gm_scale_tiles_of(problem), GM_B_SCALE, &gm_elements[GM_BYTE],
                                    gm_along(n), gm_along(gm_last_axis(problem)), GM_MAX_ALIGN);
    scales.columns.times = gm_scale_tile_bytes(problem->b);
    gm_tensors_add(tensors, gm_weight_codes(problem, n), written);
    gm_tensors_add(tensors, scales, written);
    if (gm_is_rebased(problem))
        gm_tensors_add(
            tensors,
            gm_strided_matrix(GM_B_TENSOR_SCALE, &gm_elements[GM_FP32], gm_along(n), GM_ONE),
            written);
}

void gm_add_verdict(gm_tensors *tensors) {
    gm_tensor verdict =
        gm_matrix(GM_VERDICT, &gm_elements[GM_BYTE], GM_ONE, GM_ONE, sizeof(gm_sparse_verdict));
    verdict.columns.times = sizeof(gm_sparse_verdict);
    gm_tensors_add(tensors, verdict, true);
}
