#include "gen/core/tensor.h"

#include "gen/core/text.h"

const char *const gm_buffer_names[GM_BUFFERS_AND_PARTS] = {
    [GM_A] = "a",
    [GM_A_SCALE] = "a.scale",
    [GM_B] = "b",
    [GM_B_SCALE] = "b.scale",
    [GM_B_TENSOR_SCALE] = "b.scale_2",
    [GM_B_INDICES] = "b.indices",
    [GM_B_ZERO] = "b.zero",
    [GM_BIAS] = "bias",
    [GM_D] = "d",
    [GM_X] = "x",
    [GM_UP] = "up",
    [GM_RESIDUAL] = "residual",
    [GM_WEIGHT] = "weight",
    [GM_ROW_WEIGHT] = "row_weight",
    [GM_DY] = "dy",
    [GM_DWEIGHT] = "dweight",
    [GM_DROW_WEIGHT] = "drow_weight",
    [GM_SUM] = "sum",
    [GM_Y] = "y",
    [GM_Q] = "q",
    [GM_Q_SCALE] = "q.scale",
    [GM_Q_ZERO] = "q.zero",
    [GM_QT] = "qt",
    [GM_QT_SCALE] = "qt.scale",
    [GM_QT_ZERO] = "qt.zero",
    [GM_TENSOR_SCALE] = "scale",
    [GM_AMAX] = "amax",
    [GM_PLAIN] = "plain",
    [GM_BLOCKED] = "blocked",
    [GM_DENSE] = "dense",
    [GM_PRUNED] = "pruned",
    [GM_INDICES] = "indices",
    [GM_VERDICT] = "verdict",
    [GM_C] = "c",
    [GM_D_SCALE] = "d.scale",
    [GM_OFFSETS] = "offsets",
    [GM_COUNTS] = "counts",
    [GM_QT_OFFSETS] = "qt.offsets",
    [GM_SOURCES] = "sources",
    [GM_TOP_K_INDEX] = "top_k_index",
    [GM_TOP_K_WEIGHTS] = "top_k_weights",
    [GM_POSITIONS] = "positions",
    [GM_GATE_UP] = "gate_up",
    [GM_GATE_UP_SCALE] = "gate_up.scale",
    [GM_GATE_UP_TENSOR_SCALE] = "gate_up.scale_2",
    [GM_GATE_UP_ZERO] = "gate_up.zero",
    [GM_GATE_UP_BIAS] = "gate_up.bias",
    [GM_DOWN] = "down",
    [GM_DOWN_SCALE] = "down.scale",
    [GM_DOWN_TENSOR_SCALE] = "down.scale_2",
    [GM_DOWN_ZERO] = "down.zero",
    [GM_DOWN_BIAS] = "down.bias",
    [GM_FIRST_ARG] = "EPILOGUE_ARG_0",
    "EPILOGUE_ARG_1",
    "EPILOGUE_ARG_2",
    "EPILOGUE_ARG_3",
    "EPILOGUE_ARG_4",
    "EPILOGUE_ARG_5",
    "EPILOGUE_ARG_6",
    "EPILOGUE_ARG_7",
    [GM_WORKSPACE] = "workspace",
    [GM_PREPASS_CODES] = "workspace.codes",
    [GM_PREPASS_SCALES] = "workspace.scales",
    [GM_PARTIAL_SUMS] = "workspace.partials",
    [GM_STATISTICS] = "workspace.statistics",
    [GM_PARTIAL_COUNT] = "workspace.count",
    [GM_PARTIAL_DWEIGHTS] = "workspace.dweights",
    [GM_ROW_PARTS] = "workspace.row_parts",
    [GM_MEASURED] = "workspace.amax",
    [GM_MEASURED_ROWS] = "workspace.row_amax",
    [GM_BANDS] = "workspace.bands",
    [GM_CHUNK_COUNTS] = "workspace.chunk_counts",
};

_Static_assert(GM_MAX_EXPRESSION_ARGS == 8, "give each argument a placeholder");

int64_t gm_formula_at(const gm_formula *side, gm_size size) {
    int64_t value = side->times;
    for (const gm_count *count = side->counts; count < side->counts + 2; count++)
        if (count->per > 0) /* Every launch comes here, and a division is slow. */
            value *= count->per > 1 ? gm_ceil_div(size.axis[count->axis], count->per)
                                    : size.axis[count->axis];
    value += side->plus;
    return side->most ? gm_min(value, side->most) : value;
}

