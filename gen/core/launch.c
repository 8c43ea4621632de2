#include "gen/core/launch.h"

#include <inttypes.h>

const gm_argument_form gm_argument_forms[GM_ARGUMENT_KINDS] = {
    [GM_COMPILED_IN] = {"static constexpr u32", " ", 0, 1, false, false},
    [GM_EXTENT] = {"u32", " ", 4, 4, false, false},
    [GM_POINTER] = {"", " *", 8, 8, false, false},
    [GM_ROW_VECTOR] = {"Vector<", "> ", 16, 8, false, true},
    [GM_COLUMN_VECTOR] = {"Vector<", "> ", 16, 8, true, false},
    [GM_ROW_MAJOR_VIEW] = {"Matrix<", "> ", 16, 8, true, false},
    [GM_STRIDED_VIEW] = {"StridedMatrix<", "> ", 24, 8, true, true},
    [GM_TENSOR_MAP] = {"TensorMap", " ", 128, 64, false, false},
};

void gm_launch_add(gm_launch *launch, gm_step step) {
    if (launch->step_count++ < GM_MAX_STEPS)
        launch->steps[launch->step_count - 1] = step;
}

void gm_pass_argument(gm_launch *launch, gm_argument argument) {
    const gm_argument_form *form = &gm_argument_forms[argument.kind];
    argument.offset = (int)gm_round_up(launch->params_end, form->alignment);
    launch->params_end = argument.offset + form->bytes;
    launch->params_alignment = (int)gm_max(launch->params_alignment, form->alignment);
    if (launch->argument_count++ < GM_MAX_ARGUMENTS)
        launch->arguments[launch->argument_count - 1] = argument;
}

void gm_pass(gm_launch *launch, gm_argument_kind kind, const char *type, const char *name,
             gm_buffer_id buffer) {
    const gm_group_stride stride = {gm_argument_forms[kind].row_stride ? name : NULL, 1};
    gm_pass_argument(launch,
                     (gm_argument){kind, name, type, .buffer = buffer, .group_stride = stride});
}

void gm_pass_map(gm_launch *launch, const char *name, gm_buffer_id buffer, int box_rows,
                 int box_columns) {
    gm_pass_argument(launch, (gm_argument){GM_TENSOR_MAP, name, "", .buffer = buffer,
                                           .box_rows = box_rows, .box_columns = box_columns});
}

void gm_pass_clipped_map(gm_launch *launch, const char *name, gm_buffer_id buffer, int box_rows,
                         int box_columns) {
    gm_pass_argument(launch,
                     (gm_argument){GM_TENSOR_MAP, name, "", .buffer = buffer, .box_rows = box_rows,
                                   .box_columns = box_columns, .clips_box = true});
}

void gm_pass_shape(gm_launch *launch, const gm_shape *shape) {
    const int axes = gm_shape_axes(shape);
    for (gm_axis axis = 0; (int)axis < axes; axis++)
        gm_pass_argument(
            launch, (gm_argument){
                        gm_given_at_launch(shape->axis[axis]) ? GM_EXTENT : GM_COMPILED_IN,
                        gm_axis_name(axes, axis), "", axis, .value = (int)shape->axis[axis].high});
}

void gm_pass_extents(gm_launch *launch, int axes) {
    const gm_shape unknown = gm_empty_shape(axes);
    gm_pass_shape(launch, &unknown);
}

void gm_pass_extent(gm_launch *launch, const char *name, gm_axis axis) {
    gm_pass_argument(launch, (gm_argument){GM_EXTENT, name, "", .axis = axis});
}

gemmill_status gm_launch_finish(gm_launch *launch, gemmill_error *error) {
    GM_TRY(gm_check_limit("steps", launch->step_count, GM_MAX_STEPS, error));
    GM_TRY(gm_check_limit("arguments", launch->argument_count, GM_MAX_ARGUMENTS, error));
    GM_TRY(gm_check_limit("workspace parts", launch->workspace.count, GM_MAX_PARTS, error));
    for (int i = 0; i < launch->step_count; i++)
        launch->steps[i].params_bytes = gm_params_bytes(launch);
    return gm_check_limit("bytes of arguments", gm_params_bytes(launch), GM_MAX_PARAMS_BYTES,
                          error);
}

int64_t gm_step_spans(const gm_step *step, gm_size size) {
    if (size.axis[GM_M] < step->least_m)
        return 0;
    int64_t spans = gm_max(1, step->splits);
    for (int axis = 0; axis < GM_AXES; axis++)
        if (step->span[axis])
            spans = gm_min(spans, INT64_C(1) << 31) *
                    (gm_ceil_div(gm_round_up(size.axis[axis], gm_max(1, step->pad[axis])),
                                 step->span[axis]) +
                     (axis == GM_M ? gm_min(step->spare_spans, size.axis[axis]) : 0));
    return spans + step->extra_spans;
}

