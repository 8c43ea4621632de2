#include "gen/cast/stack.h"

#include "gen/core/operation.h"

static const char *const stride_names[GM_BUFFERS_AND_PARTS] = {
    [GM_Q_SCALE] = "q_scale_stack",           [GM_QT_SCALE] = "qt_scale_stack",
    [GM_TENSOR_SCALE] = "tensor_scale_stack", [GM_AMAX] = "amax_stack",
    [GM_MEASURED] = "measured_stack",         [GM_MEASURED_ROWS] = "row_amax_stack"};

void gm_stack_tensors(const gm_problem *problem, gm_is_stacked *is_stacked, gm_tensor *tensors,
                      int count) {
    for (gm_tensor *each = tensors; each < tensors + count; each++)
        if (is_stacked(problem, each->id))
            *each = gm_stacked(*each, problem->groups.count);
}

void gm_pass_stack_stride(gm_launch *launch, gm_buffer_id id) {
    gm_pass(launch, GM_COLUMN_VECTOR, "const void", stride_names[id], id);
}

void gm_stack_step(const gm_problem *problem, gm_step *step) {
    step->splits = problem->groups.count;
    step->max_clusters -= step->max_clusters % (int)gm_max(1, step->splits);
}

/* An item of GM_STACKED_VIEWS is an address, the rows of one group, and their stride. */
static void list_view(const gm_argument *view, gm_formula rows, gm_text *views) {
    const gm_label count = gm_formula_text(&rows, GM_MATRIX_AXES);
    if (view->kind == GM_POINTER)
        gm_text_printf(views, "GM_ITEM(%s, «%s», %s.stride)", view->name, count.text,
                       stride_names[view->buffer]);
    else if (view->name != stride_names[view->buffer])
        gm_text_printf(views, "GM_ITEM(%s.data, «%s», %s.%s)", view->name, count.text, view->name,
                       view->kind == GM_COLUMN_VECTOR ? "stride" : "row_stride");
}

void gm_use_stack(const gm_problem *problem, const gm_launch *launch, gm_is_stacked *is_stacked,
                  gm_composition *composition) {
    gm_tensors tensors = gm_problem_tensors(problem);
    for (int i = 0; i < launch->workspace.count; i++)
        gm_tensors_add(&tensors, launch->workspace.parts[i], true);
    gm_text views = {0};
    for (const gm_argument *each = launch->arguments;
         each < launch->arguments + launch->argument_count; each++) {
        if (each->kind < GM_POINTER || !is_stacked(problem, each->buffer))
            continue;
        gm_formula rows = gm_tensors_find(&tensors, each->buffer)->rows;
        rows.times /= problem->groups.count;
        list_view(each, rows, &views);
    }
    gm_define_built(composition, "STACKED_VIEWS", &views);
    gm_define_number(composition, "GROUPS", problem->groups.count);
    GM_USE(composition, "cast/groups/stack");
}