gm_label gm_formula_text(const gm_formula *side, int axes) {
    gm_label label = {""};
    const char *joint = "";
    gm_append(label.text, sizeof label.text, "%s%s", side->most ? "min(" : "",
              side->plus ? "(" : "");
    if (side->times != 1 || !(side->counts[0].per || side->counts[1].per)) {
        gm_append(label.text, sizeof label.text, "%d", side->times);
        joint = " * ";
    }
    for (const gm_count *count = side->counts; count < side->counts + 2; count++) {
        const char *axis = gm_axis_name(axes, count->axis);
        if (count->per == 1)
            gm_append(label.text, sizeof label.text, "%s%s", joint, axis);
        else if (count->per > 1)
            gm_append(label.text, sizeof label.text, "%sceil_div(%s, %d)", joint, axis, count->per);
        joint = count->per ? " * " : joint;
    }
    if (side->plus)
        gm_append(label.text, sizeof label.text, " + %d)", side->plus);
    if (side->most)
        gm_append(label.text, sizeof label.text, ", %d)", side->most);
    return label;
}

gm_tensor gm_tensor_in(const gm_layout *layout, gm_buffer_id id, const gm_element *element,
                       gm_count rows, gm_count columns, int alignment) {
    const gm_count down = gm_blocks_in(rows, layout->tile_rows);
    const gm_count across = gm_blocks_in(columns, layout->tile_columns << gm_is_4_bit(element));
    return (gm_tensor){
        .id = id,
        .element = element,
        .layout = layout,
        .rows = {.times = 1, .counts = {layout->flat ? GM_ONE : down}},
        .columns = {.times = layout->tile_size, .counts = {layout->flat ? down : GM_ONE, across}},
        .alignment = alignment};
}

gm_tensor gm_strided_matrix(gm_buffer_id id, const gm_element *element, gm_count rows,
                            gm_count columns) {
    gm_tensor tensor = gm_matrix(id, element, rows, columns, element->bytes);
    tensor.strided = true;
    return tensor;
}

gm_tensor gm_group_vector(gm_buffer_id id, int groups) {
    const gm_element *element = &gm_elements[GM_INT32];
    gm_tensor tensor = gm_matrix(id, element, GM_ONE, GM_ONE, element->bytes);
    tensor.columns.times = groups;
    return tensor;
}

gm_tensor gm_scale_matrix(gm_buffer_id id, const gm_format *format, gm_scale_layout layout,
                          gm_count rows, gm_count columns) {
    const gm_count down = gm_blocks_in(rows, format->block_rows);
    const gm_count across = gm_blocks_in(columns, format->block_columns);
    if (layout == GM_BLOCKED_SCALES && gm_has_byte_scales(format))
        return gm_tensor_in(&gm_layouts[GM_SCALE_TILES], id, format->scale, down, across,
                            GM_MAX_ALIGN);
    return gm_strided_matrix(id, format->scale, down, across);
}

gm_tensor gm_zero_matrix(gm_buffer_id id, const gm_format *format, gm_count rows,
                         gm_count columns) {
    return gm_strided_matrix(id, &gm_elements[GM_BYTE], rows,
                             gm_blocks_in(columns, format->block_columns));
}

int gm_row_alignment(int promised, gm_extent columns, const gm_element *element) {
    if (promised)
        return (int)gm_max(promised, element->bytes);
    if (columns.low != columns.high)
        return element->bytes;
    const int64_t bits = gm_code_bytes(element, columns.low) | GM_MAX_ALIGN;
    return (int)(bits & -bits);
}

int gm_operand_alignment(const gm_problem *problem, const gm_format *format) {
    return gm_row_alignment(problem->align, problem->shape.axis[gm_last_axis(problem)],
                            format->element);
}

void gm_tensors_add(gm_tensors *tensors, gm_tensor tensor, bool written) {
    int place = tensors->count++;
    if (place >= GM_MAX_TENSORS)
        return;
    for (; place > 0 && tensors->items[place - 1].id > tensor.id; place--)
        tensors->items[place] = tensors->items[place - 1];
    tensor.written = written;
    tensors->items[place] = tensor;
}

const gm_tensor *gm_tensors_find(const gm_tensors *tensors, gm_buffer_id id) {
    for (int i = 0; i < tensors->count; i++)
        if (tensors->items[i].id == id)
            return &tensors->items[i];
    return NULL;
}

void gm_workspace_add(gm_workspace *workspace, gm_tensor part) {
    part.written = true;
    if (workspace->count++ < GM_MAX_PARTS)
        workspace->parts[workspace->count - 1] = part;
}