gemmill_status gm_step_blocks(const gm_step *step, gm_size size, uint32_t *blocks,
                              gemmill_error *error) {
    const int64_t spans = gm_step_spans(step, size);
    if (spans > INT32_MAX / step->cluster_blocks)
        return gm_invalid(error,
                          "a result of %" PRId64 "x%" PRId64 " needs more than %d blocks; use a "
                          "larger tile or a smaller shape",
                          size.axis[GM_M], size.axis[GM_N], INT32_MAX);
    const int64_t clusters = step->max_clusters ? gm_min(spans, step->max_clusters) : spans;
    *blocks = (uint32_t)(clusters * step->cluster_blocks);
    return GEMMILL_OK;
}

static void describe_spans(const gm_step *step, const gm_problem *problem, gm_text *text) {
    const int axes = gm_shape_axes(&problem->shape);
    if (axes == GM_AXES && step->span[GM_M] && step->span[GM_N] &&
        step->span[GM_N] < GM_MAX_EXTENT && !step->span[GM_K]) {
        gm_text_printf(text, " for each %dx%d of D", step->span[GM_M],
                       step->span[GM_N] / (gm_is_gated(&problem->fusion) ? 2 : 1));
        return;
    }
    const char *joint = " for each";
    for (int axis = 0; axis < axes; axis++) {
        if (!step->span[axis] || step->span[axis] == GM_MAX_EXTENT)
            continue;
        gm_text_printf(text, "%s %d of %s", joint, step->span[axis], gm_axis_name(axes, axis));
        if (step->pad[axis] > 1)
            gm_text_printf(text, " (rounded up to %d)", step->pad[axis]);
        joint = " by";
    }
}

static void describe_step(const gm_step *step, const gm_problem *problem, gm_text *text) {
    const bool clustered = step->cluster_blocks > 1;
    gm_text_printf(text,
                   "// Launch %s with %d threads and %d bytes of shared memory a block.\n"
                   "// The grid is one-dimensional: a %s",
                   step->kernel, step->threads, step->shared_bytes,
                   clustered ? "cluster" : "block");
    if (clustered)
        gm_text_printf(text, " of %d", step->cluster_blocks);
    describe_spans(step, problem, text);
    if (step->spare_spans)
        gm_text_printf(text, ", with up to %d more spans of rows, one for each row",
                       step->spare_spans);
    if (step->splits > 1)
        gm_text_printf(text, ", times %d", step->splits);
    if (step->max_clusters)
        gm_text_printf(text, ", but at most %d %s", step->max_clusters,
                       clustered ? "clusters" : "blocks");
    if (step->extra_spans)
        gm_text_printf(text, ", and %d more", step->extra_spans);
    if (step->least_m)
        gm_text_printf(text, ". Leave it out with fewer than %d rows", step->least_m);
    gm_text_printf(text, ".\n");
}

void gm_launch_describe(const gm_launch *launch, const gm_problem *problem, gm_text *text) {
    const int axes = gm_shape_axes(&problem->shape);
    for (int i = 0; i < launch->step_count; i++)
        describe_step(&launch->steps[i], problem, text);
    gm_text_printf(text, "// The only argument is a Params, by value.\n");
    if (launch->workspace.count)
        gm_text_printf(text, "// The workspace holds these, end to end:\n");
    for (int i = 0; i < launch->workspace.count; i++) {
        const gm_tensor *part = &launch->workspace.parts[i];
        gm_text_printf(text, "//   %s: %s by %s of %s, in rows padded to %d bytes\n",
                       gm_buffer_names[part->id], gm_formula_text(&part->rows, axes).text,
                       gm_formula_text(&part->columns, axes).text, part->element->name,
                       part->alignment);
    }
}

void gm_params_declare(const gm_launch *launch, gm_text *text) {
    for (int i = 0; i < launch->argument_count; i++) {
        const gm_argument *each = &launch->arguments[i];
        const gm_argument_form *form = &gm_argument_forms[each->kind];
        gm_text_printf(text, "    %s%s%s%s", form->before_type, each->type, form->after_type,
                       each->name);
        if (each->kind == GM_COMPILED_IN)
            gm_text_printf(text, " = %d", each->value);
        gm_text_printf(text, ";");
        if (each->kind > GM_EXTENT)
            gm_text_printf(text, " // the buffer '%s'", gm_buffer_names[each->buffer]);
        if (each->kind == GM_TENSOR_MAP)
            gm_text_printf(text, ", in boxes of %d rows%s by %d columns, swizzled over their width",
                           each->box_rows, each->clips_box ? " (or all, if it has fewer)" : "",
                           each->box_columns);
        gm_text_printf(text, "\n");
    }
}
