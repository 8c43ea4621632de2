#include "gen/gemm/groups.h"

#include <inttypes.h>

#include "gen/gemm/pairs.h"

static gemmill_status check_k_formats(const gm_problem *problem, gemmill_error *error) {
    const gm_pair_kind kind = gm_pair_kind_of(problem);
    if (kind == GM_PLAIN_PAIR || (kind == GM_TILE_SCALED_PAIR && gm_has_1x128_scales(problem->b)))
        return GEMMILL_OK;
    return gm_invalid(error,
                      "grouping=k multiplies two matrices of activations, which a=%s with b=%s are "
                      "not; try both in bf16, fp8-row or fp8-1x128",
                      problem->a->name, problem->b->name);
}

/* A row of a stacked matrix is counted in 31 bits. */
static gemmill_status check_stack(const gm_problem *problem, gm_axis axis, gemmill_error *error) {
    const int64_t most = GM_MAX_EXTENT / problem->groups.count;
    if (problem->shape.axis[axis].high <= most)
        return GEMMILL_OK;
    return gm_invalid(error, "%d groups with %s=%s have more than %d rows in all; try %s=%" PRId64,
                      problem->groups.count, gm_axis_names[axis],
                      gm_extent_text(problem->shape.axis[axis]).text, GM_MAX_EXTENT,
                      gm_axis_names[axis], most);
}

gemmill_status gm_check_groups(const gm_settings *given, const gm_problem *problem,
                               gemmill_error *error) {
    const gm_groups *groups = &problem->groups;
    if (groups->expected_rows && groups->grouping != GM_MASKED)
        return gm_invalid(error,
                          "expected-m applies only to grouping=masked; add that, or leave it out");
    if (!groups->count)
        return gm_setting(given, "grouping")
                   ? gm_invalid(error,
                                "grouping=%s needs the number of groups; add groups=E (--groups E)",
                                gm_setting(given, "grouping"))
                   : GEMMILL_OK;
    if (problem->sparse)
        return gm_invalid(error,
                          "sparse weights have no grouped kernel; leave out sparse or groups");
    if (problem->a->scaling == GM_MICROSCALED)
        return gm_invalid(error, "a=%s has no grouped kernel; try a=bf16", problem->a->name);
    if (gm_groups_k(problem))
        GM_TRY(check_k_formats(problem, error));
    if (groups->grouping != GM_BY_OFFSETS)
        GM_TRY(check_stack(problem, GM_M, error));
    return check_stack(problem, GM_N, error);
}

/* Along K, the groups share the operands and any scales of blocks, but have their own scales of
 * rows. An expression's vector along the columns serves them all. */
static bool is_stacked(const gm_problem *problem, const gm_tensor *tensor) {
    const gm_buffer_id id = tensor->id;
    const bool along_m = tensor->rows.counts[0].per && tensor->rows.counts[0].axis == GM_M;
    const bool of_a = id == GM_A || id == GM_A_SCALE;
    const bool of_b = id == GM_B || id == GM_B_SCALE || id == GM_B_ZERO || id == GM_B_TENSOR_SCALE;
    if (gm_groups_k(problem) && (of_a || of_b))
        return id != GM_A && id != GM_B && problem->a->scaling != GM_PER_TILE;
    return of_b || id == GM_BIAS ||
           (problem->groups.grouping != GM_BY_OFFSETS && (of_a || along_m));
}

void gm_group_tensors(const gm_problem *problem, gm_tensors *tensors) {
    const gm_groups *groups = &problem->groups;
    if (!groups->count)
        return;
    for (int i = 0; i < gm_min(tensors->count, GM_MAX_TENSORS); i++)
        if (is_stacked(problem, &tensors->items[i]))
            tensors->items[i] = gm_stacked(tensors->items[i], groups->count);
    if (groups->grouping != GM_BATCHED)
        gm_tensors_add(
            tensors,
            gm_group_vector(groups->grouping == GM_MASKED ? GM_COUNTS : GM_OFFSETS, groups->count),
            false);
}

static gm_label group_stride_text(const gm_argument *view) {
    const gm_group_stride stride = view->group_stride;
    const bool is_vector = view->kind == GM_ROW_VECTOR || view->kind == GM_COLUMN_VECTOR;
    gm_label label = {""};
    gm_append(label.text, sizeof label.text, "%s.%s", stride.of,
              is_vector ? "stride" : "row_stride");
    if (stride.times > 1)
        gm_append(label.text, sizeof label.text, " * %d", stride.times);
    return label;
}

/* Lists how each view in Params moves to a group's rows. */
static void define_views(const gm_problem *problem, const gm_launch *launch,
                         gm_composition *composition) {
    gm_problem single = *problem;
    single.groups = (gm_groups){0};
    const gm_tensors tensors = gm_problem_tensors(&single);
    gm_text views = {0};
    gm_text scalars = {0};
    for (const gm_argument *each = launch->arguments;
         each < launch->arguments + launch->argument_count; each++) {
        const gm_tensor *tensor = gm_tensors_find(&tensors, each->buffer);
        if (!each->group_stride.of || !tensor)
            continue;
        const gm_count rows = tensor->rows.counts[0];
        const gm_label stride = group_stride_text(each);
        if (is_stacked(problem, tensor))
            gm_text_printf(&views, "GM_ITEM(%s, «group.index * %s», %s)", each->name,
                           gm_formula_text(&tensor->rows, GM_AXES).text, stride.text);
        else if (rows.per && rows.axis == GM_M && !gm_groups_k(problem))
            gm_text_printf(&views, "GM_ITEM(%s, group.first_row, %s)", each->name, stride.text);
        if (each->kind == GM_COLUMN_VECTOR && !rows.per)
            gm_text_printf(&scalars, "GM_ITEM(%s)", each->name);
    }
    gm_define_built(composition, "GROUP_VIEWS", &views);
    gm_define_built(composition, "GROUP_SCALARS", &scalars);
}

void gm_use_groups(const gm_problem *problem, const gm_launch *launch,
                   gm_composition *composition) {
    const gm_grouping grouping = problem->groups.grouping;
    gm_define_number(composition, "RAGGED_GROUPS", gm_has_ragged_groups(problem));
    gm_define_number(composition, "MASKED_GROUPS", grouping == GM_MASKED);
    define_views(problem, launch, composition);
    GM_USE(composition, "prelude/numbers", "groups/view",
           grouping == GM_BATCHED ? "groups/batched" : "groups/table");
}

void gm_group_step(const gm_problem *problem, gm_step *step) {
    if (problem->groups.grouping == GM_BY_OFFSETS)
        step->spare_spans = problem->groups.count ? problem->groups.count - 1 : 0;
    else
        step->splits = (int)gm_max(1, step->splits) * problem->groups.count;
}
