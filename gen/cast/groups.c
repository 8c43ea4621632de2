#include "gen/cast/groups.h"

#include <inttypes.h>

#include "gen/cast/problem.h"

/* grouping=k takes no other formats. */
static gemmill_status check_padded(const gm_problem *problem, gemmill_error *error) {
    const gm_cast *cast = &problem->cast;
    const gm_format *format = cast->format;
    const int64_t most_rows = GM_MAX_EXTENT - (int64_t)GM_BAND_ROWS * problem->groups.count;
    if (gm_has_byte_scales(format) || gm_is_int4(format) || format->block_rows > 1)
        return gm_invalid(error,
                          "format=%s has no columnwise cast with offsets; try fp8-row, fp8-1x128, "
                          "fp8-tensor or bf16",
                          format->name);
    if (cast->given_scale)
        return gm_invalid(error, "'given-scale' does not go with offsets in a columnwise cast, "
                                 "where each group finds its own scale; leave it out");
    if (!format->scale && cast->both)
        return gm_invalid(error,
                          "with format=%s the rowwise result of 'both' would be %s itself; try "
                          "'transpose'",
                          format->name, problem->prologue.kind ? "y" : "x");
    if (problem->shape.axis[GM_M].high > most_rows)
        return gm_invalid(error,
                          "with rows=%s, the padded ends of %d groups may not fit in int32; try "
                          "rows=%" PRId64,
                          gm_extent_text(problem->shape.axis[GM_M]).text, problem->groups.count,
                          most_rows);
    return GEMMILL_OK;
}

static gemmill_status check_prologue(const gm_settings *given, const gm_problem *problem,
                                     gemmill_error *error) {
    if (gm_is_norm(&problem->prologue))
        return gm_invalid(error,
                          "prologue=%s does not go with 'groups', which take only swiglu; leave "
                          "one out",
                          gm_setting(given, "prologue"));
    if (problem->prologue.kind && !gm_cast_has_offsets(problem))
        return gm_invalid(error,
                          "'prologue' does not go with grouping=batched; try grouping=offsets");
    if (problem->prologue.kind && problem->cast.gather)
        return gm_invalid(error, "'prologue' does not go with 'gather'; leave one out");
    return GEMMILL_OK;
}

gemmill_status gm_check_cast_groups(const gm_settings *given, const gm_problem *problem,
                                    gemmill_error *error) {
    const char *grouping = gm_setting(given, "grouping");
    if (problem->cast.gather && !gm_cast_has_offsets(problem))
        return gm_invalid(error, "'gather' sorts rows into the groups that offsets cut; add "
                                 "groups=E (--groups E), with no other grouping");
    if (!problem->groups.count)
        return grouping
                   ? gm_invalid(error,
                                "grouping=%s needs the number of groups; add groups=E (--groups E)",
                                grouping)
                   : GEMMILL_OK;
    if (problem->groups.grouping == GM_MASKED || problem->groups.grouping == GM_ALONG_K)
        return gm_invalid(error,
                          "grouping=%s applies only to GEMMs; a cast takes grouping=batched for a "
                          "stack of matrices, or grouping=offsets",
                          grouping);
    GM_TRY(check_prologue(given, problem, error));
    if (!gm_cast_has_offsets(problem))
        return GEMMILL_OK;
    if (problem->cast.inverse)
        return gm_invalid(error, "'inverse' takes no offsets; leave out groups, or for a stack of "
                                 "matrices add grouping=batched");
    if (problem->cast.scale_layout == GM_BLOCKED_SCALES)
        return gm_invalid(error, "scale-layout=blocked takes no offsets; leave it out, or for a "
                                 "stack of matrices add grouping=batched");
    return gm_cast_pads(problem) ? check_padded(problem, error) : GEMMILL_OK;
}

/* Scales of blocks follow the padded columns. Any others restart, so each group needs its own. */
bool gm_cast_stacks(const gm_problem *problem, gm_buffer_id id) {
    if (!gm_cast_pads(problem))
        return gm_cast_grouping_of(problem) == GM_STACKED_CAST;
    return (id == GM_QT_SCALE || id == GM_MEASURED) && !problem->cast.format->block_columns;
}

/* Each group but one may leave most of a band empty. */
gm_formula gm_band_room(const gm_problem *problem, int per_band) {
    return (gm_formula){.times = per_band,
                        .counts = {gm_blocks_in(gm_along(GM_M), GM_BAND_ROWS)},
                        .plus = per_band * (problem->groups.count - 1)};
}

