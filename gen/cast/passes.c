#include "gen/cast/passes.h"

#include "gen/cast/groups.h"

/* Of the buffers from `first` to `last`. */
static double bytes_of(const gm_problem *problem, gm_size size, gm_buffer_id first,
                       gm_buffer_id last) {
    double bytes = 0;
    const gm_tensors tensors = gm_problem_tensors(problem);
    for (gm_buffer_id id = first; id <= last; id++) {
        const gm_buffer buffer = gm_tensor_at(gm_tensors_find(&tensors, id), size);
        bytes += gm_dense_bytes(&buffer);
    }
    return bytes;
}

int gm_cast_passes(const gm_problem *problem, gm_size size, gm_cast_pass passes[GM_MAX_STEPS]) {
    const gm_cast_lowering lowering = gm_cast_lower(problem);
    const bool inverse = problem->cast.inverse;
    const double inputs = bytes_of(problem, size, GM_BIAS, GM_DY);
    const double wides = bytes_of(problem, size, GM_SUM, GM_Y);
    const double codes = bytes_of(problem, size, GM_Q, GM_QT_ZERO);
    int count = 0;
    if (lowering.global_amax)
        passes[count++] = (gm_cast_pass){GM_CLEARING_STEP, 0, 0};
    else if (gm_cast_pads(problem))
        passes[count++] = (gm_cast_pass){GM_BAND_STEP, 0, 0};
    if (!lowering.norm) {
        if (lowering.measures_first)
            passes[count++] = (gm_cast_pass){GM_MEASURING_STEP, inputs, 0};
        passes[count++] = (gm_cast_pass){GM_CASTING_STEP, inverse ? codes : inputs,
                                         inverse ? inputs : wides + codes};
        if (gm_has_row_weight_gradient(&problem->prologue))
            passes[count++] = (gm_cast_pass){
                GM_DROW_WEIGHT_STEP, 0, bytes_of(problem, size, GM_DROW_WEIGHT, GM_DROW_WEIGHT)};
        return count;
    }
    passes[count++] =
        (gm_cast_pass){GM_NORM_STEP, inputs, wides + (lowering.whole_rows ? codes : 0)};
    if (gm_has_weight_gradient(&problem->prologue))
        passes[count++] =
            (gm_cast_pass){GM_DWEIGHT_STEP, 0, bytes_of(problem, size, GM_DWEIGHT, GM_DWEIGHT)};
    if (!lowering.whole_rows)
        passes[count++] =
            (gm_cast_pass){GM_CASTING_STEP, bytes_of(problem, size, GM_X, GM_X), codes};
    return count;
}