static void pad_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_format *format = problem->cast.format;
    for (gm_tensor *each = tensors->items; each < tensors->items + tensors->count; each++)
        if (each->id == GM_QT || (each->id == GM_QT_SCALE && format->block_columns))
            each->columns = gm_band_room(problem, each->id == GM_QT ? GM_BAND_ROWS : 1);
    if (gm_has_tensor_scale(format))
        gm_tensors_add(tensors, gm_strided_matrix(GM_QT_SCALE, format->scale, GM_ONE, GM_ONE),
                       true);
    gm_tensors_add(tensors, gm_group_vector(GM_QT_OFFSETS, problem->groups.count), true);
}

static void gather_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_element *index = &gm_elements[GM_INT32];
    for (gm_tensor *each = tensors->items; each < tensors->items + tensors->count; each++)
        if (each->id == GM_X)
            each->rows.counts[0] = gm_blocks_in(gm_along(GM_M), problem->cast.gather);
    gm_tensors_add(tensors, gm_matrix(GM_SOURCES, index, GM_ONE, gm_along(GM_M), index->bytes),
                   false);
}

void gm_group_cast_tensors(const gm_problem *problem, gm_tensors *tensors) {
    if (problem->cast.gather)
        gather_tensors(problem, tensors);
    if (gm_cast_pads(problem))
        pad_tensors(problem, tensors);
    gm_stack_tensors(problem, gm_cast_stacks, tensors->items, tensors->count);
    if (gm_cast_has_offsets(problem))
        gm_tensors_add(tensors, gm_group_vector(GM_OFFSETS, problem->groups.count), false);
}

/* An item is an address, the member of a Group that moves it, and by how many elements each. */
static void define_padded_views(const gm_problem *problem, gm_composition *composition) {
    const gm_cast *cast = &problem->cast;
    const gm_prologue *prologue = &problem->prologue;
    const gm_scaling scaling = cast->format->scaling;
    GM_DEFINE_LIST(
        composition, "PADDED_VIEWS",
        cast->gather ? "sources, first_row, 1" : "x.data, first_row, params.x.row_stride",
        prologue->kind ? "up.data, first_row, params.up.row_stride" : NULL,
        prologue->row_weight ? "row_weight, first_row, 1" : NULL,
        prologue->backward ? "dy.data, first_row, params.dy.row_stride" : NULL,
        prologue->keep ? "y.data, first_row, params.y.row_stride" : NULL,
        gm_has_row_weight_gradient(prologue) ? "row_parts.data, first_row, 1" : NULL,
        cast->both ? "q.data, first_row, params.q.row_stride" : NULL,
        cast->both && scaling != GM_PER_TENSOR
            ? "q_scale.data, first_row, params.q_scale.row_stride"
            : NULL,
        cast->both && scaling == GM_PER_ROW ? "row_amax, first_row, 1" : NULL,
        "qt.data, first_band, BAND_ROWS",
        scaling == GM_PER_TILE ? "qt_scale.data, first_band, params.qt_scale.column_stride" : NULL);
}

void gm_use_cast_groups(const gm_problem *problem, const gm_launch *launch,
                        gm_composition *composition) {
    const gm_cast_grouping grouping = gm_cast_grouping_of(problem);
    GM_USE(composition, "cast/groups/none");
    if (problem->cast.gather)
        gm_define_number(composition, "GATHER", problem->cast.gather);
    if (grouping == GM_STACKED_CAST || grouping == GM_PADDED_CAST)
        gm_use_stack(problem, launch, gm_cast_stacks, composition);
    if (grouping == GM_ROWS_IN_USE) {
        gm_define_number(composition, "GROUPS", problem->groups.count);
        GM_USE(composition, "cast/groups/offsets", "cast/groups/rows_in_use");
    }
    if (grouping == GM_PADDED_CAST) {
        define_padded_views(problem, composition);
        GM_USE(composition, "cast/groups/offsets", "cast/groups/bands");
    }
}

void gm_group_cast_step(const gm_problem *problem, bool takes_tiles, gm_step *step) {
    if (gm_cast_pads(problem) && takes_tiles)
        step->spare_spans = problem->groups.count - 1;
    else if (gm_cast_grouping_of(problem) != GM_ROWS_IN_USE)
        gm_stack_step(problem, step);
}
